/* PHP's reader, on made-up memory in the layout of each supported version. */
#include "../../src/runtimes/chain.h"
#include "../../src/runtimes/php/frames.h"
#include "../../src/runtimes/php/php.h"
#include "../../src/runtimes/php/version.h"
#include "../support/unit.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <string.h>

#define LOOP 0x7000000
#define OPS 4
#define FILE_NAME "/srv/app/Shop/Cart.php"

static const struct php_layout layouts[] = {
#include "../../src/runtimes/php/layouts.inc"
};

/* Addresses are offsets into `bytes`, of which the first word points to the top frame. */
static struct {
    uint8_t bytes[1 << 17];
    uint64_t used, top;
    struct interpreter interpreter;
    struct chain chain;
    bool is_late, agrees; /* for spliced(), and from it */
    char text[4096];
} made;

static int read_made(struct remote *remote, void *into, uint64_t address, size_t size)
{
    (void)remote;
    if (address < 8 || address + size > made.used)
        return -EFAULT;
    memcpy(into, made.bytes + address, size);
    return 0;
}

static struct remote memory = {read_made};

static struct php_engine *engine(void)
{
    return (struct php_engine *)made.interpreter.layout;
}

static uint64_t allocate(size_t size)
{
    uint64_t address = made.used;
    made.used += (size + 7) / 8 * 8;
    assert_true(made.used <= sizeof made.bytes);
    return address;
}

static void *at(uint64_t address)
{
    return made.bytes + address;
}

static void set_word(uint64_t address, uint64_t value)
{
    memcpy(at(address), &value, sizeof value);
}

static void begin(const struct php_layout *layout)
{
    vec_free(&made.chain.frames);
    memset(&made, 0, sizeof made);
    made.used = 8;
    *engine() = (struct php_engine){allocate(8), *layout, true};
    made.interpreter.loops[0] = (struct code_range){LOOP, LOOP + 100};
}

static uint64_t string(const char *text)
{
    if (!text)
        return 0;
    uint64_t address = allocate(PHP_STRING_TEXT + strlen(text) + 1);
    set_word(address + PHP_STRING_LENGTH, strlen(text));
    memcpy(at(address + PHP_STRING_TEXT), text, strlen(text) + 1);
    return address;
}

/* A built-in one if it has no file. Its instructions are calls, on lines 10, 11 and so on. */
static uint64_t function(const char *class, const char *name, const char *file, uint32_t flags)
{
    uint64_t address = allocate(256), entry = class ? allocate(16) : 0;
    if (class)
        set_word(entry + PHP_CLASS_NAME, string(class));
    *(struct php_function *)at(address) =
        (struct php_function){.type = file ? PHP_USER_FUNCTION : PHP_BUILT_IN_FUNCTION,
                              .flags = flags,
                              .name = string(name),
                              .class = entry};
    if (!file)
        return address;
    uint64_t ops = allocate(OPS * sizeof(struct php_op));
    for (uint32_t i = 0; i < OPS; i++)
        ((struct php_op *)at(ops))[i] = (struct php_op){.line = 10 + i, .opcode = PHP_OP_CALL};
    set_word(address + engine()->layout.opcodes, ops);
    *(uint32_t *)at(address + engine()->layout.opcode_count) = OPS;
    *(struct php_source *)at(address + engine()->layout.source) =
        (struct php_source){string(file), 10, 10 + OPS};
    return address;
}

/* A frame that stands at its second instruction, and is in no list. */
static uint64_t new_call(uint64_t callee, uint32_t flags)
{
    uint64_t address = allocate(sizeof(struct php_call));
    uint64_t ops = callee ? remote_word(&memory, callee + engine()->layout.opcodes) : 0;
    *(struct php_call *)at(address) = (struct php_call){
        .opline = ops + sizeof(struct php_op), .function = callee, .flags = flags};
    return address;
}

static struct php_call *push_call(uint64_t address)
{
    struct php_call *call = at(address);
    call->caller = made.top;
    set_word(engine()->current_frame, made.top = address);
    return call;
}

static struct php_call *push(const char *name, uint32_t flags)
{
    return push_call(new_call(function(NULL, name, "/f.php", 0), flags));
}

static struct php_call *push_built_in(const char *name, uint32_t flags)
{
    return push_call(new_call(function(NULL, name, NULL, 0), flags));
}

static void read_chain(void)
{
    chain_read(&made.chain, &php_runtime, &made.interpreter,
               &(struct runtime_thread){&memory, 1, 1, 0});
}

