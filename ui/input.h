/* Hands keys and mouse events to the part that they are meant for. */
#ifndef UI_INPUT_H
#define UI_INPUT_H

#include "state/screen.h"
#include "terminal/terminal.h"

void ui_handle_input(struct ui *ui, struct input_event input);

#endif
