/* Drawing. All text reaches the terminal through a pen, which cleans it, fits it to its place and,
 * with --ascii, replaces each symbol by a plain character. */
#ifndef UI_TERMINAL_CANVAS_H
#define UI_TERMINAL_CANVAS_H

#include "../config/theme.h"

struct area {
    int x, y, width, height;
};

/* Writes from `x` up to, and not including, `end`. With a negative `y` it only moves. */
struct pen {
    int x, y, end;
    bool selected; /* draws every role as ROLE_SELECTED */
};

void canvas_set_look(const struct theme *theme, bool ascii);
/* Clears the picture and returns its whole area. */
struct area canvas_begin(void);
/* Without a call, the picture has no text cursor. */
void canvas_place_cursor(int x, int y);
void canvas_end(void);

/* These cut a part off the area and return it. */
struct area area_take_top(struct area *area, int height);
struct area area_take_bottom(struct area *area, int height);
struct area area_take_left(struct area *area, int width);
bool area_holds(struct area area, int x, int y);

/* A row outside the area gives a pen that has no room. */
struct pen pen_at(struct area area, int row);
/* Cuts the next `width` columns off the pen, as a pen of their own. */
struct pen pen_take(struct pen *pen, int width);

static inline int pen_room(const struct pen *pen)
{
    return pen->end - pen->x;
}

/* Text that is too long ends in an ellipsis. */
void pen_text(struct pen *pen, enum role role, const char *text);
void pen_printf(struct pen *pen, enum role role, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* Text that is too long starts with an ellipsis. */
void pen_tail(struct pen *pen, enum role role, const char *text);
/* Writes at the far end, which moves in. */
void pen_right(struct pen *pen, enum role role, const char *text);
void pen_repeat(struct pen *pen, enum role role, const char *symbol, int count);
/* Paints the rest, and leaves the pen where it is. */
void pen_paint(const struct pen *pen, enum role role, const char *symbol);
/* Gives the rest another role, and keeps its text. */
void pen_recolour(const struct pen *pen, enum role role);
/* One cell of a column, filled from below. */
void pen_level(struct pen *pen, enum role role, int eighths);
/* The same, with the rest of the cell in the colour of `above`. */
void pen_stacked_level(struct pen *pen, enum role role, int eighths, enum role above);
/* A full cell that differs from a full level even without colours. */
void pen_shade(struct pen *pen, enum role role);
/* A bar over `fraction` of the pen's room. */
void pen_bar(struct pen *pen, enum role role, double fraction);

int canvas_width(const char *text);
/* The bytes at the start of clean text that fit into `width` columns. */
size_t canvas_fit(const char *text, int width);
/* The same, ending after a word where it can; at least one character. */
size_t canvas_wrap(const char *text, int width);

#endif
