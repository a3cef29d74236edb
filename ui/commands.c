#include "commands.h"

#include "go_to_time.h"
#include "refresh.h"
#include "save.h"
#include "spikes.h"
#include "terminal/terminal.h"
#include "views/views.h"

#include <symtop/clock.h>

static void close_pages(struct ui *ui, size_t keep)
{
    while (ui->pages.count > keep)
        view_free(ui->pages.items[--ui->pages.count]);
}

/* A page's key also closes it. */
static void toggle_page(struct ui *ui, const struct view_type *type)
{
    for (size_t i = 0; i < ui->pages.count; i++) {
        if (ui->pages.items[i]->type == type) {
            close_pages(ui, i + 1 == ui->pages.count ? i : i + 1);
            return;
        }
    }
    vec_push(&ui->pages, view_new(type, ui));
}

static void command_tab(struct ui *ui, enum action action)
{
    close_pages(ui, 0);
    if (action == ACTION_NEXT_VIEW)
        ui->tab = (ui->tab + 1) % TAB_COUNT;
    else if (action == ACTION_PREVIOUS_VIEW)
        ui->tab = (ui->tab + TAB_COUNT - 1) % TAB_COUNT;
    else
        ui->tab = (enum tab)(action - ACTION_FUNCTIONS);
}

static void command_page(struct ui *ui, enum action action)
{
    if (action == ACTION_OUTPUT && !ui->facts.launched)
        ui_say(ui, "Only a command that symtop starts has its output kept: symtop -- COMMAND");
    else
        toggle_page(ui, action == ACTION_HELP     ? &help_view
                        : action == ACTION_HEALTH ? &health_view
                                                  : &output_view);
}

static void find_subject(struct ui *ui, struct subject *subject)
{
    struct view *view = refresh_settled_view(ui);
    if (view->type->subject)
        view->type->subject(view, subject);
}

static void command_function_page(struct ui *ui, enum action action)
{
    const struct view_type *type = action == ACTION_ANNOTATE ? &annotate_view : &wakers_view;
    if (ui->pages.count) {
        if (ui->pages.items[0]->type == type)
            toggle_page(ui, type);
        return;
    }
    struct subject subject = {0};
    find_subject(ui, &subject);
    free(subject.zoom.path);
    if (type == &annotate_view && (!subject.function || subject.function->kind == FUNCTION_MARK)) {
        ui_say(ui, "Select a function to annotate.");
        return;
    }
    function_ref(subject.function);
    function_unref(ui->page_function);
    ui->page_function = subject.function;
    toggle_page(ui, type);
}

static void command_back(struct ui *ui, enum action action __attribute__((unused)))
{
    if (ui->pages.count)
        close_pages(ui, ui->pages.count - 1);
    else if (view_selection_undo(&ui->selection))
        ui_selection_changed(ui);
}

static void find_hottest_thread(struct ui *ui, struct subject *subject)
{
    struct query query = ui_query(ui);
    struct zoom *zooms = mem_zalloc(query.zoom_count + 1, sizeof *zooms);
    for (size_t i = 0; i < query.zoom_count; i++)
        zooms[i] = query.zooms[i];
    if (subject->zoomable)
        zooms[query.zoom_count++] = subject->zoom;
    query.zooms = zooms;
    struct thread_table table = {0};
    profile_hold(ui->profile, &query);
    query_threads(ui->profile, &query, &table);
    profile_release(ui->profile);
    uint64_t most = 0;
    vec_each (row, &table.rows) {
        if (row->amount.weight > most) {
            most = row->amount.weight;
            subject_set_thread(subject, row->thread, row->tid, row->name);
        }
    }
    thread_table_free(&table);
    free(zooms);
}

/* Turns the subject's own zoom into the one that the action asks for. */
static void choose_zoom(struct ui *ui, struct subject *subject, enum action action)
{
    if (action == ACTION_ZOOM_LIBRARY) {
        subject_set_module(subject, subject->module ? subject->module : "");
        return;
    }
    if (!subject->thread.serial)
        find_hottest_thread(ui, subject);
    if (!subject->thread.serial)
        subject->zoomable = false;
    else if (action == ACTION_ZOOM_NAME)
        subject_zoom_to_name(subject);
    else
        subject_zoom_to_thread(subject);
}

