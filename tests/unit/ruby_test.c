/* Ruby's reader, on made-up memory in the layout of each supported version. */
#include "../../src/runtimes/ruby/code.h"
#include "../../src/runtimes/ruby/import_root.h"
#include "../../src/runtimes/ruby/ruby.h"
#include "../../src/runtimes/ruby/yjit.h"
#include "../support/made_up_ruby.h"
#include "../support/unit.h"

#include <stdio.h>
#include <string.h>

#define NEWEST_MINOR 4
#define EXAMPLES                                                                                   \
    "<main>;<class:Cart>;Shop::Cart.load;Shop::Cart#total;Enumerable#sum;"                         \
    "block in Shop::Cart#total;rescue in block in Shop::Cart#total;Shop::Cart#generated;nameless"

static struct function_description describe(struct made_up_ruby *ruby,
                                            const struct script_frame *frame)
{
    struct function_description found = {0};
    if ((frame->flags & FRAME_UNKNOWN) || !made_up_ruby_describe(ruby, frame, &found))
        snprintf(found.name, sizeof found.name, "?");
    vec_free(&found.lines);
    return found;
}

/* Walks, and joins the names from the root on. */
static const char *names(struct made_up_ruby *ruby)
{
    static char text[1024];
    size_t length = 0;
    text[0] = '\0';
    made_up_ruby_walk(ruby);
    for (size_t i = ruby->chain.frames.count; i-- > 0;) {
        struct function_description found = describe(ruby, &ruby->chain.frames.items[i]);
        length +=
            (size_t)snprintf(text + length, sizeof text - length, "%s%s", found.name, i ? ";" : "");
    }
    return text;
}

static struct cruby_frame *push_method(struct made_up_ruby *ruby, const char *name, uint32_t words)
{
    uint64_t klass = made_up_ruby_class(ruby, "A");
    return made_up_ruby_push(ruby, CRUBY_FRAME_METHOD, made_up_ruby_iseq(ruby, name, "a.rb", words),
                             made_up_ruby_method(ruby, klass, name, CRUBY_DEFINED_BY_DEF), NULL);
}

static struct cruby_environment *environment_of(struct made_up_ruby *ruby,
                                                const struct cruby_frame *frame)
{
    return (void *)(ruby->bytes + frame->environment - offsetof(struct cruby_environment, flags));
}

TEST(each_kind_of_frame_is_named)
{
    for (unsigned minor = 1; minor <= NEWEST_MINOR; minor++) {
        struct made_up_ruby *ruby = made_up_ruby_new(ruby_layout_of(3, minor), 16);
        made_up_ruby_push_examples(ruby);
        assert_string_equal(names(ruby), EXAMPLES);
        assert_int_equal(ruby->chain.end, WALK_WHOLE);
        const struct script_frame *frames = ruby->chain.frames.items;
        for (size_t i = 0; i < ruby->chain.frames.count; i++)
            assert_int_equal(!!(frames[i].flags & FRAME_ENDS_RUN), i == 1 || i == 3 || i == 8);
        struct function_description leaf = describe(ruby, frames),
                                    in_c = describe(ruby, frames + 4);
        assert_string_equal(leaf.file, "shop/cart.rb");
        assert_string_equal(leaf.path, "/var/lib/gems/3.1.0/gems/shop-1.2/lib/shop/cart.rb");
        assert_string_equal(in_c.file, "");
        made_up_ruby_free(ruby);
    }
}

TEST(lines_hold_across_the_blocks_of_the_rank_table)
{
    static const uint32_t sizes[] = {1, 3, 4, 53, 54, 55, 566, 567, 3000};
    for (unsigned minor = 1; minor <= NEWEST_MINOR; minor++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            struct made_up_ruby *ruby = made_up_ruby_new(ruby_layout_of(3, minor), 1);
            struct function_description found = {0};
            push_method(ruby, "long", sizes[i]);
            made_up_ruby_walk(ruby);
            assert_int_equal(ruby->chain.frames.items->offset, (sizes[i] - 1) * 8);
            assert_true(made_up_ruby_describe(ruby, ruby->chain.frames.items, &found));
            assert_int_equal(found.lines.count, (sizes[i] - 1) / MADE_UP_WORDS_PER_LINE + 1);
            for (size_t n = 0; n < found.lines.count; n++) {
                assert_int_equal(found.lines.items[n].offset, n * MADE_UP_WORDS_PER_LINE * 8);
                assert_int_equal(found.lines.items[n].line, MADE_UP_FIRST_LINE + n);
            }
            vec_free(&found.lines);
            made_up_ruby_free(ruby);
        }
}

