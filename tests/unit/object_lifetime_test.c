#include "../../src/objects/jit/jitdump.h"
#include "../support/unit.h"

#include <symtop/address_space.h>
#include <symtop/clock.h>
#include <symtop/memory.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PAGE UINT64_C(4096)

static struct object_store *store;

static int set_up(void **state)
{
    (void)state;
    store = object_store_new(&(struct object_store_options){0});
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    object_store_free(store);
    return 0;
}

static void wait_for_memory(size_t least, size_t most)
{
    uint64_t deadline = clock_now() + 20 * NS_PER_S;
    while (object_store_memory(store) < least || object_store_memory(store) > most) {
        assert_true(clock_now() < deadline);
        usleep(1000);
    }
}

static const char *name_now(struct frame frame)
{
    struct symbol symbol;
    object_symbol(frame.object, frame.address, &symbol);
    return symbol.loading ? "(loading)" : symbol.name;
}

static const char *settled_name(struct frame frame)
{
    name_now(frame);
    object_store_settle(store);
    return name_now(frame);
}

/* This program's own code, with a use taken, as if `pid` had mapped it. */
static struct frame own_frame(uintptr_t address, int32_t pid)
{
    struct address_space *space = address_space_new(store, getpid());
    assert_int_equal(address_space_read_procfs(space, 0), 0);
    struct frame frame = address_space_frame(space, address, 0);
    struct object_source source;
    uint64_t bias;
    object_identity(frame.object, &source);
    source.pid = pid;
    assert_ptr_equal(object_store_open(store, &source, &bias), frame.object);
    address_space_free(space);
    return frame;
}

TEST(an_unused_object_keeps_its_names_and_loads_the_rest_again)
{
    object_store_set_budget(store, 1);
    struct frame kept = own_frame((uintptr_t)name_now, getpid());
    struct frame other = {kept.object, kept.address + (uintptr_t)set_up - (uintptr_t)name_now};
    object_ref(kept.object);
    object_keep_name(kept.object, kept.address);
    object_unuse(kept.object);
    wait_for_memory(1, 8192);
    assert_string_equal(name_now(kept), "name_now");
    assert_string_equal(name_now(other), "(loading)");
    assert_string_equal(settled_name(other), "set_up");
    uint8_t code[4];
    assert_int_equal(object_read_code(kept.object, kept.address, code, sizeof code), sizeof code);
    object_unref(kept.object);
    wait_for_memory(0, 0);
}

TEST(a_program_that_runs_again_and_again_is_read_once)
{
    struct frame first = own_frame((uintptr_t)name_now, 1);
    object_unuse(own_frame((uintptr_t)name_now, 2).object);
    object_store_set_budget(store, 1);
    assert_string_equal(settled_name(first), "name_now");
    uint32_t id = object_id(first.object);
    uint64_t generation = object_generation(first.object);
    for (int32_t pid = 2; pid < 8; pid++) {
        object_unuse(first.object);
        usleep(30000); /* the reclaimer's turn */
        first = own_frame((uintptr_t)name_now, pid);
        assert_int_equal(object_id(first.object), id);
        assert_string_equal(name_now(first), "name_now");
        assert_int_equal(object_generation(first.object), generation);
    }
}

TEST(a_dead_compiler_leaves_only_the_names_in_use)
{
    struct frame frame = {object_store_jit(store, getpid(), getpid()), 77 * PAGE};
    char path[48];
    snprintf(path, sizeof path, "%s", object_path(frame.object));
    FILE *map = fopen(path, "w");
    assert_non_null(map);
    for (unsigned i = 1; i < 10000; i++)
        fprintf(map, "%x 100 function %u\n", i * 4096, i);
    fclose(map);
    object_ref(frame.object);
    object_keep_name(frame.object, frame.address);
    object_unuse(frame.object);
    wait_for_memory(1, 4096);
    unlink(path);
    assert_string_equal(name_now(frame), "function 77");
    assert_null(name_now((struct frame){frame.object, 78 * PAGE}));
    object_unref(frame.object);
    wait_for_memory(0, 0);
}

