#include "stack_test.h"

#include "cache_key.h"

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

void stack_test_cache_free(struct stack_test_cache *kept)
{
    for (size_t i = 0; i < CACHED_STACK_TESTS; i++)
        free_test(&kept->all[i]);
}

void stack_test_end(struct stack_test_cache *kept, const struct stack_test *test)
{
    if (!test->progress)
        return;
    size_t last = 0;
    while (last + 1 < CACHED_STACK_TESTS && kept->all[last].progress)
        last++;
    free_test(&kept->all[last]);
    memmove(kept->all + 1, kept->all, last * sizeof *test);
    kept->all[0] = *test;
}

static struct stack_test start(struct stack_tester *tester, const struct zoom *zoom)
{
    const struct stack_trie *trie = tester->view->symbolizer->trie;
    uint64_t cache_key = cache_key_condition(tester->view->query, tester->view->symbolizer, zoom);
    for (size_t i = 0; i < CACHED_STACK_TESTS; i++) {
        struct stack_test *kept = &tester->cache->all[i];
        if (kept->progress && kept->cache_key == cache_key &&
            kept->node_room >= trie->nodes.count && kept->location_room >= trie->locations.count) {
            struct stack_test found = *kept;
            found.zoom = zoom;
            *kept = (struct stack_test){0};
            return found;
        }
    }
    struct stack_test test = {.zoom = zoom, .cache_key = cache_key};
    test.node_room = trie->nodes.count + trie->nodes.count / 4;
    test.location_room = trie->locations.count + trie->locations.count / 4;
    test.progress = mem_zalloc(test.node_room, sizeof *test.progress);
    test.matches = mem_zalloc(test.location_room, sizeof *test.matches);
    test.progress[MARK_ROOT] = UNDER_WAY;
    return test;
}

static bool location_matches(struct stack_tester *tester, const struct zoom *zoom,
                             uint32_t location)
{
    uint32_t ids[MAX_INLINE_DEPTH];
    for (size_t i = frame_view_functions(tester->view, location, ids); i--;) {
        const struct function *function = symbolizer_function(tester->view->symbolizer, ids[i]);
        if (zoom ? ids[i] == zoom->function->id
                 : name_filter_matches_function(tester->filter, function))
            return true;
    }
    return false;
}

static uint16_t follow_path(struct stack_tester *tester, const struct zoom *zoom, uint16_t progress,
                            uint32_t location)
{
    uint32_t ids[MAX_INLINE_DEPTH];
    size_t count = frame_view_functions(tester->view, location, ids);
    for (size_t i = 0; i < count; i++) {
        if (ids[zoom->bottom_up ? count - 1 - i : i] != zoom->path[progress - UNDER_WAY]->id)
            return FAILED;
        if ((size_t)(++progress - UNDER_WAY) == zoom->path_length || progress == UINT16_MAX)
            return PASSED;
    }
    return progress;
}

static uint16_t advance(struct stack_tester *tester, struct stack_test *test, uint16_t progress,
                        uint32_t location)
{
    if (test->zoom && test->zoom->kind == ZOOM_PATH)
        return follow_path(tester, test->zoom, progress, location);
    if (test->matches[location] == UNASKED)
        test->matches[location] = location_matches(tester, test->zoom, location) ? YES : NO;
    return test->matches[location] == YES ? PASSED : UNDER_WAY;
}

static uint16_t walk_from_leaf(struct stack_tester *tester, const struct zoom *zoom, uint32_t node)
{
    const struct stack_node *nodes = tester->view->symbolizer->trie->nodes.items;
    uint16_t progress = UNDER_WAY;
    for (; node && progress >= UNDER_WAY; node = nodes[node].parent)
        progress = follow_path(tester, zoom, progress, nodes[node].location);
    return progress;
}

static uint16_t walk_from_root(struct stack_tester *tester, struct stack_test *test, uint32_t node)
{
    const struct stack_node *nodes = tester->view->symbolizer->trie->nodes.items;
    tester->trail.count = 0;
    for (; test->progress[node] == UNVISITED; node = nodes[node].parent)
        vec_push(&tester->trail, node);
    uint16_t progress = test->progress[node];
    for (size_t i = tester->trail.count; i--;) {
        node = tester->trail.items[i];
        if (progress >= UNDER_WAY)
            progress = advance(tester, test, progress, nodes[node].location);
        test->progress[node] = progress;
    }
    return progress;
}

bool stack_test_passes(struct stack_tester *tester, struct stack_test *test, uint32_t stack)
{
    if (!test->progress)
        *test = start(tester, test->zoom);
    const struct zoom *zoom = test->zoom;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): both ways out of start() set it. */
    if (test->progress[stack] == UNVISITED)
        test->progress[stack] = zoom && zoom->kind == ZOOM_PATH && zoom->bottom_up
                                    ? walk_from_leaf(tester, zoom, stack)
                                    : walk_from_root(tester, test, stack);
    return test->progress[stack] == PASSED;
}
