/* The keys that move the window from one burst of activity to the next. */
#ifndef UI_SPIKES_H
#define UI_SPIKES_H

#include "state/screen.h"

void command_spike(struct ui *ui, enum action action);

#endif