static void command_zoom(struct ui *ui, enum action action)
{
    if (!ui_view(ui)->type->subject)
        return;
    struct subject subject = {0};
    find_subject(ui, &subject);
    if (subject.is_elsewhere) {
        while (view_selection_undo(&ui->selection))
            continue;
        ui->selection.switches.states = STATES_ALL;
    }
    if (action != ACTION_ZOOM)
        choose_zoom(ui, &subject, action);
    if (!subject.zoomable)
        ui_say(ui, "There is nothing to zoom into here.");
    else if (view_selection_push(&ui->selection, &subject.zoom, subject.label))
        ui_selection_changed(ui);
    else
        ui_say(ui, "Already zoomed to %s; %s goes back.", subject.label,
               ui_key(ui, ACTION_BACK).text);
    free(subject.zoom.path);
    if (subject.is_elsewhere)
        close_pages(ui, 0);
}

static void filter_changed(struct ui *ui, const char *text)
{
    view_selection_set_filter(&ui->selection, text);
    ui_selection_changed(ui);
}

static void command_filter(struct ui *ui, enum action action __attribute__((unused)))
{
    static const struct prompt_type filter = {"filter", "Enter keeps it, Esc clears it",
                                              filter_changed, NULL};
    close_pages(ui, 0);
    prompt_open(&ui->prompt, &filter, ui->selection.filter);
}

static void command_select(struct ui *ui, enum action action)
{
    struct query *switches = &ui->selection.switches;
    if (action == ACTION_HIDE_KERNEL) {
        switches->hide_kernel = !switches->hide_kernel;
        switches->hide_user = false;
    } else if (action == ACTION_HIDE_USER) {
        switches->hide_user = !switches->hide_user;
        switches->hide_kernel = false;
    } else if (action == ACTION_INLINE) {
        switches->inline_frames = !switches->inline_frames;
    } else if (action == ACTION_STATES && ui_event(ui)->wall) {
        switches->states = (switches->states + 1) % (STATES_WAITING + 1);
    } else if (action == ACTION_HIDE_IDLE &&
               (switches->hide_idle || ui->totals.states[STATE_BLOCKED].weight ||
                ui_event(ui)->wall)) {
        switches->hide_idle = !switches->hide_idle;
    } else if (action == ACTION_STATES || action == ACTION_HIDE_IDLE) {
        ui_say(ui, "Only running time is sampled; start with --wall to see waiting too.");
    } else if (profile_event_count(ui->profile) > 1) {
        switches->event = (switches->event + 1) % profile_event_count(ui->profile);
    } else {
        ui_say(ui, "There is one event; sample several with -e EVENT,EVENT.");
    }
    ui_selection_changed(ui);
}

static void command_frames(struct ui *ui, enum action action __attribute__((unused)))
{
    static const char *const meanings[] = {
        [FRAMES_MIXED] = "script and native, less the interpreter's own",
        [FRAMES_SCRIPT] = "native time counts for the script function that called it",
        [FRAMES_NATIVE] = "no script frames",
        [FRAMES_ALL] = "script and native, with the interpreter's own",
    };
    enum frame_mode *mode = &ui->selection.switches.frames;
    *mode = *mode == FRAMES_ALL ? FRAMES_MIXED : MAX(*mode, FRAMES_MIXED) + 1;
    ui_say(ui, "Frames: %s (%s).", frame_mode_name(*mode), meanings[*mode]);
    ui_selection_changed(ui);
}

static void command_arrange(struct ui *ui, enum action action)
{
    if (action == ACTION_REVERSE)
        ui->bottom_up = !ui->bottom_up;
    else if (action == ACTION_PERCENT)
        ui->percent_of_all = !ui->percent_of_all;
    else
        ui->style.show_samples = !ui->style.show_samples;
    ui_query_changed(ui);
}

static void command_time(struct ui *ui, enum action action)
{
    struct period *period = &ui->period;
    if (action == ACTION_FREEZE && period->frozen) {
        period->frozen = false;
    } else if (action == ACTION_FREEZE) {
        period_freeze_at(period, period->now);
    } else if (action == ACTION_SHRINK) {
        period_shrink(period);
    } else if (action == ACTION_WIDEN) {
        period_widen(period);
    } else if (action == ACTION_BASELINE) {
        period->has_baseline = !period->has_baseline;
        if (!ui_is_diff(ui))
            period->baseline = period_window(period);
    } else {
        /* A column of the store's timeline may be longer than the window, and none may be skipped.
         */
        struct window window = period_window(period);
        uint64_t step = ui->facts.is_paged ? window.to - window.from : ui->timeline.column_ns;
        period_move(period, MAX(NS_PER_S, step), action == ACTION_LATER);
    }
    ui_query_changed(ui);
}

