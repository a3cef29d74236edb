/* The subcommands. Each prints its own messages and returns the exit status. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "options.h"

/* `ui` is NULL unless the consumer is the screen. */
int run_live(const struct options *options, struct ui *ui);
int run_report(const struct options *options, struct ui *ui);
int run_daemon(const struct options *options);
int run_list(const struct options *options);

/* Prints the functions that grew too much, and returns whether there are any. */
bool gate_fails(const struct report *report);

/* --- text_view.c: an engine without the screen --- */

void print_messages(struct engine *engine);
/* `is_repeated` cuts the table to the terminal's height. */
int print_report(const struct report *report, bool is_repeated, struct error *error);
/* The same for the view's window. */
int print_table(struct engine *engine, const struct ui_options *view, bool is_repeated,
                struct error *error);
/* Until NOTIFY_QUIT, prints the messages and, given a view, the table at each refresh. */
int follow_as_text(struct engine *engine, const struct ui_options *view, struct error *error);

#endif
