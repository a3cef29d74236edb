/* What the actions do that mean the same in every view. */
#ifndef UI_COMMANDS_H
#define UI_COMMANDS_H

#include "screen.h"

void command_tab(struct ui *ui, enum action action);
void command_page(struct ui *ui, enum action action);
void command_annotate(struct ui *ui, enum action action);
void command_back(struct ui *ui, enum action action);
void command_zoom(struct ui *ui, enum action action);
void command_filter(struct ui *ui, enum action action);
void command_select(struct ui *ui, enum action action);
void command_arrange(struct ui *ui, enum action action);
void command_time(struct ui *ui, enum action action);
void command_sampling(struct ui *ui, enum action action);
void command_save(struct ui *ui, enum action action);
void command_theme(struct ui *ui, enum action action);
void command_terminal(struct ui *ui, enum action action);

#endif