TEST(mappings_that_are_gone_are_forgotten)
{
    struct address_space *space = address_space_new(store, getpid());
    assert_int_equal(address_space_read_procfs(space, 0), 0);
    for (uint64_t page = 16; page < 5000; page++) {
        struct mmap_record mmap = {.start = UINT64_C(1) << 60 | page * PAGE,
                                   .size = PAGE,
                                   .executable = true,
                                   .path = "//anon"};
        address_space_add(space, &mmap, 1);
    }
    uint64_t first = UINT64_C(1) << 60 | 16 * PAGE;
    assert_non_null(address_space_find(space, first, 2));
    assert_false(address_space_prune(space, clock_now()));
    assert_null(address_space_find(space, first, 2));
    assert_non_null(address_space_find(space, (uintptr_t)name_now, 2));
    address_space_free(space);
}

struct dump_file {
    uint8_t bytes[2048];
    size_t size;
    char seen[256];
};

static void put(struct dump_file *dump, const void *bytes, size_t size)
{
    memcpy(dump->bytes + dump->size, bytes, size);
    dump->size += size;
}

static void put_record(struct dump_file *dump, uint32_t kind, const uint64_t *words, size_t count,
                       const char *name, size_t code_size)
{
    size_t name_size = name ? strlen(name) + 1 : 0;
    uint32_t head[6] = {kind,
                        (uint32_t)(sizeof head + count * sizeof *words + name_size + code_size)};
    put(dump, head, sizeof head);
    put(dump, words, count * sizeof *words);
    put(dump, name ? name : "", name_size);
    dump->size += code_size;
}

static void note_code(void *context, const struct jitdump_code *code)
{
    char *seen = ((struct dump_file *)context)->seen;
    snprintf(seen + strlen(seen), 64, "%s %d+%d<%d;", code->name ? code->name : "moved",
             (int)code->start, (int)code->size, (int)code->moved_from);
}

TEST(a_jitdump_is_read_in_any_pieces_as_it_grows)
{
    struct dump_file dump = {0};
    put(&dump, (uint32_t[10]){0x4A695444, 1, 40}, 40);
    put_record(&dump, 0, (uint64_t[]){100, 100, 900, 1}, 4, "large", 900);
    put_record(&dump, 2, (uint64_t[]){100, 0}, 2, "lines", 0);
    put_record(&dump, 0, (uint64_t[]){2000, 2000, 8, 2}, 4, "small", 8);
    put_record(&dump, 1, (uint64_t[]){3000, 2000, 3000, 8, 2}, 5, NULL, 0);
    for (size_t piece = 64; piece < 1400; piece += 7) {
        *dump.seen = '\0';
        uint64_t offset = 0;
        /* Zeros follow, as in a file that was allocated ahead. */
        for (size_t written = 0; written < dump.size + 200; written += 13) {
            size_t left = written - offset;
            offset += (uint64_t)jitdump_parse(dump.bytes + offset, MIN(piece, left), offset, left,
                                              note_code, &dump);
            assert_true(offset <= written);
        }
        assert_string_equal(dump.seen, "large 100+900<0;small 2000+8<0;moved 3000+8<2000;");
    }
    assert_int_equal(jitdump_parse(dump.bytes + 1, 64, 0, 64, note_code, &dump), -EINVAL);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STORE(an_unused_object_keeps_its_names_and_loads_the_rest_again),
        WITH_STORE(a_program_that_runs_again_and_again_is_read_once),
        WITH_STORE(a_dead_compiler_leaves_only_the_names_in_use),
        WITH_STORE(mappings_that_are_gone_are_forgotten),
        cmocka_unit_test(a_jitdump_is_read_in_any_pieces_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
