/* Keeps what is on screen supplied with answers from the desk. */
#ifndef UI_LOADING_H
#define UI_LOADING_H

#include "desk.h"

struct ui;

struct loading {
    struct desk *desk;
    struct request {
        uint64_t owner, version;
        const struct function *function;
    } requests[TRAY_COUNT];        /* the last in each tray */
    uint64_t costs_ns[TRAY_COUNT]; /* of the last answers */
};

/* Asks for whatever is stale, the details only if `detailed`, and takes the answers that come
 * before the deadline. True if there were any. */
bool loading_update(struct ui *ui, bool detailed, uint64_t deadline);
/* The view on top, once it shows what the user chose. Keys that are typed ahead wait here. */
struct view *loading_settled_view(struct ui *ui);
/* What a refresh lately took. */
uint64_t loading_cost(const struct loading *loading);

#endif
