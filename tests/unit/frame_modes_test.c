#include "../support/made_up_history.h"
#include "../support/unit.h"

#include <symtop/annotate.h>

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* "program" is the interpreter, since it runs the script's frames. */
#define HANDLER "main;_PyEval_EvalFrameDefault;py_serve;_PyEval_EvalFrameDefault;py_handle"

static struct made_up_history history;
static struct query query;

static int open_history(void **state)
{
    (void)state;
    made_up_open(&history, UINT64_C(256) << 20, false);
    query = (struct query){.window = WINDOW_ALL};
    return 0;
}

static int close_history(void **state)
{
    (void)state;
    made_up_close(&history);
    return 0;
}

static void add(uint32_t count, const char *stack)
{
    struct batch_sample sample = made_up_sample(0);
    sample.count = count;
    sample.weight *= count;
    made_up_add(&history, sample, stack);
}

static void print_stack(void *out, const struct selected_stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++)
        fprintf(out, "%s%s", i ? ";" : "", stack->entries[i].function->name);
    fputc('\n', out);
}

/* Of a history with one stack. */
static void assert_shown(enum frame_mode mode, const char *expected)
{
    char text[1024] = "";
    FILE *out = fmemopen(text, sizeof text, "w");
    query.frames = mode;
    query_stacks(history.profile, &query, print_stack, out, NULL);
    fclose(out);
    text[strlen(text) - 1] = '\0';
    assert_string_equal(text, expected);
}

TEST(each_mode_shows_its_frames)
{
    add(1, HANDLER ";cfunction_call;lib_deflate;k_fault");
    assert_shown(FRAMES_ALL, HANDLER ";cfunction_call;lib_deflate;k_fault");
    assert_shown(FRAMES_DEFAULT, "main;py_serve;py_handle;lib_deflate;k_fault");
    assert_shown(FRAMES_MIXED, "main;py_serve;py_handle;lib_deflate;k_fault");
    assert_shown(FRAMES_SCRIPT, "py_serve;py_handle");
    assert_shown(FRAMES_NATIVE, "main;_PyEval_EvalFrameDefault;_PyEval_EvalFrameDefault;cfunction_"
                                "call;lib_deflate;k_fault");
    query.hide_user = true;
    assert_shown(FRAMES_SCRIPT, "k_fault");
}

TEST(a_stack_without_a_script_is_the_same_in_every_mode)
{
    add(1, "main;_PyEval_EvalFrameDefault;compile");
    add(1, HANDLER);
    query.filter = "compile";
    for (enum frame_mode mode = FRAMES_DEFAULT; mode <= FRAMES_ALL; mode++)
        assert_shown(mode, "main;_PyEval_EvalFrameDefault;compile");
}

TEST(a_library_keeps_a_function_that_is_named_like_dispatch)
{
    add(1, HANDLER ";lib_Vectorcall");
    assert_shown(FRAMES_MIXED, "main;py_serve;py_handle;lib_Vectorcall");
}

TEST(unnamed_interpreter_code_stays_under_visible_work)
{
    add(1, HANDLER ";anon_stub;collect;anon_visit");
    assert_shown(FRAMES_MIXED, "main;py_serve;py_handle;collect;program");
    struct frame stub = made_up_frame(&history, "anon_stub");
    object_add_symbol(stub.object, stub.address, MADE_UP_FUNCTION_SIZE, "list_sort");
    assert_shown(FRAMES_MIXED, "main;py_serve;py_handle;list_sort;collect;program");
}

TEST(unnamed_code_deep_below_a_script_is_work)
{
    add(1, "main;anon_a;anon_b;anon_c;py_serve;anon_stub;anon_builtin;anon_collector");
    assert_shown(FRAMES_MIXED, "main;py_serve;program");
}

static uint64_t self_of(const char *name)
{
    struct table table;
    query_table(history.profile, &query, KEY_SYMBOL, &table);
    const struct row *row = made_up_row(&table, name);
    uint64_t self = row ? row->self.samples : 0;
    table_free(&table);
    return self;
}

static void count_samples(void *sum, const struct batch *batch)
{
    vec_each (sample, &batch->samples)
        *(uint64_t *)sum += sample->count;
}

/* Every kind of query must select the same samples. */
static void assert_selected(uint64_t samples)
{
    struct tree tree;
    struct thread_table threads;
    struct timeline_column column;
    uint64_t exported = 0;
    query_tree(history.profile, &query, false, &tree);
    query_threads(history.profile, &query, &threads);
    query_timeline(history.profile, &query, 0, NS_PER_S, &column, 1);
    query_batches(history.profile, &query, count_samples, &exported);
    assert_int_equal(tree.nodes.items[0].total.samples, samples);
    assert_int_equal(threads.totals.shown.samples, samples);
    assert_int_equal(column.shown.samples, samples);
    assert_int_equal(exported, samples);
    tree_free(&tree);
    thread_table_free(&threads);
}

