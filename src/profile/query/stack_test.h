/* Conditions on whole stacks. A test records its progress at each node, so stacks share the work
 * on their common callers, and so do the queries that follow with the same condition. */
#ifndef PROFILE_QUERY_STACK_TEST_H
#define PROFILE_QUERY_STACK_TEST_H

#include "frame_view.h"
#include "name_filter.h"

#define CACHED_STACK_TESTS 4

struct stack_test {
    const struct zoom *zoom; /* of a function or a path; NULL for the filter */
    uint64_t cache_key;
    uint16_t *progress; /* by node */
    uint8_t *matches;   /* by location */
    size_t node_room, location_room;
};

/* The latest first. */
struct stack_test_cache {
    struct stack_test all[CACHED_STACK_TESTS];
};

/* What the tests of one query share. */
struct stack_tester {
    const struct frame_view *view;
    struct name_filter *filter;
    struct stack_test_cache *cache;
    VEC(uint32_t) trail; /* for whoever climbs a stack to come down again */
};

/* A test starts zeroed, but for its zoom. The trie must not grow until it ends. */
bool stack_test_passes(struct stack_tester *tester, struct stack_test *test, uint32_t stack);
void stack_test_end(struct stack_test_cache *kept, const struct stack_test *test);
void stack_test_cache_free(struct stack_test_cache *kept);

#endif
