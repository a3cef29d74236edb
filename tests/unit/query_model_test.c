/* Random samples and queries, against a model that keeps every sample and looks at each in turn. */
#include "../support/made_up_history.h"
#include "../support/unit.h"

#include <stdio.h>
#include <string.h>

#define SEEDS 12
#define QUERIES 150
#define SAMPLES 900
#define MAX_DEPTH 9
#define THREADS 4
#define CPUS 3
#define RUN_MS 3000

static const char *const names[] = {"a", "ab", "c", "d", "lib_e", "lib_f", "j_g", "k_h", "k_i"};
static const char *const thread_names[] = {"one", "two", "crew"};
#define USER_NAMES 7

struct model_sample {
    struct batch_sample sample;
    const char *frames[MAX_DEPTH + 2]; /* outermost first, with the marks */
    size_t depth;
};

static struct made_up_history history;
static struct model_sample samples[SAMPLES];
static size_t sample_count;
static uint64_t seed;

#define PICK(array) ((array)[random_below(&seed, COUNT_OF(array))])

static bool one_in(uint64_t chances)
{
    return !random_below(&seed, chances);
}

static uint32_t process_of(uint32_t thread)
{
    return (thread + 1) / 2;
}

static void add_random_sample(void)
{
    struct model_sample *model = &samples[sample_count++];
    *model = (struct model_sample){made_up_sample(random_below(&seed, RUN_MS)), {0}, 0};
    struct batch_sample *sample = &model->sample;
    sample->weight = 1 + random_below(&seed, 1000);
    sample->thread = 1 + (uint32_t)random_below(&seed, THREADS);
    sample->cpu = (uint32_t)random_below(&seed, CPUS);
    sample->event = one_in(8);
    sample->state = one_in(4) ? 1 + one_in(2) : STATE_RUNNING;
    sample->count = !sample->state;
    sample->cut = one_in(8) ? CUT_COPY_FULL : STACK_WHOLE;
    snprintf(sample->thread_name, THREAD_NAME_SIZE, "%s", PICK(thread_names));

    if (sample->cut)
        model->frames[model->depth++] = "[truncated]";
    struct frame frames[MAX_DEPTH];
    size_t depth = 1 + random_below(&seed, MAX_DEPTH), kernel = one_in(3) && depth > 1;
    for (size_t i = 0; i < depth; i++) {
        const char *name = i + kernel >= depth ? names[USER_NAMES + one_in(2)]
                                               : names[random_below(&seed, MIN(2 + i, USER_NAMES))];
        model->frames[model->depth++] = name;
        frames[depth - 1 - i] = made_up_frame(&history, name);
        frames[depth - 1 - i].address += one_in(5);
    }
    if (sample->state)
        model->frames[model->depth++] = sample->state == STATE_BLOCKED ? "[blocked]" : "[runnable]";
    struct batch batch = {0};
    batch_add_sample(&batch, sample, frames, depth);
    profile_add(history.profile, &batch);
    batch_free(&batch);
}

/* --- The model --- */

static const char *module_of(const char *name)
{
    switch (*name) {
    case '[':
        return name;
    case 'l':
        return "lib.so";
    case 'j':
        return "[jit]";
    default:
        return *name == 'k' ? "[kernel]" : "program";
    }
}

static const char *innermost_of(const struct model_sample *model)
{
    return model->frames[model->depth - 1 - (model->sample.state != STATE_RUNNING)];
}

/* A wait is the self of its innermost user frame, where one is shown. */
static const char *leaf_of(const struct model_sample *model)
{
    bool skips =
        model->sample.state != STATE_RUNNING && model->depth > 2 && *innermost_of(model) == 'k';
    return skips ? model->frames[model->depth - 3] : innermost_of(model);
}

static size_t position_of(const struct model_sample *model, const char *name, bool last)
{
    size_t found = SIZE_MAX;
    for (size_t i = 0; i < model->depth; i++)
        if (strcmp(model->frames[i], name) == 0 && (last || found == SIZE_MAX))
            found = i;
    return found;
}

