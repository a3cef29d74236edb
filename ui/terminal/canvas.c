#include "canvas.h"

#include "../config/colour.h"

#include <symtop/text.h>

#include <curses.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <wchar.h>

#define MAX_TEXT 2048

/* There is one screen, as in curses itself. */
static struct {
    struct ink {
        int foreground, background, pair;
        attr_t attributes;
    } inks[ROLE_COUNT];
    bool ascii, has_cursor;
    int cursor_x, cursor_y;
} canvas;

struct glyphs {
    wchar_t characters[MAX_TEXT];
    int count, width;
};

static enum depth terminal_depth(void)
{
    const char *refusal = getenv("NO_COLOR");
    if ((refusal && *refusal) || !has_colors() || COLORS < 8)
        return DEPTH_NONE;
    return COLORS >= 256 ? DEPTH_256 : DEPTH_16;
}

static int terminal_colour(int colour)
{
    /* Direct-colour terminals take red, green and blue for anything past the first eight. */
    if (COLORS > 256 && colour >= 8)
        return colour_rgb(colour);
    return COLORS < 16 && colour >= 8 ? colour - 8 : colour;
}

static int pair_of(int foreground, int background)
{
    return foreground < 0 && background < 0 ? 0 : MAX(alloc_pair(foreground, background), 0);
}

static struct ink mix_ink(struct style style)
{
    static const attr_t attributes[] = {A_BOLD, A_DIM, A_ITALIC, A_UNDERLINE, A_REVERSE};
    struct ink ink = {terminal_colour(style.foreground), terminal_colour(style.background), 0, 0};
    for (size_t i = 0; i < COUNT_OF(attributes); i++)
        if (style.emphasis & 1U << i)
            ink.attributes |= attributes[i];
    if (ink.foreground < style.foreground)
        ink.attributes |= A_BOLD; /* how eight-colour terminals brighten */
    ink.pair = pair_of(ink.foreground, ink.background);
    return ink;
}

void canvas_set_look(const struct theme *theme, bool ascii)
{
    enum depth depth = terminal_depth();
    canvas.ascii = ascii;
    for (enum role role = 0; role < ROLE_COUNT; role++)
        canvas.inks[role] = mix_ink(theme_style(theme, role, depth));
    cchar_t blank;
    setcchar(&blank, L" ", 0, (short)canvas.inks[ROLE_TEXT].pair, NULL);
    bkgrndset(&blank);
    clearok(curscr, true);
}

struct area canvas_begin(void)
{
    erase();
    canvas.has_cursor = false;
    return (struct area){0, 0, COLS, LINES};
}

void canvas_place_cursor(int x, int y)
{
    canvas.has_cursor = true;
    canvas.cursor_x = x;
    canvas.cursor_y = y;
}

void canvas_end(void)
{
    if (canvas.has_cursor)
        move(canvas.cursor_y, canvas.cursor_x);
    else
        move(LINES - 1, 0);
    curs_set(canvas.has_cursor);
    refresh();
}

struct area area_take_top(struct area *area, int height)
{
    struct area part = {area->x, area->y, area->width, MIN(height, area->height)};
    area->y += part.height;
    area->height -= part.height;
    return part;
}

struct area area_take_bottom(struct area *area, int height)
{
    height = MIN(height, area->height);
    area->height -= height;
    return (struct area){area->x, area->y + area->height, area->width, height};
}

struct area area_take_left(struct area *area, int width)
{
    struct area part = {area->x, area->y, MIN(width, area->width), area->height};
    area->x += part.width;
    area->width -= part.width;
    return part;
}

bool area_holds(struct area area, int x, int y)
{
    return x >= area.x && x < area.x + area.width && y >= area.y && y < area.y + area.height;
}

struct pen pen_at(struct area area, int row)
{
    bool inside = row >= 0 && row < area.height;
    return (struct pen){area.x, area.y + row, area.x + (inside ? area.width : 0), false};
}

struct pen pen_take(struct pen *pen, int width)
{
    struct pen part = *pen;
    part.end = pen->x = MIN(pen->x + MAX(width, 0), pen->end);
    return part;
}

static wchar_t plain_character(wchar_t c)
{
    static const wchar_t symbols[] = L"…·›‹–×─━═│├└┬▸▾▲▼▁▂▃▄▅▆▇█▏╸▒↓→";
    static const char plain[] = "~.><-x-=~||`+>v^v_..::||#|-%v>";
    const wchar_t *symbol = wcschr(symbols, c);
    return symbol ? plain[symbol - symbols] : '?';
}

/* Terminals disagree about the width of joiners and variation selectors. */
static bool is_unsteady(wchar_t c)
{
    return (c >= 0x200b && c <= 0x200f) || (c >= 0xfe00 && c <= 0xfe0f);
}

/* Decodes one character of clean text; 0 for one that is left out. Returns its bytes. */
static size_t decode(const char *text, wchar_t *c)
{
    *c = (unsigned char)*text;
    if (*c < 0x80)
        return 1;
    size_t length = mbrtowc(c, text, strnlen(text, 4), &(mbstate_t){0});
    if (length > 4 || wcwidth(*c) < 0)
        *c = '?';
    else if (is_unsteady(*c) || (canvas.ascii && wcwidth(*c) == 0))
        *c = 0;
    else if (canvas.ascii)
        *c = plain_character(*c);
    return length > 4 ? 1 : length;
}

static int width_of(wchar_t c)
{
    return c < 0x80 ? c != 0 : wcwidth(c);
}

