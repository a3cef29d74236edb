/* Conditions on whole stacks. A test remembers its progress at each node, so stacks share the work
 * on their common callers. */
#ifndef PROFILE_STACK_TEST_H
#define PROFILE_STACK_TEST_H

#include "selection.h"

struct stack_test {
    const struct zoom *zoom; /* of a function or a path; NULL for the filter */
    uint16_t *progress;      /* by node */
    uint8_t *matches;        /* by location */
};

bool stack_test_passes(struct selection *selection, struct stack_test *test, uint32_t stack);
void stack_test_free(struct stack_test *test);

#endif
