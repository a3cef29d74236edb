/* The main loop: when to ask the history, and when to draw. */
#include "input.h"
#include "layout.h"
#include "refresh.h"
#include "save.h"
#include "views/views.h"

#include <symtop/clock.h>

#include <errno.h>

/* The first pictures follow each other this fast, and then ever more slowly. */
#define FIRST_INTERVAL_NS (40 * NS_PER_MS)
/* How long the first picture waits for names rather than show addresses. */
#define NAMES_PATIENCE_NS (200 * NS_PER_MS)
/* Details load DWARF lines, which would compete with the first names. */
#define FIRST_DETAILS_NS (300 * NS_PER_MS)
/* Where queries take longer, a key is shown first and the figures follow. */
#define ANSWER_PATIENCE_NS (10 * NS_PER_MS)
/* There, too, details are not asked for rows that the cursor only passes. */
#define TYPING_PAUSE_NS (80 * NS_PER_MS)
/* Names, progress and output can change far more often than anyone can read. A young run is
 * listened to more eagerly. */
#define NOTIFICATION_INTERVAL_NS (100 * NS_PER_MS)
#define SAVING_POLL_NS (20 * NS_PER_MS)
#define OWN_CPU_INTERVAL_NS (2 * NS_PER_S)
/* The kernel is worth naming once it has one sample in so many, beyond a few. */
#define KERNEL_MATTERS_AT 50
#define FEW_KERNEL_SAMPLES 10
/* Refreshes leave at least this many times their own cost free. */
#define REST_FACTOR 3

struct ui_loop {
    struct ui *ui;
    uint64_t started;
    uint64_t first_samples; /* when they came; 0 until then */
    uint64_t refresh_at, details_at, listen_at;
    bool dirty, has_framed_diff;
    struct {
        uint64_t cpu_ns, elapsed_ns;
    } cost_mark;
};

static int load_theme(struct ui *ui, const char *chosen, struct error *error)
{
    const char *name = chosen ? chosen : *ui->config->theme ? ui->config->theme : "default";
    struct warnings warnings = {0};
    vec_each (text, &ui->config->warnings.texts)
        warnings_add(&warnings, "%s", *text);
    int result = theme_load(&ui->theme, name, &warnings, error);
    if (result < 0)
        warnings_add(&warnings, "%s", error->text);
    ui_report_warnings(ui, &warnings);
    return chosen ? result : 0;
}

int ui_new(const struct ui_options *options, struct ui **made, struct error *error)
{
    static const struct view_type *const tabs[TAB_COUNT] = {
        &functions_view, &tree_view, &flame_view, &threads_view, &libraries_view, &services_view};
    struct ui *ui = mem_zalloc(1, sizeof *ui);
    ui->config = options->config;
    ui->refresh_ns = options->refresh_ns;
    ui->style = options->style;
    ui->own_cpu_percent = -1;
    ui_query_changed(ui);
    period_set_span(&ui->period, options->window_ns);
    view_selection_init(&ui->selection, &options->query);
    for (size_t i = 0; i < TAB_COUNT; i++)
        ui->tabs[i] = view_new(tabs[i], ui);

    bool has_unicode = false;
    int result = load_theme(ui, options->theme, error);
    if (result == 0)
        result = terminal_check(&has_unicode, error);
    ui->ascii = options->ascii || ui->config->ascii || !has_unicode;
    if (result < 0)
        ui_free(ui);
    *made = result < 0 ? NULL : ui;
    return result;
}

void ui_free(struct ui *ui)
{
    if (!ui)
        return;
    for (size_t i = 0; i < TAB_COUNT; i++)
        view_free(ui->tabs[i]);
    vec_each (page, &ui->pages)
        view_free(*page);
    vec_free(&ui->pages);
    function_unref(ui->page_function);
    vec_free(&ui->buttons);
    timeline_free(&ui->timeline);
    view_selection_free(&ui->selection);
    warnings_free(&ui->messages);
    free(ui);
}

static void note_own_cost(struct ui_loop *loop)
{
    struct ui *ui = loop->ui;
    uint64_t elapsed = ui->facts.elapsed_ns - loop->cost_mark.elapsed_ns;
    if (elapsed < OWN_CPU_INTERVAL_NS / (loop->cost_mark.elapsed_ns ? 1 : 2))
        return;
    /* The first mark only ends the start-up. */
    if (loop->cost_mark.elapsed_ns)
        ui->own_cpu_percent =
            100 * (double)(ui->facts.own_cpu_ns - loop->cost_mark.cpu_ns) / (double)elapsed;
    loop->cost_mark.cpu_ns = ui->facts.own_cpu_ns;
    loop->cost_mark.elapsed_ns = ui->facts.elapsed_ns;
}

