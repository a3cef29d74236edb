#include "details.h"

#include <string.h>

/* Below this width, callers and callees share a column. */
#define THREE_COLUMNS_WIDTH 110

static void draw_title(struct area *area, const char *title)
{
    struct pen pen = pen_at(area_take_top(area, 1), 0);
    pen_paint(&pen, ROLE_BORDER, "─");
    pen_take(&pen, 1);
    pen_printf(&pen, ROLE_TITLE, " %s ", title);
}

static void draw_divider(struct area *area)
{
    struct area divider = area_take_left(area, 1);
    for (int row = 0; row < divider.height; row++) {
        struct pen pen = pen_at(divider, row);
        pen_text(&pen, ROLE_BORDER, row ? "│" : "┬");
    }
}

static void draw_share(struct pen *pen, struct amount part, struct amount whole)
{
    double percent = amount_percent(part, whole);
    if (percent < 0.5)
        pen_text(pen, ROLE_FAINT, "  <1% ");
    else
        pen_printf(pen,
                   percent >= 50   ? ROLE_HOT
                   : percent >= 10 ? ROLE_WARM
                                   : ROLE_TEXT,
                   "%4.0f%% ", percent);
}

static void draw_remark(struct area area, const char *remark)
{
    struct pen pen = pen_at(area, 0);
    pen_printf(&pen, ROLE_FAINT, "  %s", remark);
}

static void draw_neighbours(struct area area, const struct neighbour *neighbours, size_t count,
                            struct amount whole)
{
    for (int row = 0; row < area.height && (size_t)row < count; row++) {
        const struct neighbour *neighbour = &neighbours[row];
        struct pen pen = pen_at(area, row);
        draw_share(&pen, neighbour->amount, whole);
        draw_function(&pen, function_role(neighbour->function), neighbour->function);
        if (neighbour->next && pen_room(&pen) > 6)
            pen_printf(&pen, ROLE_FAINT, " ‹ %s", neighbour->next->short_name);
    }
}

static void draw_callers(const struct function_details *answer, bool has_stacks, struct area area)
{
    draw_title(&area, "Callers");
    draw_neighbours(area, answer->callers.items, answer->callers.count, answer->total);
    if (answer->total.weight && !answer->callers.count)
        draw_remark(area, has_stacks ? "none" : "sampled without stacks");
}

static void draw_callees(const struct function_details *answer, struct area area)
{
    draw_title(&area, "Callees");
    draw_neighbours(area, answer->callees.items, answer->callees.count, answer->total);
    if (answer->total.weight && !answer->callees.count)
        draw_remark(area, "none");
}

void details_draw_waker(struct pen *pen, const struct waker *waker, size_t from)
{
    if (!waker->depth) {
        pen_text(pen, ROLE_LIBRARY, waker->thread_name);
        return;
    }
    draw_function(pen, function_role(waker->functions[from]), waker->functions[from]);
    while (from-- && pen_room(pen) > 6)
        pen_printf(pen, ROLE_FAINT, " ‹ %s", waker->functions[from]->short_name);
}

static uint64_t blocked_weight(const struct function_details *answer)
{
    uint64_t weight = 0;
    for (size_t reason = 0; reason < WAIT_REASON_COUNT; reason++)
        weight += answer->reasons[reason].weight;
    return weight;
}

static void draw_reasons(const struct function_details *answer, struct pen pen)
{
    struct amount left[WAIT_REASON_COUNT];
    memcpy(left, answer->reasons, sizeof left);
    for (;;) {
        enum wait_reason most = WAIT_UNSTATED;
        for (enum wait_reason reason = 0; reason < WAIT_REASON_COUNT; reason++)
            most = left[reason].weight > left[most].weight ? reason : most;
        if (amount_percent(left[most], answer->total) < 0.5)
            return;
        draw_share(&pen, left[most], answer->total);
        pen_text(&pen, ROLE_TEXT, wait_reason_name(most));
        left[most].weight = 0;
    }
}

static void draw_waits(const struct ui *ui, const struct function_details *answer, struct area area)
{
    const struct waker_list *list = &answer->wakers;
    draw_title(&area, "Waits for");
    draw_reasons(answer, pen_at(area_take_top(&area, 1), 0));
    if (!list->wakers.count || area.height < 2)
        return;
    char *title = mem_printf("Woken by (%s)", ui_key(ui, ACTION_WAKERS).text);
    draw_title(&area, title);
    free(title);
    for (int row = 0; row < area.height && (size_t)row < list->wakers.count; row++) {
        const struct waker *waker = &list->wakers.items[row];
        struct pen pen = pen_at(area, row);
        draw_share(&pen, waker->amount, list->sum);
        details_draw_waker(&pen, waker, waker->lead);
    }
}

static void draw_lines(const struct view *view, const struct function_details *answer,
                       struct area area)
{
    const struct hot_line *lines = answer->lines.items;
    const char *file = answer->lines.count ? lines[0].file : NULL;
    char *title = mem_printf("Hot lines%s%s", file ? ": " : "", file ? basename(file) : "");
    draw_title(&area, title);
    free(title);
    for (int row = 0; file && row < area.height && (size_t)row < answer->lines.count; row++) {
        const struct hot_line *line = &lines[row];
        struct pen pen = pen_at(area, row);
        draw_share(&pen, line->self, answer->self);
        if (strcmp(line->file, file) == 0)
            pen_printf(&pen, ROLE_FAINT, "%4u  ", line->line);
        else
            pen_printf(&pen, ROLE_FAINT, "%s:%u  ", basename(line->file), line->line);
        if (line->text)
            pen_text(&pen, ROLE_TEXT, line->text + strspn(line->text, " \t"));
    }
    if (answer->total.weight && !file)
        draw_remark(area, !answer->self.weight       ? "all its time is in callees"
                          : answer->loading          ? "loading…"
                          : view->ui->facts.is_paged ? "the store keeps lines of scripts only"
                                                     : "no line information");
}

void details_draw(const struct view *view, const struct function *function, struct area area)
{
    static const struct function_details none;
    const struct query_job *details = view->details;
    const struct function_details *answer =
        details && details->function == function ? &details->answer.details : &none;
    bool has_stacks = view->ui->facts.has_stacks, wide = area.width >= THREE_COLUMNS_WIDTH;
    int width = wide ? area.width * 3 / 10 : area.width * 9 / 20;
    draw_callers(answer, has_stacks, area_take_left(&area, width));
    draw_divider(&area);
    /* Without room for both, whichever holds more of the function's time. */
    bool calls_matter = answer->callees.count && (answer->self.weight * 2 < answer->total.weight ||
                                                  (!answer->lines.count && !answer->loading));
    if (wide) {
        draw_callees(answer, area_take_left(&area, area.width * 2 / 5));
        draw_divider(&area);
    }
    if (blocked_weight(answer) > answer->total.weight / 4)
        draw_waits(view->ui, answer, area);
    else if (!wide && calls_matter)
        draw_callees(answer, area);
    else
        draw_lines(view, answer, area);
}
