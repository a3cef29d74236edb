#include "screen.h"

#include <symtop/clock.h>

static struct question *new_question(const struct ui *ui)
{
    struct query query = ui_query(ui);
    return question_new(&query, &ui->selection);
}

/* NULL where just that has been asked already. */
static struct question *request(struct ui *ui, enum tray tray, struct request wanted)
{
    struct request *last = &ui->loading.requests[tray];
    if (last->owner == wanted.owner && last->version == wanted.version &&
        last->function == wanted.function)
        return NULL;
    *last = wanted;
    struct question *question = new_question(ui);
    question->owner = wanted.owner;
    question->version = wanted.version;
    question->function = wanted.function;
    return question;
}

static void ask_for_view(struct ui *ui, enum tray tray, struct view *view)
{
    if (!view_is_stale(view))
        return;
    if (!view->type->ask) {
        view_take(view, NULL);
        return;
    }
    struct question *question =
        request(ui, tray, (struct request){view->serial, ui->version, NULL});
    if (question) {
        view->type->ask(view, question);
        desk_ask(ui->loading.desk, tray, question);
    }
}

static void ask_for_views(struct ui *ui)
{
    if (ui->pages.count)
        ask_for_view(ui, TRAY_PAGE, ui_view(ui));
    /* Under a page, it still gives the header its figures. */
    ask_for_view(ui, TRAY_TAB, ui->tabs[ui->tab]);
}

static void ask_for_timeline(struct ui *ui)
{
    if (ui->timeline.current)
        return;
    struct question *question = new_question(ui);
    timeline_ask(ui, question);
    desk_ask(ui->loading.desk, TRAY_TIMELINE, question);
}

static bool ask_for_details(struct ui *ui)
{
    const struct view *view = ui_view(ui);
    const struct function *function = view->type->detailed ? view->type->detailed(view) : NULL;
    if (!function || view_is_outdated(view))
        return false;
    struct question *question =
        request(ui, TRAY_DETAILS, (struct request){view->serial, view->version, function});
    if (question) {
        question->kind = ASK_DETAILS;
        desk_ask(ui->loading.desk, TRAY_DETAILS, question);
    }
    return question;
}

/* NULL where the user has moved on. */
static struct view *owner_of(const struct ui *ui, const struct question *question)
{
    if (question->version < ui->chosen_version)
        return NULL;
    for (size_t i = 0; i < TAB_COUNT; i++)
        if (ui->tabs[i]->serial == question->owner)
            return ui->tabs[i];
    vec_each (page, &ui->pages)
        if ((*page)->serial == question->owner)
            return *page;
    return NULL;
}

static void deliver(struct ui *ui, enum tray tray, struct question *question)
{
    struct view *view = tray == TRAY_TIMELINE ? NULL : owner_of(ui, question);
    ui->loading.costs_ns[tray] = question->cost_ns;
    if (tray == TRAY_TIMELINE)
        timeline_take(&ui->timeline, question);
    if (!view) {
        question_free(question);
    } else if (tray == TRAY_DETAILS) {
        question_free(view->details);
        view->details = question;
    } else {
        view_take(view, question);
        if (tray == TRAY_TAB)
            ui->totals = view->totals;
    }
}

static bool collect(struct ui *ui, enum tray last, uint64_t deadline)
{
    struct question *answered[TRAY_COUNT];
    bool any = false;
    desk_wait(ui->loading.desk, last, deadline);
    desk_collect(ui->loading.desk, answered);
    for (enum tray tray = 0; tray < TRAY_COUNT; tray++) {
        any |= answered[tray] != NULL;
        if (answered[tray])
            deliver(ui, tray, answered[tray]);
    }
    return any;
}

bool loading_update(struct ui *ui, bool detailed, uint64_t deadline)
{
    ask_for_views(ui);
    ask_for_timeline(ui);
    bool any = collect(ui, TRAY_TIMELINE, deadline);
    if (detailed && ask_for_details(ui))
        any |= collect(ui, TRAY_DETAILS, deadline);
    return any;
}

struct view *loading_settled_view(struct ui *ui)
{
    struct view *view = ui_view(ui);
    if (view_is_outdated(view)) {
        ask_for_views(ui);
        collect(ui, ui->pages.count ? TRAY_PAGE : TRAY_TAB, TIME_NEVER);
    }
    return view;
}

uint64_t loading_cost(const struct loading *loading)
{
    return loading->costs_ns[TRAY_TAB] + loading->costs_ns[TRAY_TIMELINE];
}