static bool meets(const struct model_sample *model, const struct zoom *zoom)
{
    switch (zoom->kind) {
    case ZOOM_FUNCTION:
        return position_of(model, zoom->function->name, false) != SIZE_MAX;
    case ZOOM_PATH:
        for (size_t i = 0; i < zoom->path_length; i++)
            if (i >= model->depth ||
                strcmp(model->frames[zoom->bottom_up ? model->depth - 1 - i : i],
                       zoom->path[i]->name) != 0)
                return false;
        return true;
    case ZOOM_THREAD:
        return model->sample.thread == zoom->id;
    case ZOOM_PROCESS:
        return process_of(model->sample.thread) == zoom->id;
    case ZOOM_THREAD_NAME:
        return strcmp(model->sample.thread_name, zoom->name) == 0;
    case ZOOM_MODULE:
        return strcmp(module_of(leaf_of(model)), zoom->name) == 0;
    default:
        return model->sample.cpu == zoom->id;
    }
}

static bool matches(const struct query *query, const char *name)
{
    return !query->filter || strstr(name, query->filter) || strstr(module_of(name), query->filter);
}

/* Takes the hidden frames out of the sample, and tells whether it is shown. */
static bool is_shown(const struct query *query, struct window window, struct model_sample *model)
{
    const struct batch_sample *sample = &model->sample;
    uint64_t time = sample->time - MADE_UP_ORIGIN;
    bool waits = sample->state != STATE_RUNNING, in_kernel = *innermost_of(model) == 'k';
    if (sample->event != query->event || time < window.from || time >= window.to ||
        query->states == (waits ? STATES_RUNNING : STATES_WAITING) ||
        (query->hide_user && !in_kernel) || (query->hide_kernel && in_kernel && !waits))
        return false;
    size_t kept = 0;
    for (size_t i = 0; i < model->depth; i++)
        if ((waits && i + 1 == model->depth) ||
            !(*model->frames[i] == 'k' ? query->hide_kernel : query->hide_user))
            model->frames[kept++] = model->frames[i];
    model->depth = kept;
    for (size_t i = 0; i < query->zoom_count; i++)
        if (!meets(model, &query->zooms[i]))
            return false;
    bool matched = !query->filter || strstr(sample->thread_name, query->filter);
    for (size_t i = 0; i < model->depth; i++)
        matched |= matches(query, model->frames[i]);
    return matched;
}

struct shown {
    struct model_sample all[SAMPLES];
    size_t count;
    uint64_t weight;
};

static void select_samples(const struct query *query, struct window window, struct shown *shown)
{
    shown->count = shown->weight = 0;
    for (size_t i = 0; i < sample_count; i++) {
        shown->all[shown->count] = samples[i];
        if (is_shown(query, window, &shown->all[shown->count]))
            shown->weight += shown->all[shown->count++].sample.weight;
    }
}

/* --- Comparing --- */

static bool frame_is_of_row(const char *name, const struct row *row, unsigned keys)
{
    if (keys & KEY_SYMBOL)
        return strcmp(name, row->function->name) == 0;
    return !(keys & KEY_DSO) || strcmp(module_of(name), row->module) == 0;
}

static void check_row(const struct shown *shown, const struct row *row, unsigned keys,
                      bool of_baseline)
{
    uint64_t self = 0, total = 0, by_thread[THREADS + 1] = {0}, most = 0;
    for (const struct model_sample *model = shown->all; model < shown->all + shown->count;
         model++) {
        const struct batch_sample *sample = &model->sample;
        if (((keys & KEY_TID) && sample->thread != row->thread) ||
            ((keys & KEY_PID) && process_of(sample->thread) != row->process) ||
            ((keys & KEY_CPU) && sample->cpu != row->cpu) ||
            ((keys & KEY_COMM) && strcmp(sample->thread_name, row->thread_name) != 0))
            continue;
        bool holds = false;
        for (size_t i = 0; i < model->depth; i++)
            holds |= frame_is_of_row(model->frames[i], row, keys);
        total += holds ? sample->weight : 0;
        if (frame_is_of_row(leaf_of(model), row, keys)) {
            self += sample->weight;
            by_thread[sample->thread] += sample->weight;
            most = MAX(most, by_thread[sample->thread]);
        }
    }
    assert_int_equal((of_baseline ? row->baseline_self : row->self).weight, self);
    assert_int_equal((of_baseline ? row->baseline_total : row->total).weight, total);
    if (!of_baseline)
        assert_int_equal(by_thread[row->hottest_thread.serial], most);
}