static uint64_t next_refresh(const struct ui_loop *loop, uint64_t now)
{
    const struct ui *ui = loop->ui;
    if (ui->facts.state != RUN_SAMPLING && ui->facts.state != RUN_LOADING && !ui->facts.is_paged)
        return TIME_NEVER;
    uint64_t interval = ui->refresh_ns;
    if (loop->first_samples && !ui->facts.is_paged)
        interval = MIN(interval, MAX(3 * (now - loop->first_samples), FIRST_INTERVAL_NS));
    return now + MAX(interval, REST_FACTOR * refresh_cost(ui->refresh));
}

static void note_first_samples(struct ui_loop *loop)
{
    if (loop->first_samples)
        return;
    loop->first_samples = clock_now();
    loop->details_at = loop->first_samples + FIRST_DETAILS_NS;
    loop->refresh_at = next_refresh(loop, loop->first_samples);
}

static void update_facts(struct ui *ui)
{
    size_t former_default = ui->facts.default_event;
    engine_facts(ui->engine, &ui->facts);
    if (ui->facts.default_event != former_default &&
        ui->selection.switches.event == former_default) {
        ui->selection.switches.event = ui->facts.default_event;
        ui_selection_changed(ui);
    }
}

/* The window is AFTER and the baseline BEFORE, until they have loaded and the user moves them. */
static void frame_diff(struct ui_loop *loop)
{
    struct ui *ui = loop->ui;
    struct period *period = &ui->period;
    period->has_baseline = true;
    period->baseline = (struct window){0, ui->facts.before.length};
    period_set_span(period, period->now - MIN(period->now, ui->facts.before.after_from));
    loop->has_framed_diff = ui->facts.state != RUN_LOADING;
}

static void refresh_now(struct ui_loop *loop)
{
    struct ui *ui = loop->ui;
    bool was_paused = ui->facts.state == RUN_PAUSED;
    uint64_t former_end = ui->period.now;
    engine_catch_up(ui->engine);
    update_facts(ui);
    note_own_cost(loop);
    /* A pause must not slide the window off the samples. */
    if (!was_paused || ui->facts.state != RUN_PAUSED)
        period_advance(&ui->period, profile_length(ui->profile), ui->facts.state != RUN_SAMPLING);
    if (ui_is_diff(ui) && !loop->has_framed_diff)
        frame_diff(loop);
    if (!former_end && ui->facts.opening_to) {
        period_set_span(&ui->period, ui->facts.opening_to - ui->facts.opening_from);
        period_freeze_at(&ui->period, ui->facts.opening_to);
    }
    loop->refresh_at = next_refresh(loop, clock_now());
    if (ui->facts.is_paged && ui->period.now == former_end)
        return;
    if (!ui->period.frozen || (ui->facts.state != RUN_SAMPLING && !ui->facts.is_paged))
        ui->version++;
    if (!ui_is_live(ui))
        timeline_invalidate(&ui->timeline);
    timeline_touch(&ui->timeline);
    loop->dirty = true;
}

static void take_notifications(struct ui_loop *loop)
{
    struct ui *ui = loop->ui;
    enum run_state state = ui->facts.state;
    unsigned notifications = engine_take_notifications(ui->engine);
    ui->quitting |= (notifications & NOTIFY_QUIT) != 0;
    for (char *text; (text = engine_take_message(ui->engine)); free(text))
        ui_report(ui, text);
    if (notifications & NOTIFY_FIRST_SAMPLES)
        note_first_samples(loop);
    if (notifications & NOTIFY_STATE)
        update_facts(ui);
    if (notifications & NOTIFY_FIRST_SAMPLES || ui->facts.state != state) {
        ui->facts.state = state;
        refresh_now(loop);
    }
    if (notifications & NOTIFY_NAMES)
        ui->version++;
    if (notifications & NOTIFY_NAMES && view_selection_is_partial(&ui->selection))
        timeline_invalidate(&ui->timeline);
    bool shows_output = notifications & NOTIFY_OUTPUT && ui_view(ui)->type == &output_view;
    if (shows_output)
        ui_view(ui)->version = 0;
    loop->dirty |= shows_output || notifications & ~(unsigned)NOTIFY_OUTPUT;
    uint64_t now = clock_now(),
             age = now - (loop->first_samples ? loop->first_samples : loop->started);
    loop->listen_at =
        now + MAX(MIN(age / 16, NOTIFICATION_INTERVAL_NS), REST_FACTOR * refresh_cost(ui->refresh));
}

