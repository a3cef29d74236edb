/* Conditions on whole stacks. A test remembers its progress at each node, so stacks share the work
 * on their common callers, and so do the queries that follow with the same condition. */
#ifndef PROFILE_STACK_TEST_H
#define PROFILE_STACK_TEST_H

#include <symtop/query.h>

#define KEPT_STACK_TESTS 4

struct selection;

struct stack_test {
    const struct zoom *zoom; /* of a function or a path; NULL for the filter */
    uint64_t digest;
    uint16_t *progress; /* by node */
    uint8_t *matches;   /* by location */
    size_t node_room, location_room;
};

/* The latest first. */
struct kept_stack_tests {
    struct stack_test all[KEPT_STACK_TESTS];
};

/* A test starts zeroed, but for its zoom. */
bool stack_test_passes(struct selection *selection, struct stack_test *test, uint32_t stack);
void stack_test_end(struct kept_stack_tests *kept, const struct stack_test *test);
void kept_stack_tests_free(struct kept_stack_tests *kept);

#endif
