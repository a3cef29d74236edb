#include "../support/unit.h"

#include <symtop/address_space.h>
#include <symtop/memory.h>

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define PAGE UINT64_C(4096)
#define PAGES 24
#define TIMES 120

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

static void map(struct address_space *space, uint64_t page, uint64_t pages, const char *path,
                uint64_t time)
{
    struct mmap_record mmap = {
        .start = page * PAGE, .size = pages * PAGE, .executable = true, .path = path};
    address_space_add(space, &mmap, time);
}

static const char *name_at(const struct address_space *space, uint64_t page, uint64_t time)
{
    return object_name(address_space_frame(space, page * PAGE, time).object);
}

static uint32_t object_count(void)
{
    return object_id(object_store_new_named(store, OBJECT_ELF, ""));
}

TEST(mappings_hold_for_their_times_as_in_a_model)
{
    static const char *const paths[] = {"/nowhere/a", "/nowhere/b", "/nowhere/c"};
    struct {
        const char *name;
        uint64_t offset;
    } model[TIMES][PAGES] = {0};
    struct address_space *space = address_space_new(store, 0);
    uint64_t seed = 5;
    for (uint64_t time = 1; time < TIMES; time++) {
        uint64_t first = random_below(&seed, PAGES - 6), count = 1 + random_below(&seed, 6);
        const char *path = paths[random_below(&seed, COUNT_OF(paths))];
        map(space, first, count, path, time);
        map(space, first, count, path, time);
        memcpy(model[time], model[time - 1], sizeof model[time]);
        for (uint64_t i = 0; i < count; i++) {
            model[time][first + i].name = basename(path);
            model[time][first + i].offset = i * PAGE;
        }
    }
    for (uint64_t time = 0; time < TIMES; time++) {
        address_space_prune(space, time / 2);
        for (uint64_t page = 0; page < PAGES; page++) {
            const char *name = model[time][page].name;
            assert_string_equal(name_at(space, page, time), name ? name : "[unknown]");
            if (name)
                assert_int_equal(address_space_frame(space, page * PAGE, time).address,
                                 model[time][page].offset);
        }
    }
    address_space_free(space);
}

TEST(parent_and_child_go_their_own_ways)
{
    struct address_space *parent = address_space_new(store, 0);
    assert_true(address_space_is_empty(parent));
    map(parent, 1, 2, "/nowhere/shared", 1);
    struct address_space *child = address_space_fork(parent, 0),
                         *idle = address_space_fork(parent, 0);
    map(parent, 1, 1, "/nowhere/parent", 2);
    map(child, 2, 1, "/nowhere/child", 2);
    assert_string_equal(name_at(parent, 2, 3), "shared");
    address_space_free(parent);
    assert_string_equal(name_at(child, 1, 3), "shared");
    assert_string_equal(name_at(child, 2, 3), "child");
    assert_string_equal(name_at(idle, 2, 3), "shared");
    address_space_free(child);
    address_space_free(idle);
}

TEST(a_storm_of_processes_makes_no_objects)
{
    uint32_t before = object_count();
    for (int32_t pid = 5000000; pid < 5002000; pid++) {
        struct address_space *space = address_space_new(store, pid);
        map(space, 1, 1, "/bin/sh", 1);
        map(space, 2, 1, "/nowhere/gone", 1);
        map(space, 3, 1, "//anon", 1);
        address_space_free(address_space_fork(space, pid + 1));
        address_space_free(space);
    }
    assert_int_equal(object_count() - before, 2 + 1);
}

static struct symbol settled_symbol(struct frame frame)
{
    struct symbol symbol;
    object_symbol(frame.object, frame.address, &symbol);
    object_store_settle(store);
    object_symbol(frame.object, frame.address, &symbol);
    assert_false(symbol.loading);
    return symbol;
}