static bool is_slow(const struct ui *ui)
{
    return refresh_cost(ui->refresh) >= ANSWER_PATIENCE_NS;
}

static void take_input(struct ui_loop *loop)
{
    engine_want_kernel_names(loop->ui->engine);
    for (struct input_event input; !loop->ui->quitting && terminal_read(&input);)
        ui_handle_input(loop->ui, input);
    loop->dirty = true;
    if (is_slow(loop->ui))
        loop->details_at = MAX(loop->details_at, clock_now() + TYPING_PAUSE_NS);
}

static bool awaits_names(const struct ui_loop *loop, uint64_t now)
{
    const struct totals *totals = &loop->ui->totals;
    return now < loop->first_samples + NAMES_PATIENCE_NS && totals->loading &&
           totals->unnamed.weight * 2 >= totals->all.weight;
}

static bool kernel_matters(const struct ui *ui)
{
    const struct totals *totals = &ui->totals;
    return view_selection_is_partial(&ui->selection) ||
           totals->kernel.samples > FEW_KERNEL_SAMPLES + totals->all.samples / KERNEL_MATTERS_AT;
}

static void update(struct ui_loop *loop)
{
    struct ui *ui = loop->ui;
    uint64_t now = clock_now();
    if (now >= loop->refresh_at)
        refresh_now(loop);
    loop->dirty |= save_poll(ui);
    if (*ui->status && now >= ui->status_until) {
        *ui->status = '\0';
        loop->dirty = true;
    }
    if (now >= loop->details_at)
        loop->details_at = 0;
    bool detailed = loop->first_samples && !loop->details_at;
    loop->dirty |= refresh_update(ui, detailed, is_slow(ui) ? 0 : now + ANSWER_PATIENCE_NS);
    if (ui->totals.all.weight)
        note_first_samples(loop);
    if (kernel_matters(ui))
        engine_want_kernel_names(ui->engine);
    if (loop->dirty && !awaits_names(loop, now)) {
        ui_draw(ui);
        loop->dirty = false;
    }
}

static uint64_t next_deadline(const struct ui_loop *loop)
{
    uint64_t deadline = loop->refresh_at;
    if (loop->details_at)
        deadline = MIN(deadline, loop->details_at);
    if (*loop->ui->status)
        deadline = MIN(deadline, loop->ui->status_until);
    if (loop->ui->save)
        deadline = MIN(deadline, clock_now() + SAVING_POLL_NS);
    if (loop->dirty)
        deadline = MIN(deadline, loop->first_samples + NAMES_PATIENCE_NS);
    return deadline;
}

static void run_once(struct ui_loop *loop)
{
    struct ui *ui = loop->ui;
    /* While the terminal is behind, more pictures would only queue up. */
    bool keeps_up = terminal_flush();
    if (keeps_up)
        update(loop);
    uint64_t deadline = keeps_up ? next_deadline(loop) : TIME_NEVER;
    bool listens = clock_now() >= loop->listen_at;
    unsigned events = terminal_wait(listens ? engine_notification_fd(ui->engine) : -1,
                                    keeps_up ? refresh_fd(ui->refresh) : -1,
                                    listens ? deadline : MIN(deadline, loop->listen_at));
    ui->quitting |= (events & TERMINAL_CLOSED) != 0;
    if (events & TERMINAL_CHANGED) {
        ui->body = canvas_begin();
        ui->version++;
        timeline_touch(&ui->timeline);
        loop->dirty = true;
    }
    if (events & TERMINAL_NOTIFIED)
        take_notifications(loop);
    if (events & TERMINAL_INPUT)
        take_input(loop);
}

static void run_loop(struct ui *ui)
{
    canvas_set_look(&ui->theme, ui->ascii);
    ui->body = canvas_begin();
    struct ui_loop loop = {.ui = ui, .started = clock_now()};
    take_notifications(&loop);
    while (!ui->quitting)
        run_once(&loop);
}

int ui_run(struct ui *ui, struct engine *engine, struct error *error)
{
    ui->engine = engine;
    ui->profile = engine_profile(engine);
    int result = refresh_new(ui->profile, &ui->refresh, error);
    if (result < 0)
        return result;
    result = terminal_open(ui->config->mouse, error);
    if (result == 0) {
        run_loop(ui);
        terminal_close();
        result = save_finish(ui, error);
    }
    profile_abandon(ui->profile);
    refresh_free(ui->refresh);
    return result;
}