TEST(a_pc_outside_the_bytecode_gives_no_line)
{
    struct made_up_ruby *ruby = made_up_ruby_new(ruby_layout_of(3, 4), 1);
    push_method(ruby, "compiled", 9)->pc = 0;
    assert_string_equal(names(ruby), "A#compiled");
    assert_int_equal(ruby->chain.frames.items->offset, NO_OFFSET);
    made_up_ruby_free(ruby);
}

/* Makes the same objects at the same addresses each time. */
static struct script_frame remake(struct made_up_ruby *ruby, bool is_method, const char *name)
{
    uint64_t used = ruby->used, top = ruby->context->top_frame, symbols = ruby->symbol_count;
    if (is_method)
        push_method(ruby, name, 9);
    else
        made_up_ruby_push(ruby, CRUBY_FRAME_TOP, made_up_ruby_iseq(ruby, "<main>", name, 9), 0,
                          NULL);
    made_up_ruby_walk(ruby);
    if (!strcmp(name, "first")) {
        memset(ruby->bytes + used, 0, ruby->used - used);
        ruby->used = used;
        ruby->context->top_frame = top;
        ruby->symbol_count = symbols;
    }
    return ruby->chain.frames.items[0];
}

TEST(a_freed_function_never_takes_the_name_of_the_next)
{
    for (unsigned minor = 1; minor <= NEWEST_MINOR; minor++)
        for (int is_method = 0; is_method < 2; is_method++) {
            struct made_up_ruby *ruby = made_up_ruby_new(ruby_layout_of(3, minor), 1);
            struct script_frame first = remake(ruby, is_method, "first");
            struct script_frame other = remake(ruby, is_method, "other");
            assert_int_equal(first.function, other.function);
            assert_int_not_equal(first.identity, other.identity);
            struct function_description freed = describe(ruby, &first),
                                        live = describe(ruby, &other);
            assert_string_equal(freed.name, "?");
            assert_string_equal(live.file, is_method ? "a.rb" : "other");
            made_up_ruby_free(ruby);
        }
}

TEST(damage_leaves_a_gap_and_no_wrong_name)
{
    struct made_up_ruby *ruby = made_up_ruby_new(ruby_layout_of(3, 3), 3);
    struct cruby_frame *outer = push_method(ruby, "outer", 3);
    struct cruby_frame *middle = push_method(ruby, "middle", 3);
    struct cruby_frame *top = push_method(ruby, "top", 3);
    middle->iseq = outer->iseq;
    assert_string_equal(names(ruby), "A#outer;?;A#top");

    environment_of(ruby, top)->flags = 0;
    assert_string_equal(names(ruby), "A#outer;?");
    assert_int_equal(ruby->chain.end, WALK_WHOLE);

    outer->environment = 0;
    assert_string_equal(names(ruby), "?");
    assert_int_equal(ruby->chain.end, WALK_BROKEN);

    ruby->context->top_frame = ruby->context->stack - 8;
    assert_string_equal(names(ruby), "");
    assert_int_equal(ruby->chain.end, WALK_BROKEN);
    made_up_ruby_free(ruby);
}

TEST(a_block_that_encloses_itself_is_a_gap)
{
    struct made_up_ruby *ruby = made_up_ruby_new(ruby_layout_of(3, 2), 2);
    struct cruby_frame *block =
        made_up_ruby_push(ruby, CRUBY_FRAME_BLOCK, made_up_ruby_iseq(ruby, "block in f", "a.rb", 3),
                          0, push_method(ruby, "f", 3));
    assert_string_equal(names(ruby), "A#f;block in A#f");
    environment_of(ruby, block)->outer = block->environment;
    assert_string_equal(names(ruby), "A#f;?");
    made_up_ruby_free(ruby);
}

