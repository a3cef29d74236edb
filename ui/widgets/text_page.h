/* A view of running text, which scrolls and has no cursor. Its lines are written anew for each
 * picture, and only those in sight are drawn. */
#ifndef UI_WIDGETS_TEXT_PAGE_H
#define UI_WIDGETS_TEXT_PAGE_H

#include "../state/view.h"

struct text_page {
    struct view view;
    size_t top, line_count;
    struct area area;
};

void text_page_draw(struct text_page *page, struct area area,
                    void (*write)(struct text_page *page));
void text_page_act(struct view *view, enum action action);

/* Starts the next line. */
struct pen text_page_line(struct text_page *page);
void text_page_heading(struct text_page *page, const char *title);
/* Writes the text from the pen's place, and wraps it onto further lines under that. */
void text_page_wrap(struct text_page *page, struct pen pen, enum role role, const char *untrusted);

#endif
