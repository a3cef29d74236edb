/* Samples that come as nodes of a tree count as they do with their frames. */
#include "../support/made_up_history.h"
#include "../support/unit.h"

#include <stdio.h>

#define FUNCTIONS 40
#define NODES 60000
#define ROUNDS 8
#define SAMPLES_A_ROUND 4000

static struct made_up_history history;
static struct frame functions[FUNCTIONS];
static struct frame_node nodes[NODES];
static uint64_t draws;

static uint32_t draw(size_t limit)
{
    return (uint32_t)(hash_mix(hash_mix(++draws)) % limit);
}

static struct frame frame_of(void *context, uint32_t frame)
{
    (void)context;
    return functions[frame];
}

/* It begins with one line of callers that is too deep. */
static void make_tree(void)
{
    for (uint32_t i = 0; i < FUNCTIONS; i++) {
        char name[16];
        snprintf(name, sizeof name, "%s%u", i % 5 ? "f" : "k_", i);
        functions[i] = made_up_frame(&history, name);
    }
    uint32_t line = MAX_TREE_DEPTH + 100;
    for (uint32_t i = 1; i < NODES; i++) {
        uint32_t parent = i <= line ? i - 1 : draw(i - line);
        nodes[i] =
            (struct frame_node){i > line && parent ? parent + line : parent, draw(FUNCTIONS)};
    }
}

static void add_round(const struct stack_tree *tree, struct profile *by_frames)
{
    static struct frame frames[MAX_TREE_DEPTH];
    struct batch of_nodes = {0}, of_frames = {0};
    for (size_t i = 0; i < SAMPLES_A_ROUND; i++) {
        struct batch_sample sample = made_up_sample(i);
        uint32_t node = i ? draw(tree->node_count - MAX_TREE_DEPTH) + MAX_TREE_DEPTH : 0;
        sample.first_frame = node;
        sample.cut = draw(10) ? STACK_WHOLE : CUT_COPY_FULL;
        sample.state = (uint8_t)draw(THREAD_STATE_COUNT);
        sample.reason = sample.state == STATE_BLOCKED ? WAIT_LOCK : WAIT_UNSTATED;
        vec_push(&of_nodes.samples, sample);
        stack_tree_frames(tree, node, &sample, frames);
        batch_add_sample(&of_frames, &sample, frames, sample.depth);
    }
    profile_add_tree(history.profile, &of_nodes, tree);
    profile_add(by_frames, &of_frames);
    batch_free(&of_nodes);
    batch_free(&of_frames);
}

static void compare_tables(struct profile *by_frames, bool keeps_callers)
{
    const struct query query = {.window = WINDOW_ALL};
    struct table got, wanted;
    query_table(history.profile, &query, KEY_SYMBOL, &got);
    query_table(by_frames, &query, KEY_SYMBOL, &wanted);
    assert_int_equal(got.totals.all.samples, ROUNDS * SAMPLES_A_ROUND);
    assert_int_equal(got.totals.evicted.samples == 0, keeps_callers);
    assert_int_equal(got.totals.kernel.samples, wanted.totals.kernel.samples);
    assert_int_equal(got.totals.truncated.samples, wanted.totals.truncated.samples);
    vec_each (row, &wanted.rows) {
        const struct row *same = made_up_row(&got, row->function->name);
        assert_int_equal(same->self.weight, row->self.weight);
        if (keeps_callers)
            assert_int_equal(same->total.weight, row->total.weight);
    }
    table_free(&got);
    table_free(&wanted);
}

static void compare(uint64_t max_memory, bool keeps_callers)
{
    made_up_open(&history, max_memory, true);
    make_tree();
    struct profile *by_frames = profile_new(history.store, UINT64_C(1) << 30);
    profile_begin(by_frames, MADE_UP_ORIGIN, profile_event(history.profile, 0), 1);
    struct taken_nodes taken = {0};
    for (size_t round = 1; round <= ROUNDS; round++)
        add_round(&(struct stack_tree){nodes, NODES / 2 + NODES / 2 * round / ROUNDS, frame_of,
                                       NULL, &taken},
                  by_frames);
    compare_tables(by_frames, keeps_callers);
    vec_free(&taken.all);
    profile_free(by_frames);
    made_up_close(&history);
}

TEST(a_growing_tree_gives_the_same_table)
{
    compare(UINT64_C(1) << 30, true);
}

TEST(self_shares_hold_where_compaction_renumbers_the_stacks)
{
    compare(UINT64_C(4) << 20, false);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_growing_tree_gives_the_same_table),
        cmocka_unit_test(self_shares_hold_where_compaction_renumbers_the_stacks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
