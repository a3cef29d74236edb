/* A view of running text, which scrolls and has no cursor. Its lines are written anew for each
 * picture, and only those in sight are drawn. */
#ifndef UI_WIDGETS_PAGE_H
#define UI_WIDGETS_PAGE_H

#include "../view.h"

struct page {
    struct view view;
    size_t top, line_count;
    struct area area;
};

void page_draw(struct page *page, struct area area, void (*write)(struct page *page));
void page_act(struct view *view, enum action action);

/* Starts the next line. */
struct pen page_line(struct page *page);
void page_heading(struct page *page, const char *title);
/* Writes the text from the pen's place, and wraps it onto further lines under that. */
void page_wrap(struct page *page, struct pen pen, enum role role, const char *untrusted);

#endif