TEST(a_deep_stack_keeps_its_inner_frames)
{
    struct made_up_ruby *ruby = made_up_ruby_new(ruby_layout_of(3, 1), 2000);
    uint64_t iseq = made_up_ruby_iseq(ruby, "<main>", "a.rb", 3);
    for (int i = 0; i < 1999; i++)
        made_up_ruby_push(ruby, CRUBY_FRAME_TOP, iseq, 0, NULL);
    push_method(ruby, "leaf", 3);
    made_up_ruby_walk(ruby);
    assert_int_equal(ruby->chain.end, WALK_TOO_DEEP);
    assert_int_equal(ruby->chain.frames.count, MAX_SCRIPT_FRAMES);
    struct function_description leaf = describe(ruby, ruby->chain.frames.items);
    assert_string_equal(leaf.name, "A#leaf");
    made_up_ruby_free(ruby);
}

static void assert_placed(const char *native, const char *script, enum stack_cut cut,
                          const char *expected)
{
    struct made_up_ruby *ruby = made_up_ruby_new(ruby_layout_of(3, 1), 8);
    uint64_t iseq = made_up_ruby_iseq(ruby, "<main>", "a.rb", 3),
             klass = made_up_ruby_class(ruby, "A");
    for (const char *kind = script; *kind; kind++)
        if (*kind == 'C')
            made_up_ruby_push(ruby, CRUBY_FRAME_C_METHOD, 0,
                              made_up_ruby_method(ruby, klass, "c", CRUBY_DEFINED_IN_C), NULL);
        else
            made_up_ruby_push(ruby, CRUBY_FRAME_TOP | (*kind == 'F' ? CRUBY_FRAME_FINISH : 0), iseq,
                              0, NULL);
    made_up_ruby_walk(ruby);
    uint32_t places[8];
    made_up_ruby_place(ruby, native, cut, true, places);

    char stack[32] = "", *end = stack;
    size_t depth = strlen(native), count = strlen(script);
    for (size_t place = depth + 1; place-- > 0;) {
        if (place < depth)
            *end++ = native[depth - 1 - place];
        for (size_t i = count; i-- > 0;)
            if (places[i] == place && !(ruby->chain.frames.items[i].flags & FRAME_HIDDEN))
                *end++ = script[count - 1 - i];
    }
    assert_string_equal(stack, expected);
    made_up_ruby_free(ruby);
}

/* From the root on. F is the first frame of a run, R another Ruby frame, and C a C method. */
TEST(runs_go_inside_their_calls_of_the_interpreter)
{
    assert_placed("xliilii", "FRCFR", STACK_WHOLE, "xlFRCiilFRii");
    assert_placed("xili", "CF", STACK_WHOLE, "CxilFi");
    assert_placed("xlj", "FRR", STACK_WHOLE, "xlFRRj");
    /* A block's frame is pushed before its call begins, and popped before that returns. */
    assert_placed("xlii", "FCF", STACK_WHOLE, "xlFCii");
    assert_placed("xliili", "FC", STACK_WHOLE, "xlFCiili");
    /* Frames beyond the copy of the stack are kept. */
    assert_placed("ili", "FRCFCFR", CUT_COPY_FULL, "FRCFCilFRi");
}

/* At address 0x1000. Spaces are ignored. */
static struct ruby_code code_of(const char *hex)
{
    struct ruby_code code = {.address = 0x1000};
    for (; *hex; hex += hex[2] == ' ' ? 3 : 2)
        code.bytes[code.size++] = (uint8_t)strtoul((char[]){hex[0], hex[1], '\0'}, NULL, 16);
    return code;
}