static void command_sampling(struct ui *ui, enum action action)
{
    if (ui->facts.is_paged) {
        ui_say(ui, "This is the daemon's store, which the screen only reads.");
    } else if (!ui_is_live(ui)) {
        ui_say(ui, "Nothing is being sampled any more.");
    } else if (action == ACTION_PAUSE) {
        engine_set_paused(ui->engine, ui->facts.state != RUN_PAUSED);
    } else {
        engine_catch_up(ui->engine);
        period_advance(&ui->period, profile_length(ui->profile), true);
        period_forget(&ui->period);
        ui_selection_changed(ui);
        ui_say(ui, "Forgot the history so far; %s brings it back.",
               ui_key(ui, ACTION_RESTORE).text);
    }
}

static void command_restore(struct ui *ui, enum action action __attribute__((unused)))
{
    ui_say(ui, ui->period.horizon ? "The whole history is back." : "Nothing has been forgotten.");
    ui->period.horizon = 0;
    ui_selection_changed(ui);
}

static void command_theme(struct ui *ui, enum action action __attribute__((unused)))
{
    char *name = theme_after(ui->theme.name);
    struct warnings warnings = {0};
    struct error error;
    if (theme_load(&ui->theme, name ? name : "default", &warnings, &error) < 0) {
        warnings_add(&warnings, "%s", error.text);
        /* The next press goes past it. */
        snprintf(ui->theme.name, sizeof ui->theme.name, "%s", name ? name : "");
    }
    canvas_set_look(&ui->theme, ui->ascii);
    ui_say(ui, "Theme: %s", ui->theme.name);
    ui_report_warnings(ui, &warnings);
    free(name);
}

static void command_terminal(struct ui *ui, enum action action)
{
    if (action == ACTION_REDRAW)
        terminal_repaint();
    else if (action == ACTION_SUSPEND)
        terminal_suspend();
    else
        ui->quitting = true;
}

void action_run(struct ui *ui, enum action action)
{
    /* The view decides what the others mean. */
    static void (*const commands[ACTION_COUNT])(struct ui * ui, enum action action) = {
        [ACTION_NEXT_VIEW] = command_tab,
        [ACTION_PREVIOUS_VIEW] = command_tab,
        [ACTION_FUNCTIONS] = command_tab,
        [ACTION_TREE] = command_tab,
        [ACTION_FLAME] = command_tab,
        [ACTION_THREADS] = command_tab,
        [ACTION_LIBRARIES] = command_tab,
        [ACTION_SERVICES] = command_tab,
        [ACTION_ANNOTATE] = command_function_page,
        [ACTION_WAKERS] = command_function_page,
        [ACTION_HIDE_IDLE] = command_select,
        [ACTION_HEALTH] = command_page,
        [ACTION_OUTPUT] = command_page,
        [ACTION_FILTER] = command_filter,
        [ACTION_ZOOM] = command_zoom,
        [ACTION_ZOOM_THREAD] = command_zoom,
        [ACTION_ZOOM_NAME] = command_zoom,
        [ACTION_ZOOM_LIBRARY] = command_zoom,
        [ACTION_BACK] = command_back,
        [ACTION_HIDE_KERNEL] = command_select,
        [ACTION_HIDE_USER] = command_select,
        [ACTION_STATES] = command_select,
        [ACTION_NEXT_EVENT] = command_select,
        [ACTION_REVERSE] = command_arrange,
        [ACTION_INLINE] = command_select,
        [ACTION_PERCENT] = command_arrange,
        [ACTION_SAMPLES] = command_arrange,
        [ACTION_FREEZE] = command_time,
        [ACTION_EARLIER] = command_time,
        [ACTION_LATER] = command_time,
        [ACTION_SHRINK] = command_time,
        [ACTION_WIDEN] = command_time,
        [ACTION_BASELINE] = command_time,
        [ACTION_GO_TO_TIME] = command_go_to_time,
        [ACTION_NEXT_SPIKE] = command_spike,
        [ACTION_PREVIOUS_SPIKE] = command_spike,
        [ACTION_PAUSE] = command_sampling,
        [ACTION_FORGET] = command_sampling,
        [ACTION_RESTORE] = command_restore,
        [ACTION_SAVE] = command_save,
        [ACTION_NEXT_THEME] = command_theme,
        [ACTION_REDRAW] = command_terminal,
        [ACTION_SUSPEND] = command_terminal,
        [ACTION_HELP] = command_page,
        [ACTION_QUIT] = command_terminal,
        [ACTION_FRAMES] = command_frames,
    };
    if (commands[action]) {
        commands[action](ui, action);
    } else if (action != ACTION_NONE) {
        struct view *view = refresh_settled_view(ui);
        view->type->act(view, action);
    }
}