static void check_table(const struct query *query, const struct shown *shown)
{
    static const unsigned frame_keys[] = {0, KEY_SYMBOL, KEY_DSO, KEY_DSO | KEY_SYMBOL};
    static const unsigned group_keys[] = {0, 0, KEY_TID, KEY_PID, KEY_COMM, KEY_CPU | KEY_COMM};
    static struct shown before;
    unsigned keys = PICK(frame_keys);
    keys |= PICK(group_keys);
    struct table table;
    query_table(history.profile, query, keys, &table);
    select_samples(query, query->baseline, &before);
    assert_int_equal(table.totals.shown.weight, shown->weight);
    uint64_t selves = 0;
    struct map identities = {0};
    vec_each (row, &table.rows) {
        check_row(shown, row, keys, false);
        check_row(&before, row, keys, true);
        selves += row->self.weight;
        map_put(&identities, row->identity, 1);
        assert_true(row == table.rows.items || row[-1].self.weight >= row->self.weight);
    }
    assert_int_equal(identities.count, table.rows.count);
    if (!query->filter)
        assert_int_equal(selves, shown->weight);
    map_free(&identities);
    table_free(&table);
}

/* Follows every sample through the tree, taking its weight off each node. Nothing may be left. */
static void check_tree(const struct query *query, const struct shown *shown, bool bottom_up)
{
    const char *start = NULL;
    for (size_t i = 0; i < query->zoom_count; i++)
        if (query->zooms[i].kind == ZOOM_FUNCTION)
            start = query->zooms[i].function->name;
    struct tree tree;
    query_tree(history.profile, query, bottom_up, &tree);
    struct tree_node *nodes = tree.nodes.items;
    for (const struct model_sample *model = shown->all; model < shown->all + shown->count;
         model++) {
        uint64_t weight = model->sample.weight;
        size_t i = start ? position_of(model, start, bottom_up) : bottom_up ? model->depth - 1 : 0;
        for (uint32_t at = 0;; i += bottom_up ? SIZE_MAX : 1) {
            nodes[at].total.weight -= weight;
            nodes[at].waiting_weight -= model->sample.state ? weight : 0;
            if (i >= model->depth) {
                nodes[at].self.weight -= weight;
                break;
            }
            at = nodes[at].first_child;
            while (at && strcmp(nodes[at].function->name, model->frames[i]) != 0)
                at = nodes[at].next_sibling;
            assert_int_not_equal(at, 0);
        }
    }
    vec_each (node, &tree.nodes)
        assert_int_equal(node->total.weight | node->self.weight | node->waiting_weight, 0);
    tree_free(&tree);
}

static void check_details(const struct query *query, const struct shown *shown)
{
    const char *name = PICK(names);
    struct function_details details;
    query_function(history.profile, query, made_up_function(&history, name), &details);
    uint64_t total = 0, called = 0, callers = 0, callees = 0;
    for (const struct model_sample *model = shown->all; model < shown->all + shown->count;
         model++) {
        size_t first = position_of(model, name, false);
        total += first != SIZE_MAX ? model->sample.weight : 0;
        called += first != SIZE_MAX && first ? model->sample.weight : 0;
    }
    vec_each (caller, &details.callers)
        callers += caller->amount.weight;
    vec_each (callee, &details.callees)
        callees += callee->amount.weight;
    assert_int_equal(details.total.weight, total);
    assert_int_equal(callers, called);
    assert_int_equal(details.self.weight + callees, total);
    function_details_free(&details);
}

static void sum_stack(void *sum, const struct selected_stack *stack)
{
    *(uint64_t *)sum += stack->amount.weight;
}