TEST(the_context_is_found_in_each_model_of_tls)
{
    static const struct {
        const char *hex;
        struct ruby_tls_load load;
    } cases[] = {
        {"4883ec08 66488d3d00010000 666648e80cffffff 488b00 c3", {RUBY_TLS_BY_MODULE, 0x110c, 0}},
        {"50 66488d3d00010000 6648ff1500020000 488b00 c3", {RUBY_TLS_BY_MODULE, 0x1109, 0}},
        {"50 488d3d00010000 e813ffffff 488b8008000000 c3", {RUBY_TLS_BY_MODULE, 0x1108, 8}},
        {"488b0500010000 64488b00 488b4030 c3", {RUBY_TLS_BY_GOT_OFFSET, 0x1107, 0}},
        {"4883ec08 488d0500010000 ff10 64488b00 c3", {RUBY_TLS_BY_GOT_OFFSET, 0x1113, 0}},
        {"64488b0425f8ffffff 488b4030 c3", {RUBY_TLS_BY_OFFSET, 0, -8}},
        {"64488b042528000000 e813ffffff 488b4030 c3", {RUBY_TLS_UNKNOWN, 0, 0}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ruby_code code = code_of(cases[i].hex);
        struct ruby_tls_load load = ruby_code_tls_load(&code);
        assert_int_equal(load.access, cases[i].load.access);
        assert_int_equal(load.got_entry, cases[i].load.got_entry);
        assert_int_equal(load.offset, cases[i].load.offset);
    }
}

#define STORE_PC "48b80800000000700000 49894500"

TEST(generated_code_gives_a_pc_only_of_its_own_function)
{
    static const struct {
        const char *hex;
        bool is_found;
    } cases[] = {
        {STORE_PC, true},
        /* Each size of operand comes first. */
        {"f6430801 48f7c107000000 418b442420 48c743f814000000 488d0d00000000 480fafc1 "
         "ffd0 " STORE_PC,
         true},
        /* In the exit of a guard, and after a branch that leads nowhere. */
        {"0f8502000000 ffe0 " STORE_PC, true},
        {"0f84f0ff0000 eb01 c3 " STORE_PC, true},
        /* After a return, and after a call. */
        {"4983c538 " STORE_PC, false},
        {"498d45c8 4989c5 " STORE_PC, false},
        /* Another field, another register, and a loop. */
        {"48b80800000000700000 49894508 c3", false},
        {"48b90800000000700000 49894500 c3", false},
        {"ebfe", false},
    };
    struct made_up_ruby *ruby = made_up_ruby_new(ruby_layout_of(3, 4), 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct ruby_code code = code_of(cases[i].hex);
        uint64_t address = made_up_ruby_copy(ruby, code.bytes, code.size + 16);
        assert_int_equal(yjit_bytecode_near(&ruby->memory, address),
                         cases[i].is_found ? 0x700000000008 : 0);
    }
    made_up_ruby_free(ruby);
}

TEST(files_lose_their_import_root)
{
    static const char *const cases[][2] = {
        {"/usr/lib/ruby/3.1.0/rdoc/parser.rb", "rdoc/parser.rb"},
        {"/usr/lib/ruby/vendor_ruby/rack/head.rb", "rack/head.rb"},
        {"/usr/local/lib/ruby/site_ruby/3.4.0/rubygems.rb", "rubygems.rb"},
        {"/srv/shop/vendor/bundle/ruby/3.3.0/gems/puma-6.4.2/lib/puma/server.rb", "puma/server.rb"},
        {"/opt/gems/gems/devise-4.9.0/app/helpers/devise.rb", "devise-4.9.0/app/helpers/devise.rb"},
        {"/srv/shop/app/models/cart.rb", "app/models/cart.rb"},
        {"/srv/shop/lib/tasks/import.rb", "tasks/import.rb"},
        {"/srv/shop/bin/run.rb", "run.rb"},
        {"/srv/shopping/cart.rb", "/srv/shopping/cart.rb"},
        {"<internal:kernel>", "<internal:kernel>"},
        {"", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(ruby_less_import_root("/srv/shop/\0/srv/shop/bin/\0", cases[i][0]),
                            cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_frame_is_named),
        cmocka_unit_test(lines_hold_across_the_blocks_of_the_rank_table),
        cmocka_unit_test(a_pc_outside_the_bytecode_gives_no_line),
        cmocka_unit_test(a_freed_function_never_takes_the_name_of_the_next),
        cmocka_unit_test(damage_leaves_a_gap_and_no_wrong_name),
        cmocka_unit_test(a_block_that_encloses_itself_is_a_gap),
        cmocka_unit_test(a_deep_stack_keeps_its_inner_frames),
        cmocka_unit_test(runs_go_inside_their_calls_of_the_interpreter),
        cmocka_unit_test(the_context_is_found_in_each_model_of_tls),
        cmocka_unit_test(generated_code_gives_a_pc_only_of_its_own_function),
        cmocka_unit_test(files_lose_their_import_root),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
