/* Saving what is shown. A thread writes the file, since it may have to wait for names or a disk. */
#ifndef UI_SAVE_H
#define UI_SAVE_H

#include "state/screen.h"

void command_save(struct ui *ui, enum action action);

/* Reports the save in hand if it has ended, and returns whether it had. */
bool save_poll(struct ui *ui);
/* Once the screen is gone: waits for the save in hand, and reports it on stderr. */
void save_finish(struct ui *ui);

#endif