TEST(procfs_gives_this_program_with_its_names_and_lines)
{
    struct address_space *space = address_space_new(store, getpid());
    assert_int_equal(address_space_read_procfs(space, 9), 0);
    struct frame frame = address_space_frame(space, (uintptr_t)settled_symbol, 0);
    assert_string_equal(settled_symbol(frame).name, "settled_symbol");

    struct source_place places[MAX_INLINE_DEPTH];
    assert_true(object_source_places(frame.object, frame.address, places) < 0);
    object_store_settle(store);
    int count = object_source_places(frame.object, frame.address, places);
    assert_true(count > 0);
    assert_string_equal(basename(places[count - 1].file), "address_space_test.c");
    assert_in_range(places[count - 1].line, __LINE__ - 25, __LINE__ - 15);
    int fd = object_open_source(frame.object, places[count - 1].file);
    assert_true(fd >= 0);
    close(fd);
    assert_true(object_open_source(frame.object, "/proc/self/environ") < 0);
    address_space_free(space);
}

static void write_map(const char *path, const char *mode, const char *text)
{
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    fputs(text, file);
    fclose(file);
}

TEST(a_jit_map_is_followed_as_it_changes)
{
    struct object *jit = object_store_jit(store, getpid(), getpid());
    struct frame first = {jit, 0x1000}, second = {jit, 0x2000};
    const char *path = object_path(jit);
    assert_null(settled_symbol(first).name);
    assert_non_null(strstr(object_name_advice(jit).remedy, "--perf-basic-prof"));
    write_map(path, "w", "1000 10 one\n2000 10 tw");
    assert_string_equal(settled_symbol(first).name, "one");
    assert_null(settled_symbol(second).name);
    write_map(path, "a", "o\n");
    assert_string_equal(settled_symbol(second).name, "two");
    write_map(path, "w", "2000 10 rewritten\n3000 10 and-longer\n");
    assert_string_equal(settled_symbol(second).name, "rewritten");
    assert_string_equal(settled_symbol(first).name, "one");
    write_map(path, "w", "2000 10 short\n");
    assert_string_equal(settled_symbol(second).name, "short");
    uint64_t generation = object_store_generation(store);
    object_store_settle(store);
    assert_int_equal(object_store_generation(store), generation);
    unlink(path);
}

TEST(a_file_that_is_emptied_costs_only_its_names)
{
    char path[] = "/tmp/symtop-emptied-XXXXXX", bytes[65536];
    int from = open("/proc/self/exe", O_RDONLY), to = mkstemp(path);
    for (ssize_t size; (size = read(from, bytes, sizeof bytes)) > 0;)
        assert_int_equal(write(to, bytes, (size_t)size), size);
    uint64_t bias;
    struct object *object =
        object_store_open(store, &(struct object_source){.path = path, .end = PAGE}, &bias);
    assert_false(object_is_stale(object));
    assert_int_equal(ftruncate(to, 0), 0);
    assert_null(settled_symbol((struct frame){object, 0x5000}).name);
    assert_int_equal(object_read_code(object, 0x5000, bytes, 16), 0);
    assert_true(object_is_stale(object));
    assert_non_null(strstr(object_name_advice(object).cause, "overwritten"));
    unlink(path);
    close(from);
    close(to);
}

TEST(a_fifo_is_no_binary)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/symtop-fifo-%d", getpid());
    assert_int_equal(mkfifo(path, 0600), 0);
    uint64_t bias;
    struct object_source source = {.pid = getpid(), .path = path, .end = PAGE};
    assert_true(object_is_stale(object_store_open(store, &source, &bias)));
    unlink(path);
}

#define WITH_STORE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_STORE(mappings_hold_for_their_times_as_in_a_model),
        WITH_STORE(parent_and_child_go_their_own_ways),
        WITH_STORE(a_storm_of_processes_makes_no_objects),
        WITH_STORE(procfs_gives_this_program_with_its_names_and_lines),
        WITH_STORE(a_jit_map_is_followed_as_it_changes),
        WITH_STORE(a_file_that_is_emptied_costs_only_its_names),
        WITH_STORE(a_fifo_is_no_binary),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
