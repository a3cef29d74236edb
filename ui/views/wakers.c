/* The stacks that ended a function's waits. */
#include "../terminal/figures.h"
#include "../widgets/list.h"
#include "details.h"
#include "views.h"

struct wakers_page {
    struct view view;
    struct list list;
    ptrdiff_t shift; /* of the chosen function in the selected stack, from its lead */
};

static const struct waker_list *wakers_of(const struct view *view)
{
    static const struct waker_list none;
    return view->answered ? &view->answered->answer.wakers : &none;
}

static const struct waker *selected(const struct wakers_page *page)
{
    const struct waker_list *list = wakers_of(&page->view);
    return list->wakers.count ? &list->wakers.items[page->list.cursor] : NULL;
}

static size_t chosen_index(const struct wakers_page *page, const struct waker *waker)
{
    ptrdiff_t last = (ptrdiff_t)waker->depth - 1;
    return (size_t)MAX(MIN((ptrdiff_t)waker->lead + page->shift, last), 0);
}

static void ask(const struct view *view, struct query_job *job)
{
    job->kind = JOB_WAKERS;
    query_job_set_function(job, view->ui->page_function);
}

static void take(struct view *view)
{
    struct wakers_page *page = (struct wakers_page *)view;
    page->list.identities.count = 0;
    vec_each (waker, &wakers_of(view)->wakers)
        vec_push(&page->list.identities, waker->identity);
    list_settle(&page->list);
}

static void draw(struct view *view, struct area area)
{
    struct wakers_page *page = (struct wakers_page *)view;
    const struct waker_list *list = wakers_of(view);
    const struct function *function = view->ui->page_function;
    struct pen pen = pen_at(area_take_top(&area, 1), 0);
    pen_paint(&pen, ROLE_HEADING, " ");
    pen_printf(&pen, ROLE_HEADING, "  SHARE  BLOCKED  WHAT WOKE %s",
               function ? function->short_name : "ANY THREAD");
    if (view->answered && !list->wakers.count)
        view_draw_notice(area, "No wait was seen to end here.",
                         "Wakers need --wall, and BPF with privilege.");
    size_t end = list_place(&page->list, area);
    for (size_t row = page->list.top; row < end; row++) {
        const struct waker *waker = &list->wakers.items[row];
        double percent = amount_percent(waker->amount, list->sum);
        pen = list_pen(&page->list, row);
        pen_printf(&pen, share_role(percent), "%5.1f%% ", percent);
        struct pen time = pen_take(&pen, 8);
        pen_right(&time, ROLE_TEXT, figure_duration(waker->amount.weight).text);
        pen_take(&pen, 2);
        details_draw_waker(&pen, waker,
                           row == page->list.cursor ? chosen_index(page, waker) : waker->lead);
    }
}

static void describe(struct view *view, struct pen *pen)
{
    const struct wakers_page *page = (const struct wakers_page *)view;
    const struct waker *waker = selected(page);
    if (waker && waker->depth)
        describe_function(pen, waker->functions[chosen_index(page, waker)]);
    else if (waker)
        pen_text(pen, ROLE_FAINT, "This waker is outside the target, so it has no stack.");
}

static void act(struct view *view, enum action action)
{
    struct wakers_page *page = (struct wakers_page *)view;
    const struct waker *waker = selected(page);
    if (list_move(&page->list, action)) {
        page->shift = 0;
    } else if (waker && (action == ACTION_LEFT || action == ACTION_RIGHT)) {
        list_hold(&page->list);
        page->shift = (ptrdiff_t)chosen_index(page, waker) - (ptrdiff_t)waker->lead +
                      (action == ACTION_LEFT ? 1 : -1);
    }
}

static bool click(struct view *view, int x, int y)
{
    return list_click(&((struct wakers_page *)view)->list, x, y);
}

static void subject(struct view *view, struct subject *subject)
{
    const struct wakers_page *page = (const struct wakers_page *)view;
    const struct waker *waker = selected(page);
    if (waker && waker->depth) {
        subject_set_function(subject, waker->functions[chosen_index(page, waker)]);
        subject->is_elsewhere = true;
    }
}

static void release(struct view *view)
{
    list_free(&((struct wakers_page *)view)->list);
}

const struct view_type wakers_view = {
    .title = "Wakers",
    .size = sizeof(struct wakers_page),
    .ask = ask,
    .take = take,
    .draw = draw,
    .describe = describe,
    .act = act,
    .click = click,
    .subject = subject,
    .release = release,
    .hints = {ACTION_ZOOM, ACTION_BACK, ACTION_RIGHT},
    .hint_texts = {[ACTION_ZOOM] = "go there", [ACTION_RIGHT] = "its caller"},
};
