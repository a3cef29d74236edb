#include "strip.h"

#include <stdarg.h>
#include <string.h>

void strip_add(struct strip *strip, struct piece piece, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(piece.value, sizeof piece.value, format, arguments);
    va_end(arguments);
    piece.before = piece.before ? piece.before : "";
    piece.after = piece.after ? piece.after : "";
    if (strip->count < MAX_PIECES)
        strip->pieces[strip->count++] = piece;
}

static int space_before(const struct strip *strip, size_t i, int gap)
{
    return !i ? 0 : strip->pieces[i].attached ? 1 : gap;
}

static int strip_width(const struct strip *strip, int gap)
{
    int width = 0;
    for (size_t i = 0; i < strip->count; i++) {
        const struct piece *piece = &strip->pieces[i];
        width += space_before(strip, i, gap) + canvas_width(piece->before) +
                 canvas_width(piece->value) + canvas_width(piece->after);
    }
    return width;
}

static void drop_least(struct strip *strip)
{
    struct piece *least = strip->pieces, *end = strip->pieces + strip->count--;
    for (struct piece *piece = least; piece < end; piece++)
        if (piece->priority <= least->priority)
            least = piece;
    memmove(least, least + 1, (size_t)(end - least - 1) * sizeof *least);
}

void strip_draw(struct strip *strip, struct ui *ui, struct pen *pen, int gap)
{
    if (strip_width(strip, gap) > pen_room(pen))
        gap = MIN(gap, 2);
    while (strip->count > 1 && strip_width(strip, gap) > pen_room(pen))
        drop_least(strip);
    for (size_t i = 0; i < strip->count; i++) {
        const struct piece *piece = &strip->pieces[i];
        pen_take(pen, space_before(strip, i, gap));
        int start = pen->x;
        pen_text(pen, ROLE_FAINT, piece->before);
        pen_text(pen, piece->role, piece->value);
        pen_text(pen, ROLE_FAINT, piece->after);
        if (piece->action)
            ui_add_button(ui, pen, start, piece->action);
    }
}