static void append(const char *word)
{
    size_t length = strlen(made.text);
    snprintf(made.text + length, sizeof made.text - length, "%s%s", length ? ";" : "", word);
}

static void append_frame(const struct script_frame *frame, bool with_file)
{
    struct function_description found = {0};
    char text[1024] = "?";
    if (frame->flags & FRAME_HIDDEN)
        return;
    if (!(frame->flags & FRAME_UNKNOWN) &&
        chain_describe(&made.chain, frame, &php_runtime, &made.interpreter, &memory, &found))
        snprintf(text, sizeof text, with_file ? "%s (%s):%u" : "%s", found.name, found.file,
                 frame->line);
    vec_free(&found.lines);
    append(text);
}

/* Outermost first. */
static const char *described(bool with_files)
{
    made.text[0] = '\0';
    if (made.chain.end != WALK_WHOLE)
        append("cut");
    for (size_t i = made.chain.frames.count;
         i-- > 0 && !(made.chain.frames.items[i].flags & FRAME_RETURNED);)
        append_frame(&made.chain.frames.items[i], with_files);
    return made.text;
}

static const char *stack(void)
{
    read_chain();
    return described(false);
}

TEST(every_layout_gives_names_files_and_lines)
{
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        begin(&layouts[i]);
        push_call(new_call(function("Includer", NULL, "/srv/public/index.php", 0), PHP_CALL_TOP));
        push_call(new_call(function("Shop\\Cart", "total", FILE_NAME, 0), 0));
        push_built_in("array_map", 0);
        uint64_t closure =
            function("Shop\\Cart", "Shop\\{closure}", FILE_NAME, PHP_FUNCTION_CLOSURE);
        push_call(new_call(closure, PHP_CALL_TOP));
        push_call(new_call(function(NULL, "f", "/vendor/x/vendor/a/b/f.php", 0), 0))->opline = 8;
        read_chain();
        assert_string_equal(described(true),
                            "{main} (public/index.php):11;Shop\\Cart::total (Shop/Cart.php):11;"
                            "array_map ():0;Shop\\Cart::{closure:10} (Shop/Cart.php):11;"
                            "f (a/b/f.php):0");
    }
}

TEST(a_name_that_was_replaced_is_not_used)
{
    begin(layouts);
    push("made_1", PHP_CALL_TOP);
    assert_string_equal(stack(), "made_1");
    struct script_frame first = made.chain.frames.items[0];
    ((char *)at(first.function))[PHP_STRING_TEXT + 5] = '2';
    assert_string_equal(described(false), "?");
    assert_string_equal(stack(), "made_2");
    assert_int_not_equal(made.chain.frames.items[0].identity, first.identity);
}

TEST(a_frame_that_has_returned_is_left_out)
{
    begin(layouts);
    push("main", PHP_CALL_TOP);
    struct php_op *op = at(push("other", 0)->opline);
    struct php_call *returned = push("returned", 0);
    push("leaf", 0);
    assert_string_equal(stack(), "main;other;returned;leaf");
    returned->result = 64;
    assert_string_equal(stack(), "main;other");
    returned->result = 0;
    op->opcode = PHP_OP_CALL_BUILT_IN;
    assert_string_equal(stack(), "main;other");
}

TEST(a_built_in_function_that_has_returned_claims_no_code)
{
    begin(layouts);
    push("main", PHP_CALL_TOP);
    struct php_call *earlier = push("earlier", 0);
    earlier->function = function(NULL, "later", "/f.php", 0);
    push_built_in("md5", 0);
    assert_string_equal(stack(), "main;later");
    assert_int_equal(made.chain.frames.items[0].code, 0);
}

TEST(a_list_that_ends_badly_is_marked)
{
    begin(layouts);
    push("half_built", 0);
    assert_string_equal(stack(), "cut;half_built");
    begin(layouts);
    struct php_call *root = push("root", PHP_CALL_TOP);
    root->caller = 1 << 30;
    assert_string_equal(stack(), "cut;root");
    push("leaf", PHP_CALL_TOP);
    root->caller = made.top;
    read_chain();
    assert_int_equal(made.chain.end, WALK_TOO_DEEP);
}

TEST(other_threads_have_no_frames)
{
    begin(layouts);
    push("main", PHP_CALL_TOP);
    chain_read(&made.chain, &php_runtime, &made.interpreter,
               &(struct runtime_thread){&memory, 1, 2, 0});
    assert_int_equal(made.chain.frames.count, 0);
}

