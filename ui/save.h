/* Saving what is shown. A thread writes the file, since it may have to wait for names or a disk. */
#ifndef UI_SAVE_H
#define UI_SAVE_H

#include <stdbool.h>

struct ui;
struct saving;

/* Reports the save in hand if it has ended, and returns whether it had. */
bool saving_poll(struct ui *ui);
/* Once the screen is gone: waits for the save in hand, and reports it on stderr. */
void saving_finish(struct ui *ui);

#endif
