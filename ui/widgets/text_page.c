#include "text_page.h"

#include "list.h"

#include <symtop/text.h>

#define MARGIN 1

static size_t last_top(const struct text_page *page)
{
    return page->line_count - MIN(page->line_count, (size_t)page->area.height);
}

static void draw_scrollbar(const struct text_page *page, struct area bar)
{
    size_t height = (size_t)bar.height, size = MAX(height * height / page->line_count, 1);
    size_t start = page->top * (height - size) / last_top(page);
    for (size_t row = 0; row < height; row++) {
        struct pen pen = pen_at(bar, (int)row);
        bool thumb = row >= start && row < start + size;
        pen_text(&pen, thumb ? ROLE_FAINT : ROLE_BORDER, thumb ? "█" : "│");
    }
}

void text_page_draw(struct text_page *page, struct area area, void (*write)(struct text_page *page))
{
    struct area text = area_take_left(&area, area.width - 1);
    /* A first pass, with nothing in sight, counts the lines. */
    for (int pass = 0; pass < 2; pass++) {
        page->area = (struct area){text.x, text.y, text.width, pass ? text.height : 0};
        if (pass)
            page->top = MIN(page->top, last_top(page));
        page->line_count = 0;
        write(page);
    }
    if (last_top(page))
        draw_scrollbar(page, area);
}

void text_page_act(struct view *view, enum action action)
{
    struct text_page *page = (struct text_page *)view;
    page->top = position_after(action, page->top, last_top(page), page->area.height);
}

struct pen text_page_line(struct text_page *page)
{
    size_t line = page->line_count++;
    bool in_sight = line >= page->top && line - page->top < (size_t)page->area.height;
    /* Out of sight the pen still moves, so that text wraps the same. */
    return (struct pen){page->area.x + MARGIN,
                        in_sight ? page->area.y + (int)(line - page->top) : -1,
                        page->area.x + page->area.width, false};
}

void text_page_heading(struct text_page *page, const char *title)
{
    if (page->line_count)
        text_page_line(page);
    struct pen pen = text_page_line(page);
    pen_printf(&pen, ROLE_ZOOM, "%s ", title);
    pen.end--;
    pen_paint(&pen, ROLE_BORDER, "─");
}

void text_page_wrap(struct text_page *page, struct pen pen, enum role role, const char *untrusted)
{
    char *text = text_cleaned(untrusted);
    for (const char *rest = text; *rest;) {
        struct pen line = pen;
        size_t length = canvas_wrap(rest, pen_room(&pen) - 1);
        pen_printf(&line, role, "%.*s", (int)length, rest);
        rest += length;
        if (*rest)
            pen.y = text_page_line(page).y;
    }
    free(text);
}
