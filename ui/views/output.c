/* What the launched command wrote, as plain text. It follows the end unless scrolled back. */
#include "../widgets/text_page.h"
#include "views.h"

#include <symtop/text.h>

#include <string.h>

#define TAB_WIDTH 8
#define SHIFT_STEP 16
#define MAX_LINE 2000

struct output_page {
    struct text_page page;
    char *bytes;
    VEC(size_t) line_starts; /* and the end of the last */
    bool scrolled_back;
    int shift;
};

static void take(struct view *view)
{
    struct output_page *output = (struct output_page *)view;
    /* Old lines are dropped as new ones come, which would move the text under a reader. */
    if (output->scrolled_back)
        return;
    size_t size;
    free(output->bytes);
    output->bytes = engine_command_output(view->ui->engine, &size);
    output->line_starts.count = 0;
    for (size_t at = 0; at < size;) {
        size_t most = MIN(size - at, MAX_LINE);
        const char *end = memchr(output->bytes + at, '\n', most);
        vec_push(&output->line_starts, at);
        at += end ? (size_t)(end - output->bytes) + 1 - at : most;
    }
    vec_push(&output->line_starts, size);
}

/* The length of a colour or cursor sequence at `at`, or 0. */
static size_t sequence_length(const char *at, const char *end)
{
    if (end - at < 3 || at[0] != '\033' || at[1] != '[')
        return 0;
    const char *last = at + 2;
    while (last < end && *last >= ' ' && *last < '@')
        last++;
    return last < end && *last >= '@' && *last <= '~' ? (size_t)(last - at) + 1 : 0;
}

/* Of a line that was redrawn after a carriage return, only the last state is kept. */
static void flatten(const char *at, const char *end, char *text, size_t size)
{
    size_t length = 0;
    while (end > at && (end[-1] == '\n' || end[-1] == '\r'))
        end--;
    while (at < end && length + TAB_WIDTH < size) {
        size_t skipped = sequence_length(at, end), spaces = TAB_WIDTH - length % TAB_WIDTH;
        if (*at == '\r') {
            length = 0;
        } else if (*at == '\t') {
            memset(text + length, ' ', spaces);
            length += spaces;
        } else if (!skipped) {
            text[length++] = (char)(*at ? *at : '?');
        }
        at += MAX(skipped, 1);
    }
    text[length] = '\0';
}

static void write_output(struct text_page *page)
{
    const struct output_page *output = (const struct output_page *)page;
    const size_t *starts = output->line_starts.items;
    for (size_t i = 0; i + 1 < output->line_starts.count; i++) {
        struct pen pen = text_page_line(page);
        if (pen.y < 0)
            continue;
        char text[MAX_LINE + TAB_WIDTH];
        flatten(output->bytes + starts[i], output->bytes + starts[i + 1], text, sizeof text);
        text_clean(text);
        pen_text(&pen, ROLE_TEXT, text + canvas_fit(text, output->shift));
    }
}

static void draw(struct view *view, struct area area)
{
    struct output_page *output = (struct output_page *)view;
    if (!output->scrolled_back)
        output->page.top = SIZE_MAX;
    text_page_draw(&output->page, area, write_output);
    if (output->line_starts.count == 1)
        view_draw_notice(area, "The command has written nothing.", "");
}

static void act(struct view *view, enum action action)
{
    struct output_page *output = (struct output_page *)view;
    struct text_page *page = &output->page;
    if (action == ACTION_LEFT || action == ACTION_RIGHT)
        output->shift = MAX(output->shift + (action == ACTION_LEFT ? -SHIFT_STEP : SHIFT_STEP), 0);
    text_page_act(view, action);
    output->scrolled_back = page->top + (size_t)page->area.height < page->line_count;
    view->version = 0;
}

static void release(struct view *view)
{
    struct output_page *output = (struct output_page *)view;
    free(output->bytes);
    vec_free(&output->line_starts);
}

const struct view_type output_view = {
    .title = "Output",
    .size = sizeof(struct output_page),
    .take = take,
    .draw = draw,
    .act = act,
    .release = release,
    .hints = {ACTION_BACK, ACTION_PAGE_UP, ACTION_LAST},
    .hint_texts = {[ACTION_LAST] = "follow"},
};