static void sum_batch(void *sum, const struct batch *batch)
{
    vec_each (sample, &batch->samples)
        *(uint64_t *)sum += sample->weight;
}

static void check_sums(const struct query *query, const struct shown *shown)
{
    uint64_t stacks = 0, batches = 0, threads = 0, columns = 0;
    query_stacks(history.profile, query, sum_stack, &stacks, NULL);
    query_batches(history.profile, query, sum_batch, &batches);
    struct thread_table table;
    query_threads(history.profile, query, &table);
    vec_each (row, &table.rows)
        threads += row->amount.weight;
    thread_table_free(&table);
    /* Columns that cut through buckets. */
    struct timeline_column timeline[8];
    query_timeline(history.profile, query, query->window.from,
                   (query->window.to - query->window.from) / COUNT_OF(timeline), timeline,
                   COUNT_OF(timeline));
    for (size_t i = 0; i < COUNT_OF(timeline); i++)
        columns += timeline[i].shown.weight;
    assert_int_equal(stacks, shown->weight);
    assert_int_equal(batches, shown->weight);
    assert_int_equal(threads, shown->weight);
    assert_int_equal(columns, shown->weight);
}

static struct window random_window(void)
{
    uint64_t ticks = RUN_MS * NS_PER_MS / BUCKET_NS, from = random_below(&seed, ticks);
    return (struct window){from * BUCKET_NS, (from + 1 + random_below(&seed, ticks)) * BUCKET_NS};
}

static struct zoom random_zoom(const struct function *path[3])
{
    struct zoom zoom = {
        .kind = (enum zoom_kind)random_below(&seed, ZOOM_CPU + 1),
        .path = path,
        .path_length = random_below(&seed, 3),
        .bottom_up = one_in(2),
        .id = 1 + one_in(2),
    };
    zoom.function = made_up_function(&history, PICK(names));
    zoom.name = zoom.kind == ZOOM_MODULE ? module_of(PICK(names)) : PICK(thread_names);
    for (size_t i = 0; i < zoom.path_length; i++)
        path[i] = made_up_function(&history, names[random_below(&seed, 3)]);
    return zoom;
}

static void check_random_query(void)
{
    static const char *const filters[] = {NULL, NULL, NULL, "ab", "lib", "crew", "k_", "w"};
    static struct shown shown;
    struct zoom zooms[2];
    const struct function *paths[2][3];
    struct query query = {.zooms = zooms, .has_baseline = true};
    query.zoom_count = random_below(&seed, COUNT_OF(zooms) + 1);
    for (size_t i = 0; i < query.zoom_count; i++)
        zooms[i] = random_zoom(paths[i]);
    query.event = one_in(8);
    query.window = random_window();
    query.baseline = random_window();
    query.filter = PICK(filters);
    query.states = (enum state_choice)random_below(&seed, STATES_WAITING + 1);
    query.hide_kernel = one_in(5);
    query.hide_user = !query.hide_kernel && one_in(6);
    /* The second time, answers kept from the first must make way for a new sample. */
    for (int time = 0; time < 2; time++) {
        add_random_sample();
        select_samples(&query, query.window, &shown);
        check_table(&query, &shown);
        check_tree(&query, &shown, one_in(2));
        check_details(&query, &shown);
        check_sums(&query, &shown);
    }
}

TEST(every_query_agrees_with_the_model)
{
    for (uint64_t run = 1; run <= SEEDS; run++) {
        seed = run;
        made_up_open(&history, UINT64_C(256) << 20, true);
        for (uint32_t thread = 1; thread <= THREADS; thread++)
            made_up_announce(&history, made_up_thread(thread, process_of(thread), "latest"));
        for (sample_count = 0; sample_count < SAMPLES - 2 * QUERIES;)
            add_random_sample();
        for (int i = 0; i < QUERIES; i++)
            check_random_query();
        made_up_close(&history);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_query_agrees_with_the_model)};
    return cmocka_run_group_tests_name("query model", tests, NULL, NULL);
}
