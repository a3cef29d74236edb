/* The prompt that moves the window to a typed time. */
#ifndef UI_GO_TO_TIME_H
#define UI_GO_TO_TIME_H

#include "state/screen.h"

void command_go_to_time(struct ui *ui, enum action action);

#endif
