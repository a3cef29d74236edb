/* The terminal: taking it, giving it back on every way out, and waiting for it.
 *
 * curses blocks when a terminal stops reading, and then no signal could end the run. So it writes
 * to a file in memory, which is passed on as fast as the terminal takes it. */
#ifndef UI_TERMINAL_TERMINAL_H
#define UI_TERMINAL_TERMINAL_H

#include <symtop/error.h>

#include <stdbool.h>
#include <stdint.h>

enum terminal_event {
    TERMINAL_INPUT = 1 << 0,
    TERMINAL_CHANGED = 1 << 1, /* resized or regained: draw again */
    TERMINAL_CLOSED = 1 << 2,
    TERMINAL_NOTIFIED = 1 << 3,
};

enum pointer_kind {
    POINTER_NONE,
    POINTER_PRESS,
    POINTER_RELEASE,
    POINTER_WHEEL_UP,
    POINTER_WHEEL_DOWN,
};

struct pointer {
    enum pointer_kind kind;
    int x, y;
};

/* A byte or a KEY_ code of curses; 0 for the mouse. */
struct input_event {
    int key;
    struct pointer pointer;
};

/* Sets the locale and checks $TERM, without touching the terminal. */
int terminal_check(bool *has_unicode, struct error *error);
int terminal_open(bool mouse, struct error *error);
void terminal_close(void);

/* Sends what was drawn, as far as the terminal takes it. False while some is left. */
bool terminal_flush(void);
/* Returns terminal_events; 0 at the deadline. It also wakes for `answers_fd`. Either may be -1. */
unsigned terminal_wait(int notification_fd, int answers_fd, uint64_t deadline);
/* False where no input is waiting. */
bool terminal_read(struct input_event *input);

void terminal_repaint(void);
/* Stops the job, as Ctrl-Z does. */
void terminal_suspend(void);

#endif
