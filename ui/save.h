/* Saving what is shown. A thread writes the file, since it may have to wait for names or a disk. */
#ifndef UI_SAVE_H
#define UI_SAVE_H

#include "state/screen.h"

void command_save(struct ui *ui, enum action action);

/* Reports the oldest save if it has ended, and returns whether it had. */
bool save_poll(struct ui *ui);
/* Once the screen is gone: waits for every save, however long. Each is a pending output, so a
 * signal that ends symtop meanwhile names it. Fails if one of them does. */
int save_finish(struct ui *ui, struct error *error);

#endif