static uint64_t generator(uint64_t call, uint64_t delegates_to)
{
    uint64_t address = allocate(256);
    set_word(address + engine()->layout.generator_frame, call);
    set_word(address + engine()->layout.generator_delegates_to, delegates_to);
    return address;
}

static void push_generators(size_t delegators)
{
    uint64_t running = new_call(function(NULL, "running", "/f.php", 0), PHP_CALL_TOP);
    uint64_t outermost = generator(running, 0);
    for (size_t i = 0; i < delegators; i++) {
        uint64_t waits = function(NULL, i ? "outer" : "middle", "/f.php", 0);
        outermost = generator(new_call(waits, PHP_CALL_TOP), outermost);
    }
    push_call(new_call(0, PHP_TYPE_OBJECT))->object = outermost;
    push_call(running);
}

TEST(generators_that_delegate_are_callers)
{
    begin(layouts);
    push("main", PHP_CALL_TOP);
    push_generators(2);
    assert_string_equal(stack(), "main;outer;middle;running");
    begin(layouts);
    push("main", PHP_CALL_TOP);
    push_generators(70);
    assert_non_null(strstr(stack(), "outer;?;running"));
}

/* `native` has a letter for each frame, outermost first: L for execute_ex, j for the JIT's code. */
static const char *spliced(const char *native, enum stack_cut cut, const struct php_call *running)
{
    struct object_store *store = object_store_new(&(struct object_store_options){.recorded = true});
    struct frame frames[16];
    uint64_t addresses[16], stack_pointers[17] = {0};
    uint32_t places[16];
    size_t depth = strlen(native);
    struct object *php = made.interpreter.object = object_store_new_named(store, OBJECT_ELF, "php");
    struct object *jit = object_store_new_named(store, OBJECT_JIT, "jit");
    for (size_t i = 0; i < depth; i++) {
        char letter = native[depth - 1 - i];
        addresses[i] = letter == 'L' ? LOOP + 1 : 2 * LOOP;
        frames[i] = (struct frame){letter == 'j' ? jit : php, addresses[i]};
    }
    uint64_t registers[64];
    for (size_t i = 0; i < COUNT_OF(registers); i++)
        registers[i] = running ? (uint64_t)((const uint8_t *)running - made.bytes) : 0;
    read_chain();
    struct splice splice = {.interpreter = &made.interpreter,
                            .sample =
                                &(struct sample_record){.registers = registers,
                                                        .register_abi = PERF_SAMPLE_REGS_ABI_64,
                                                        .register_mask = unwind_register_mask()},
                            .native = &(struct unwound_stack){.frames = frames,
                                                              .depth = depth,
                                                              .cut = cut,
                                                              .addresses = addresses,
                                                              .stack_pointers = stack_pointers},
                            .frames = made.chain.frames.items,
                            .count = made.chain.frames.count,
                            .is_exact = !made.is_late,
                            .places = places};
    php_runtime.place(&splice);
    made.agrees = php_runtime.agrees(&splice, false);

    made.text[0] = '\0';
    size_t next = splice.count;
    for (size_t place = depth + 1; place-- > 0;) {
        if (place < depth)
            append((char[]){native[depth - 1 - place], '\0'});
        for (; next && (places[next - 1] == place || places[next - 1] == PLACE_NOWHERE); next--)
            places[next - 1] == place ? append_frame(&splice.frames[next - 1], false) : append("?");
    }
    assert_int_equal(next, 0);
    object_store_free(store);
    return made.text;
}

TEST(runs_go_to_their_own_call_of_the_interpreter)
{
    begin(layouts);
    struct php_call *main = push("main", PHP_CALL_TOP);
    push_built_in("map", 0);
    struct php_call *callback = push("callback", PHP_CALL_TOP);
    assert_string_equal(spliced("cLcLc", STACK_WHOLE, NULL), "c;L;main;map;c;L;callback;c");
    /* The callback is linked, but has not begun. */
    assert_string_equal(spliced("cLc", STACK_WHOLE, NULL), "c;L;main;map;c");
    assert_string_equal(spliced("Lj", CUT_COPY_FULL, main), "L;main;j;map");
    assert_string_equal(spliced("Lj", CUT_COPY_FULL, callback), "main;map;L;callback;j");
    /* A run in between has ended, and its locals' destructors are running. */
    assert_string_equal(spliced("cLcLcLj", STACK_WHOLE, callback),
                        "c;L;main;map;c;L;c;L;callback;j");
    struct php_call *third = push("third", PHP_CALL_TOP);
    assert_string_equal(spliced("LcLcLcLj", STACK_WHOLE, third),
                        "L;main;map;?;c;L;c;L;c;L;third;j");
}

