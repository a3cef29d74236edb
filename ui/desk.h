/* The thread that answers questions. A query over 100,000 stacks takes a tenth of a second, for
 * which no key should wait. */
#ifndef UI_DESK_H
#define UI_DESK_H

#include "question.h"

#include <symtop/error.h>

/* Each holds one question, the latest. They are served in this order. */
enum tray {
    TRAY_PAGE,
    TRAY_TAB,
    TRAY_TIMELINE,
    TRAY_DETAILS,
    TRAY_COUNT,
};

struct desk;

int desk_new(struct profile *profile, struct desk **made, struct error *error);
/* Waits for the question in hand, and drops the others. */
void desk_free(struct desk *desk);

/* Takes the question, in place of one that has not been started. */
void desk_ask(struct desk *desk, enum tray tray, struct question *question);
/* Fills `answered` with what is ready, or NULL. The caller frees them. */
void desk_collect(struct desk *desk, struct question *answered[TRAY_COUNT]);
/* Readable while there is something to collect. */
int desk_fd(const struct desk *desk);
/* Waits until the trays up to `last` are answered. Gives up at the deadline. */
void desk_wait(struct desk *desk, enum tray last, uint64_t deadline);

#endif
