/* What the actions do that mean the same in every view. */
#ifndef UI_COMMANDS_H
#define UI_COMMANDS_H

#include "state/screen.h"

void action_run(struct ui *ui, enum action action);

#endif
