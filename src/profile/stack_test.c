#include "stack_test.h"

#include "digest.h"
#include "selection.h"

#include <string.h>

/* Progress at a node. Above UNDER_WAY it tells how much of a path has matched. */
enum {
    UNVISITED,
    FAILED,
    PASSED,
    UNDER_WAY,
};

static void free_test(struct stack_test *test)
{
    free(test->progress);
    free(test->matches);
    *test = (struct stack_test){0};
}

void kept_stack_tests_free(struct kept_stack_tests *kept)
{
    for (size_t i = 0; i < KEPT_STACK_TESTS; i++)
        free_test(&kept->all[i]);
}

void stack_test_end(struct kept_stack_tests *kept, const struct stack_test *test)
{
    if (!test->progress)
        return;
    size_t last = 0;
    while (last + 1 < KEPT_STACK_TESTS && kept->all[last].progress)
        last++;
    free_test(&kept->all[last]);
    memmove(kept->all + 1, kept->all, last * sizeof *test);
    kept->all[0] = *test;
}

static struct stack_test start(struct selection *selection, const struct zoom *zoom)
{
    const struct stack_trie *trie = &selection->profile->trie;
    uint64_t digest = digest_condition(selection->query, selection->naming, zoom);
    for (size_t i = 0; i < KEPT_STACK_TESTS; i++) {
        struct stack_test *kept = &selection->profile->kept_tests.all[i];
        if (kept->progress && kept->digest == digest && kept->node_room >= trie->nodes.count &&
            kept->location_room >= trie->locations.count) {
            struct stack_test found = *kept;
            found.zoom = zoom;
            *kept = (struct stack_test){0};
            return found;
        }
    }
    struct stack_test test = {.zoom = zoom, .digest = digest};
    test.node_room = trie->nodes.count + trie->nodes.count / 4;
    test.location_room = trie->locations.count + trie->locations.count / 4;
    test.progress = mem_zalloc(test.node_room, sizeof *test.progress);
    test.matches = mem_zalloc(test.location_room, sizeof *test.matches);
    test.progress[MARK_ROOT] = UNDER_WAY;
    return test;
}

static bool location_matches(struct selection *selection, const struct zoom *zoom,
                             uint32_t location)
{
    uint32_t ids[MAX_INLINE_DEPTH];
    for (size_t i = selection_functions(selection, location, ids); i--;) {
        const struct function *function = naming_function(selection->naming, ids[i]);
        if (zoom ? function == zoom->function
                 : name_filter_matches_function(selection->filter, function))
            return true;
    }
    return false;
}

static uint16_t follow_path(struct selection *selection, const struct zoom *zoom, uint16_t progress,
                            uint32_t location)
{
    uint32_t ids[MAX_INLINE_DEPTH];
    size_t count = selection_functions(selection, location, ids);
    for (size_t i = 0; i < count; i++) {
        if (ids[zoom->bottom_up ? count - 1 - i : i] != zoom->path[progress - UNDER_WAY]->id)
            return FAILED;
        if ((size_t)(++progress - UNDER_WAY) == zoom->path_length || progress == UINT16_MAX)
            return PASSED;
    }
    return progress;
}

static uint16_t advance(struct selection *selection, struct stack_test *test, uint16_t progress,
                        uint32_t location)
{
    if (test->zoom && test->zoom->kind == ZOOM_PATH)
        return follow_path(selection, test->zoom, progress, location);
    if (test->matches[location] == UNASKED)
        test->matches[location] = location_matches(selection, test->zoom, location) ? YES : NO;
    return test->matches[location] == YES ? PASSED : UNDER_WAY;
}

static uint16_t walk_from_leaf(struct selection *selection, const struct zoom *zoom, uint32_t node)
{
    uint16_t progress = UNDER_WAY;
    for (; node && progress >= UNDER_WAY; node = selection->nodes[node].parent)
        progress = follow_path(selection, zoom, progress, selection->nodes[node].location);
    return progress;
}

static uint16_t walk_from_root(struct selection *selection, struct stack_test *test, uint32_t node)
{
    selection->trail.count = 0;
    for (; test->progress[node] == UNVISITED; node = selection->nodes[node].parent)
        vec_push(&selection->trail, node);
    uint16_t progress = test->progress[node];
    for (size_t i = selection->trail.count; i--;) {
        node = selection->trail.items[i];
        if (progress >= UNDER_WAY)
            progress = advance(selection, test, progress, selection->nodes[node].location);
        test->progress[node] = progress;
    }
    return progress;
}

bool stack_test_passes(struct selection *selection, struct stack_test *test, uint32_t stack)
{
    if (!test->progress)
        *test = start(selection, test->zoom);
    const struct zoom *zoom = test->zoom;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): both ways out of start() set it. */
    if (test->progress[stack] == UNVISITED)
        test->progress[stack] = zoom && zoom->kind == ZOOM_PATH && zoom->bottom_up
                                    ? walk_from_leaf(selection, zoom, stack)
                                    : walk_from_root(selection, test, stack);
    return test->progress[stack] == PASSED;
}