TEST(selves_filters_and_zooms_follow_the_mode)
{
    add(1, HANDLER);
    add(2, HANDLER ";PyObject_Vectorcall");
    add(4, HANDLER ";lib_deflate");
    const struct {
        enum frame_mode mode;
        uint64_t self, dispatch, library;
    } cases[] = {{FRAMES_MIXED, 3, 0, 4},
                 {FRAMES_SCRIPT, 7, 0, 0},
                 {FRAMES_NATIVE, 0, 7, 4},
                 {FRAMES_ALL, 1, 7, 4}};
    struct zoom python = {ZOOM_MODULE, .name = "[python]"};
    struct zoom deflate = {ZOOM_FUNCTION, .function = made_up_function(&history, "lib_deflate")};
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        size_t at = i % COUNT_OF(cases);
        query = (struct query){.window = WINDOW_ALL, .frames = cases[at].mode};
        assert_int_equal(self_of("py_handle"), cases[at].self);
        query.filter = "EvalFrame";
        assert_selected(cases[at].dispatch);
        query.filter = NULL;
        query.zoom_count = 1;
        query.zooms = &python;
        assert_selected(cases[at].self);
        query.zooms = &deflate;
        assert_selected(cases[at].library);
    }
}

TEST(a_hidden_kernel_frame_is_never_the_leaf)
{
    add(1, "k_outer;py_inner");
    query.hide_kernel = true;
    query.frames = FRAMES_NATIVE;
    assert_selected(0);
}

static struct object *script_at(const char *path)
{
    return object_store_script(
        history.store, &(struct script_function){SCRIPT_PYTHON, "f", "app.py", path, getpid()});
}

static void add_at_line(struct object *script, uint32_t line, uint32_t count, const char *callee)
{
    struct frame frames[] = {made_up_frame(&history, callee),
                             {script, line},
                             made_up_frame(&history, "_PyEval_EvalFrameDefault")};
    struct batch_sample sample = made_up_sample(0);
    struct batch batch = {0};
    sample.count = count;
    sample.weight *= count;
    batch_add_sample(&batch, &sample, frames, COUNT_OF(frames));
    profile_add(history.profile, &batch);
    batch_free(&batch);
}

static const struct annotation_line *line_numbered(const struct annotation *annotation,
                                                   uint32_t number)
{
    vec_each (line, &annotation->lines)
        if (line->kind == LINE_SOURCE && line->line == number)
            return line;
    return NULL;
}

TEST(a_script_has_source_lines)
{
    char path[] = "/tmp/symtop-script-XXXXXX";
    FILE *source = fdopen(mkstemp(path), "w");
    for (int line = 1; line <= 200; line++)
        fprintf(source, "line %d\n", line);
    fclose(source);
    struct object *script = script_at(path);
    add_at_line(script, 20, 5, "PyObject_Vectorcall");
    add_at_line(script, 22, 3, "lib_deflate");
    add_at_line(script, 150, 2, "PyObject_Vectorcall");
    add_at_line(script, 0, 1, "PyObject_Vectorcall");

    struct table table;
    query_table(history.profile, &query, KEY_SRCLINE, &table);
    assert_string_equal(table.rows.items[0].file, path);
    assert_int_equal(table.rows.items[0].line, 20);
    const struct function *function = table.rows.items[0].function;
    struct function_details details;
    query_function(history.profile, &query, function, &details);
    assert_string_equal(details.lines.items[1].text, "line 150");
    function_details_free(&details);

    struct annotation annotation;
    query_annotation(history.profile, &query, function, &annotation);
    assert_string_equal(annotation.missing.cause, "");
    assert_string_equal(annotation.lines.items[annotation.hottest].text, "line 20");
    assert_int_equal(line_numbered(&annotation, 22)->calls.samples, 3);
    assert_int_equal(line_numbered(&annotation, 0)->self.samples, 1);
    assert_string_equal(line_numbered(&annotation, 21)->text, "line 21");
    assert_null(line_numbered(&annotation, 80));
    annotation_free(&annotation);

    unlink(path);
    query_annotation(history.profile, &query, function, &annotation);
    assert_non_null(strstr(annotation.missing.cause, "cannot read"));
    assert_int_equal(line_numbered(&annotation, 150)->self.samples, 2);
    annotation_free(&annotation);
    table_free(&table);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, open_history, close_history)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(each_mode_shows_its_frames),
        CASE(a_stack_without_a_script_is_the_same_in_every_mode),
        CASE(a_library_keeps_a_function_that_is_named_like_dispatch),
        CASE(unnamed_interpreter_code_stays_under_visible_work),
        CASE(unnamed_code_deep_below_a_script_is_work),
        CASE(selves_filters_and_zooms_follow_the_mode),
        CASE(a_hidden_kernel_frame_is_never_the_leaf),
        CASE(a_script_has_source_lines),
    };
    return cmocka_run_group_tests_name("frame modes", tests, NULL, NULL);
}
