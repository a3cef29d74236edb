#include "refresh.h"

#include "state/query_worker.h"

#include <symtop/clock.h>

#define TIMELINE_PATIENCE_NS (30 * NS_PER_MS)

struct job_request {
    uint64_t owner, version;
    const struct function *function;
};

struct refresh {
    struct query_worker *worker;
    struct job_request requests[SLOT_COUNT]; /* the last in each slot */
    uint64_t costs_ns[SLOT_COUNT];           /* of the last answers */
};

int refresh_new(struct profile *profile, struct refresh **made, struct error *error)
{
    struct query_worker *worker;
    int result = query_worker_new(profile, &worker, error);
    if (result == 0) {
        *made = mem_zalloc(1, sizeof **made);
        (*made)->worker = worker;
    }
    return result;
}

void refresh_free(struct refresh *refresh)
{
    query_worker_free(refresh->worker);
    free(refresh);
}

int refresh_fd(const struct refresh *refresh)
{
    return query_worker_fd(refresh->worker);
}

static struct query_job *new_job(const struct ui *ui)
{
    struct query query = ui_query(ui);
    return query_job_new(&query, &ui->selection);
}

/* NULL where just that has been asked already. */
static struct query_job *request(struct ui *ui, enum job_slot slot, struct job_request wanted)
{
    struct job_request *last = &ui->refresh->requests[slot];
    if (last->owner == wanted.owner && last->version == wanted.version &&
        last->function == wanted.function)
        return NULL;
    *last = wanted;
    struct query_job *job = new_job(ui);
    job->owner = wanted.owner;
    job->version = wanted.version;
    return job;
}

static void ask_for_view(struct ui *ui, enum job_slot slot, struct view *view)
{
    if (!view_is_stale(view))
        return;
    if (!view->type->ask) {
        view_take(view, NULL);
        return;
    }
    struct query_job *job =
        request(ui, slot, (struct job_request){view->serial, ui->version, NULL});
    if (job) {
        view->type->ask(view, job);
        query_worker_submit(ui->refresh->worker, slot, job);
    }
}

static void ask_for_views(struct ui *ui)
{
    if (ui->pages.count)
        ask_for_view(ui, SLOT_PAGE, ui_view(ui));
    /* Under a page, it still gives the header its figures. */
    ask_for_view(ui, SLOT_TAB, ui->tabs[ui->tab]);
}

static void ask_for_timeline(struct ui *ui)
{
    if (ui->timeline.current)
        return;
    struct query_job *job = new_job(ui);
    struct window range = ui->facts.is_paged ? period_surroundings(&ui->period)
                                             : (struct window){ui->period.horizon, ui->period.now};
    timeline_ask(&ui->timeline, range, ui->body.width, ui_is_live(ui), job);
    query_worker_submit(ui->refresh->worker, SLOT_TIMELINE, job);
}

static bool ask_for_details(struct ui *ui)
{
    const struct view *view = ui_view(ui);
    const struct function *function = view->type->detailed ? view->type->detailed(view) : NULL;
    if (!function || view_is_outdated(view))
        return false;
    struct query_job *job =
        request(ui, SLOT_DETAILS, (struct job_request){view->serial, view->version, function});
    if (job) {
        job->kind = JOB_DETAILS;
        query_job_set_function(job, function);
        query_worker_submit(ui->refresh->worker, SLOT_DETAILS, job);
    }
    return job;
}

/* NULL where the user has moved on. */
static struct view *owner_of(const struct ui *ui, const struct query_job *job)
{
    if (job->version < ui->chosen_version)
        return NULL;
    for (size_t i = 0; i < TAB_COUNT; i++)
        if (ui->tabs[i]->serial == job->owner)
            return ui->tabs[i];
    vec_each (page, &ui->pages)
        if ((*page)->serial == job->owner)
            return *page;
    return NULL;
}

static void deliver(struct ui *ui, enum job_slot slot, struct query_job *job)
{
    struct view *view = slot == SLOT_TIMELINE ? NULL : owner_of(ui, job);
    ui->refresh->costs_ns[slot] = job->cost_ns;
    if (slot == SLOT_TIMELINE)
        timeline_take(&ui->timeline, job);
    if (!view) {
        query_job_free(job);
    } else if (slot == SLOT_DETAILS) {
        query_job_free(view->details);
        view->details = job;
    } else {
        view_take(view, job);
        if (slot == SLOT_TAB)
            ui->totals = view->totals;
    }
}

static bool collect(struct ui *ui, enum job_slot last, uint64_t deadline)
{
    struct query_job *answered[SLOT_COUNT];
    bool any = false;
    query_worker_wait(ui->refresh->worker, last, deadline);
    query_worker_collect(ui->refresh->worker, answered);
    for (enum job_slot slot = 0; slot < SLOT_COUNT; slot++) {
        any |= answered[slot] != NULL;
        if (answered[slot])
            deliver(ui, slot, answered[slot]);
    }
    return any;
}

bool refresh_update(struct ui *ui, bool detailed, uint64_t deadline)
{
    /* The store's timeline is ready at once, and should not wait for a view's stacks to load. */
    bool any = false;
    if (ui->facts.is_paged && !ui->timeline.current) {
        ask_for_timeline(ui);
        any = collect(ui, SLOT_TIMELINE, clock_now() + TIMELINE_PATIENCE_NS);
    }
    ask_for_views(ui);
    ask_for_timeline(ui);
    any |= collect(ui, SLOT_TIMELINE, deadline);
    if (detailed && ask_for_details(ui))
        any |= collect(ui, SLOT_DETAILS, deadline);
    return any;
}

struct view *refresh_settled_view(struct ui *ui)
{
    struct view *view = ui_view(ui);
    if (view_is_outdated(view)) {
        ask_for_views(ui);
        collect(ui, ui->pages.count ? SLOT_PAGE : SLOT_TAB, TIME_NEVER);
    }
    return view;
}

uint64_t refresh_cost(const struct refresh *refresh)
{
    return refresh->costs_ns[SLOT_TAB] + refresh->costs_ns[SLOT_TIMELINE];
}