static void to_glyphs(const char *untrusted, struct glyphs *glyphs)
{
    char text[MAX_TEXT];
    text_copy(text, sizeof text, untrusted);
    glyphs->count = glyphs->width = 0;
    for (const char *at = text_clean(text); *at;) {
        wchar_t c;
        at += decode(at, &c);
        /* A combining mark at the start would change the neighbour's cell. */
        if (c && (glyphs->count || width_of(c))) {
            glyphs->characters[glyphs->count++] = c;
            glyphs->width += width_of(c);
        }
    }
}

int canvas_width(const char *text)
{
    struct glyphs glyphs;
    to_glyphs(text, &glyphs);
    return glyphs.width;
}

size_t canvas_fit(const char *text, int width)
{
    size_t length = 0;
    while (text[length]) {
        wchar_t c;
        size_t bytes = decode(text + length, &c);
        width -= width_of(c);
        if (width < 0)
            break;
        length += bytes;
    }
    return length;
}

size_t canvas_wrap(const char *text, int width)
{
    size_t length = canvas_fit(text, MAX(width, 2));
    const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;
    return space ? (size_t)(space - text) + 1 : length;
}

static void use_role(const struct pen *pen, enum role role)
{
    const struct ink *ink = &canvas.inks[pen->selected ? ROLE_SELECTED : role];
    attr_set(ink->attributes, (short)ink->pair, NULL);
}

static void put(struct pen *pen, const wchar_t *characters, int count)
{
    if (count && pen->y >= 0)
        mvaddnwstr(pen->y, pen->x, characters, count);
    for (int i = 0; i < count; i++)
        pen->x += width_of(characters[i]);
}

static void put_symbol(struct pen *pen, wchar_t symbol)
{
    if (canvas.ascii && symbol >= 0x80)
        symbol = plain_character(symbol);
    if (pen_room(pen) > 0)
        put(pen, &symbol, 1);
}

void pen_text(struct pen *pen, enum role role, const char *text)
{
    if (pen_room(pen) <= 0)
        return;
    struct glyphs glyphs;
    to_glyphs(text, &glyphs);
    bool cut = glyphs.width > pen_room(pen);
    while (cut && glyphs.count && glyphs.width >= pen_room(pen))
        glyphs.width -= width_of(glyphs.characters[--glyphs.count]);
    use_role(pen, role);
    put(pen, glyphs.characters, glyphs.count);
    if (cut) {
        put_symbol(pen, L'…');
        pen->x = pen->end;
    }
}

void pen_printf(struct pen *pen, enum role role, const char *format, ...)
{
    char text[MAX_TEXT];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    pen_text(pen, role, text);
}

void pen_tail(struct pen *pen, enum role role, const char *text)
{
    struct glyphs glyphs;
    to_glyphs(text, &glyphs);
    use_role(pen, role);
    if (glyphs.width > pen_room(pen))
        put_symbol(pen, L'…');
    int first = 0;
    while (first < glyphs.count &&
           (glyphs.width > pen_room(pen) || !width_of(glyphs.characters[first])))
        glyphs.width -= width_of(glyphs.characters[first++]);
    put(pen, glyphs.characters + first, glyphs.count - first);
}

void pen_right(struct pen *pen, enum role role, const char *text)
{
    struct pen part = *pen;
    int start = pen->end - canvas_width(text);
    pen->end = part.x = MAX(start, pen->x);
    pen_text(&part, role, text);
}

void pen_repeat(struct pen *pen, enum role role, const char *symbol, int count)
{
    wchar_t c;
    decode(symbol, &c);
    use_role(pen, role);
    for (count = MIN(count, pen_room(pen)); count > 0; count--)
        put(pen, &c, 1);
}

void pen_paint(const struct pen *pen, enum role role, const char *symbol)
{
    struct pen copy = *pen;
    pen_repeat(&copy, role, symbol, pen_room(pen));
}

void pen_recolour(const struct pen *pen, enum role role)
{
    const struct ink *ink = &canvas.inks[role];
    if (pen_room(pen) > 0)
        mvchgat(pen->y, pen->x, pen_room(pen), ink->attributes, (short)ink->pair, NULL);
}

static wchar_t level_symbol(int eighths)
{
    return L" ▁▂▃▄▅▆▇█"[MIN(MAX(eighths, 0), 8)];
}

void pen_level(struct pen *pen, enum role role, int eighths)
{
    use_role(pen, role);
    put_symbol(pen, level_symbol(eighths));
}

void pen_stacked_level(struct pen *pen, enum role role, int eighths, enum role above)
{
    int upper = canvas.inks[above].foreground;
    const struct ink *ink = &canvas.inks[role];
    use_role(pen, role);
    if (upper >= 0 && !canvas.ascii)
        attr_set(ink->attributes, (short)pair_of(ink->foreground, upper), NULL);
    put_symbol(pen, level_symbol(eighths));
}

void pen_shade(struct pen *pen, enum role role)
{
    use_role(pen, role);
    put_symbol(pen, canvas.inks[role].foreground >= 0 && !canvas.ascii ? L'█' : L'▒');
}

void pen_bar(struct pen *pen, enum role role, double fraction)
{
    long halves = lround(MIN(fraction, 1) * pen_room(pen) * 2);
    use_role(pen, role);
    for (; halves > 0; halves -= 2)
        put_symbol(pen, halves > 1 ? L'━' : L'╸');
}
