/* A line of pieces, of which the least important give way when it is short of room. */
#ifndef UI_WIDGETS_STRIP_H
#define UI_WIDGETS_STRIP_H

#include "../state/screen.h"
#include "../terminal/canvas.h"

#define MAX_PIECES 24

/* Drawn as `before`, `value`, `after`, with only the value in its role. */
struct piece {
    int priority; /* the lowest goes first */
    const char *before;
    enum role role;
    const char *after;
    enum action action; /* for a click */
    bool attached;      /* one space before it, not a gap */
    char value[160];
};

struct strip {
    struct piece pieces[MAX_PIECES];
    size_t count;
};

/* Formats the piece's value. */
void strip_add(struct strip *strip, struct piece piece, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void strip_draw(struct strip *strip, struct ui *ui, struct pen *pen, int gap);

#endif
