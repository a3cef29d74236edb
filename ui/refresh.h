/* Keeps what is on screen supplied with results from the query worker. */
#ifndef UI_REFRESH_H
#define UI_REFRESH_H

#include "state/view.h"

int refresh_new(struct profile *profile, struct refresh **made, struct error *error);
void refresh_free(struct refresh *refresh);
/* Readable while there are results to take. */
int refresh_fd(const struct refresh *refresh);

/* Asks for whatever is stale, the details only if `detailed`, and takes the answers that come
 * before the deadline. True if there were any. */
bool refresh_update(struct ui *ui, bool detailed, uint64_t deadline);
/* The view on top, once it shows what the user chose. Keys that are typed ahead wait here. */
struct view *refresh_settled_view(struct ui *ui);
/* What a refresh lately took. */
uint64_t refresh_cost(const struct refresh *refresh);

#endif
