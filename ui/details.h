/* The pane below the table: the selected function's callers, callees and hot lines. */
#ifndef UI_DETAILS_H
#define UI_DETAILS_H

#include "view.h"

struct details {
    const struct function *function;
    uint64_t version;
    struct function_details answer;
};

/* False where it has them already. */
bool details_load(struct details *details, const struct view *view, const struct query *query,
                  const struct function *function);
/* Draws an empty pane until the function's details are loaded. */
void details_draw(const struct details *details, const struct view *view,
                  const struct function *function, struct area area);
void details_free(struct details *details);

#endif