TEST(a_run_that_is_ending_leaves_its_call_empty)
{
    begin(layouts);
    push("main", PHP_CALL_TOP);
    push_built_in("map", 0);
    assert_string_equal(spliced("cLcLc", STACK_WHOLE, NULL), "c;L;main;map;c;L;c");
}

TEST(a_fiber_keeps_the_frames_that_resumed_it)
{
    begin(layouts);
    push("main", PHP_CALL_TOP);
    push_built_in("resume", 0);
    push_built_in(NULL, 0);
    push_generators(1);
    assert_string_equal(spliced("cLc", STACK_WHOLE, NULL), "main;resume;c;L;middle;running;c");
}

TEST(a_late_chain_must_fit_the_sample)
{
    begin(layouts);
    made.is_late = true;
    struct php_call *main = push("main", PHP_CALL_TOP), *leaf = push("leaf", 0);
    assert_string_equal(spliced("cLj", STACK_WHOLE, leaf), "c;L;main;leaf;j");
    assert_true(made.agrees);
    spliced("cLj", STACK_WHOLE, main);
    assert_false(made.agrees);
    /* Any function at that depth may have called the C code. */
    spliced("cLjc", STACK_WHOLE, leaf);
    assert_false(made.agrees);
    /* Its one run is the outermost, whatever came of the other. */
    assert_string_equal(spliced("cLcLj", STACK_WHOLE, leaf), "c;L;main;leaf;c;L;j");
    assert_false(made.agrees);
}

TEST(a_late_built_in_function_needs_its_own_code)
{
    begin(layouts);
    made.is_late = true;
    struct php_call *main = push("main", PHP_CALL_TOP);
    push_built_in("md5", 0);
    assert_string_equal(spliced("cLjc", STACK_WHOLE, main), "c;L;main;j;c");
    assert_false(made.agrees);
}

TEST(a_late_name_goes_with_its_instructions)
{
    begin(layouts);
    struct php_op *ops = at(push("main", PHP_CALL_TOP)->opline - sizeof *ops);
    assert_string_equal(stack(), "main");
    ops[OPS - 1].line++;
    assert_string_equal(described(false), "?");
}

static int read_version(uint32_t api, bool is_thread_safe, const char *name)
{
    uint64_t module = allocate(sizeof(struct php_module)), registry = allocate(64);
    *(struct php_module *)at(module) =
        (struct php_module){.api = api,
                            .is_thread_safe = is_thread_safe,
                            .name = string(name) + PHP_STRING_TEXT,
                            .version = string("8.2.1-1ubuntu") + PHP_STRING_TEXT};
    *(struct php_table *)at(registry) = (struct php_table){.buckets = allocate(64), .used = 2};
    set_word(((struct php_table *)at(registry))->buckets + sizeof(struct php_bucket), module);
    return php_read_version(&memory, registry, made.text, 32, &engine()->layout);
}

TEST(only_known_builds_are_read)
{
    begin(layouts);
    assert_int_equal(read_version(layouts[2].api, false, "Core"), -EAGAIN);
    assert_int_equal(read_version(layouts[2].api, false, "standard"), 0);
    assert_int_equal(engine()->layout.source, layouts[2].source);
    assert_int_equal(read_version(20190902, false, "standard"), -ENOTSUP);
    assert_string_equal(made.text, "8.2.1");
    assert_int_equal(read_version(layouts[2].api, true, "standard"), -ENOTSUP);
    assert_string_equal(made.text, "8.2.1 ZTS");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_gives_names_files_and_lines),
        cmocka_unit_test(a_name_that_was_replaced_is_not_used),
        cmocka_unit_test(a_frame_that_has_returned_is_left_out),
        cmocka_unit_test(a_built_in_function_that_has_returned_claims_no_code),
        cmocka_unit_test(a_list_that_ends_badly_is_marked),
        cmocka_unit_test(other_threads_have_no_frames),
        cmocka_unit_test(generators_that_delegate_are_callers),
        cmocka_unit_test(runs_go_to_their_own_call_of_the_interpreter),
        cmocka_unit_test(a_run_that_is_ending_leaves_its_call_empty),
        cmocka_unit_test(a_fiber_keeps_the_frames_that_resumed_it),
        cmocka_unit_test(a_late_chain_must_fit_the_sample),
        cmocka_unit_test(a_late_built_in_function_needs_its_own_code),
        cmocka_unit_test(a_late_name_goes_with_its_instructions),
        cmocka_unit_test(only_known_builds_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
