#include "view.h"

#include "../terminal/figures.h"

#include <symtop/map.h>
#include <symtop/text.h>

#include <math.h>
#include <stdarg.h>
#include <string.h>

#define NOTABLE_POINTS 1.0

#define HOT_PERCENT 10
#define WARM_PERCENT 1

struct view *view_new(const struct view_type *type, struct ui *ui)
{
    struct view *view = mem_zalloc(1, type->size);
    view->type = type;
    view->ui = ui;
    view->serial = ++ui->view_count;
    return view;
}

void view_free(struct view *view)
{
    if (view->type->release)
        view->type->release(view);
    query_job_free(view->answered);
    query_job_free(view->details);
    free(view);
}

bool view_is_stale(const struct view *view)
{
    return view->version != view->ui->version;
}

bool view_is_outdated(const struct view *view)
{
    return view->version < view->ui->chosen_version;
}

void view_take(struct view *view, struct query_job *answered)
{
    query_job_free(view->answered);
    view->answered = answered;
    if (view->type->take)
        view->type->take(view);
    view->version = answered ? answered->version : view->ui->version;
}

double view_percent(const struct view *view, uint64_t weight)
{
    const struct totals *totals = &view->totals;
    return amount_percent((struct amount){0, weight},
                          view->ui->percent_of_all ? totals->all : totals->zoomed);
}

double view_baseline_percent(const struct view *view, uint64_t baseline_weight)
{
    const struct totals *totals = &view->totals;
    return amount_percent((struct amount){0, baseline_weight}, view->ui->percent_of_all
                                                                   ? totals->baseline_all
                                                                   : totals->baseline_zoomed);
}

struct change view_change(const struct view *view, uint64_t weight, uint64_t baseline_weight)
{
    const struct ui *ui = view->ui;
    struct comparison comparison =
        comparison_of(&view->totals, ui_event(ui), ui->style.by, ui->percent_of_all);
    return comparison_change(&comparison, baseline_weight, weight);
}

bool view_change_is_notable(const struct view *view, struct change change)
{
    /* A live program's shares never stand still. */
    return change_is_significant(change) &&
           (ui_is_diff(view->ui) || fabs(change.points) >= NOTABLE_POINTS);
}

static int draw_centred(struct area area, int row, enum role role, const char *untrusted)
{
    char *text = text_cleaned(untrusted);
    for (const char *rest = text; *rest; row++) {
        size_t length = canvas_wrap(rest, area.width - 4);
        char *line = mem_strndup(rest, length);
        struct pen pen = pen_at(area, row);
        pen_take(&pen, (area.width - canvas_width(line)) / 2);
        pen_text(&pen, role, line);
        free(line);
        rest += length;
    }
    free(text);
    return row;
}

void view_draw_notice(struct area area, const char *cause, const char *remedy)
{
    int row = draw_centred(area, (area.height - 2) / 3, ROLE_TITLE, cause);
    draw_centred(area, row, ROLE_FAINT, remedy);
}

/* An @ in the remedy stands for the action's key. */
static void explain(const struct ui *ui, struct area area, const char *cause, const char *remedy,
                    enum action action)
{
    const char *key = strchrnul(remedy, '@');
    char *text = mem_printf("%.*s%s%s", (int)(key - remedy), remedy,
                            *key ? ui_key(ui, action).text : "", *key ? key + 1 : "");
    view_draw_notice(area, cause, text);
    free(text);
}

static void explain_no_samples(const struct view *view, struct area area)
{
    const struct ui *ui = view->ui;
    const struct amount *states = view->totals.states;
    struct window window = period_window(&ui->period);
    bool whole_run = !window.from && window.to == ui->period.now;
    if (states[STATE_RUNNING].weight + states[STATE_RUNNABLE].weight + states[STATE_BLOCKED].weight)
        explain(ui, area, "No thread was in the chosen state.", "@ shows the other states.",
                ACTION_STATES);
    else if (ui->facts.state == RUN_LOADING)
        view_draw_notice(area, "Reading the recording…", "");
    else if (ui->facts.state == RUN_PAUSED)
        explain(ui, area, "Sampling is paused.", "@ resumes it.", ACTION_PAUSE);
    else if (ui_is_live(ui) && !ui->period.frozen)
        view_draw_notice(area, "Waiting for samples…",
                         ui_event(ui)->weight_is_time && !ui_event(ui)->wall
                             ? "An idle target gives none; --wall shows where it waits."
                             : "");
    else if (ui->facts.is_stored && !view->totals.sampled_ns)
        explain(ui, area, "The daemon was not running then.", "@ widens the window.", ACTION_WIDEN);
    else if (whole_run)
        view_draw_notice(area, "There are no samples.", "");
    else
        explain(ui, area, "No samples in this window.", "@ widens it.", ACTION_WIDEN);
}

void view_explain_emptiness(const struct view *view, struct area area)
{
    const struct ui *ui = view->ui;
    const struct view_selection *selection = &ui->selection;
    const struct totals *totals = &view->totals;
    if (view_is_outdated(view))
        return;
    if (!totals->all.weight)
        explain_no_samples(view, area);
    else if (totals->idle.weight == totals->all.weight)
        explain(ui, area, "Every thread waits for work.", "@ shows those waits.", ACTION_HIDE_IDLE);
    else if (!totals->zoomed.weight && selection->switches.hide_user)
        explain(ui, area, "No kernel samples here, and user code is hidden.", "@ shows it again.",
                ACTION_HIDE_USER);
    else if (!totals->zoomed.weight && selection->zooms.count)
        explain(ui, area, "This zoom has no samples in the window.", "@ undoes it.", ACTION_BACK);
    else if (!totals->zoomed.weight && selection->switches.hide_kernel)
        explain(ui, area, "No user samples here, and the kernel is hidden.", "@ shows it again.",
                ACTION_HIDE_KERNEL);
    else if (!totals->zoomed.weight)
        view_draw_notice(area, "No sample matches --comms, --dsos and --symbols.",
                         "They compare whole names.");
    else if (!totals->shown.weight)
        explain(ui, area, "No function, library or thread matches the filter.", "@ clears it.",
                ACTION_BACK);
    else
        view_draw_notice(area, "Every row is below --percent-limit.", "");
}

void ask_for_tree(const struct view *view, struct query_job *job)
{
    job->kind = JOB_TREE;
    job->bottom_up = view->ui->bottom_up;
}

enum role function_role(const struct function *function)
{
    static const enum role roles[] = {[FUNCTION_USER] = ROLE_TEXT,
                                      [FUNCTION_KERNEL] = ROLE_KERNEL,
                                      [FUNCTION_JIT] = ROLE_JIT,
                                      [FUNCTION_INLINED] = ROLE_INLINED,
                                      [FUNCTION_MARK] = ROLE_FAINT};
    return roles[function->kind];
}

enum role share_role(double percent)
{
    return percent >= HOT_PERCENT    ? ROLE_HOT
           : percent >= WARM_PERCENT ? ROLE_WARM
           : percent > 0             ? ROLE_TEXT
                                     : ROLE_FAINT;
}

static bool begins_with_package(const struct function *function)
{
    return function->kind != FUNCTION_USER && function->kind != FUNCTION_KERNEL &&
           strchr(function->short_name, '.') && !strpbrk(function->short_name, " :");
}

/* It is the end that tells apart functions without a name, and Java's methods. */
void draw_function(struct pen *pen, enum role role, const struct function *function)
{
    if ((function->named && !begins_with_package(function)) || function->kind == FUNCTION_MARK)
        pen_text(pen, role, function->short_name);
    else
        pen_tail(pen, role, function->short_name);
}

void describe_function(struct pen *pen, const struct function *function)
{
    pen_text(pen, ROLE_TITLE, function->name);
    if (function->kind == FUNCTION_INLINED)
        pen_text(pen, ROLE_FAINT, " (inlined)");
    if (function->named && *function->module &&
        pen_room(pen) >= canvas_width(function->module) + 4) {
        pen_text(pen, ROLE_FAINT, " in ");
        pen_text(pen, ROLE_LIBRARY, function->module);
    }
}

void describe_frame(struct pen *pen, const struct view *view, const struct tree_node *node)
{
    const char *order = view->ui->bottom_up ? "from the innermost functions to their callers"
                                            : "from the outermost callers inward";
    uint64_t count = amount_count(node->total, ui_event(view->ui));
    if (node->function)
        describe_function(pen, node->function);
    else if (ui_event(view->ui)->wall)
        pen_printf(pen, ROLE_FAINT, "%s of thread time, %s",
                   figure_duration(node->total.weight).text, order);
    else
        pen_printf(pen, ROLE_FAINT, "%s sample%s, %s", figure_count(count).text, plural(count, "s"),
                   order);
    if (node->pruned)
        pen_text(pen, ROLE_FAINT, "; zoom to see further");
}

void subject_set_zoom(struct subject *subject, struct zoom zoom, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(subject->label, sizeof subject->label, format, arguments);
    va_end(arguments);
    free(subject->zoom.path);
    subject->zoom = zoom;
    subject->zoomable = true;
}

void subject_set_thread(struct subject *subject, uint32_t serial, int32_t tid, const char *name)
{
    subject->thread.serial = serial;
    subject->thread.tid = tid;
    text_copy(subject->thread.name, sizeof subject->thread.name, name);
}

void subject_zoom_to_thread(struct subject *subject)
{
    struct zoom zoom = {ZOOM_THREAD, .id = subject->thread.serial};
    if (subject->thread.tid < 0)
        subject_set_zoom(subject, zoom, "%s", subject->thread.name);
    else
        subject_set_zoom(subject, zoom, "%s (%d)", subject->thread.name, subject->thread.tid);
}

void subject_zoom_to_name(struct subject *subject)
{
    subject_set_zoom(subject, (struct zoom){ZOOM_THREAD_NAME, .name = subject->thread.name},
                     "every %s", subject->thread.name);
}

void subject_set_process(struct subject *subject, uint32_t serial, int32_t pid, const char *name)
{
    struct zoom zoom = {ZOOM_PROCESS, .id = serial};
    if (pid < 0)
        subject_set_zoom(subject, zoom, "process %s", name);
    else
        subject_set_zoom(subject, zoom, "process %s (%d)", name, pid);
}

void subject_set_module(struct subject *subject, const char *module)
{
    subject->module = module;
    subject_set_zoom(subject, (struct zoom){ZOOM_MODULE, .name = module}, "%s", module);
    subject->zoomable = *module;
}

void subject_set_function(struct subject *subject, const struct function *function)
{
    subject->function = function;
    subject->module = function->module;
    subject_set_zoom(subject, (struct zoom){ZOOM_FUNCTION, .function = function}, "%s",
                     function->short_name);
}

void subject_set_frame(struct subject *subject, const struct view *view, const struct tree *tree,
                       uint32_t node)
{
    const struct tree_node *nodes = tree->nodes.items;
    if (!node)
        return;
    subject_set_function(subject, nodes[node].function);
    /* Under a function zoom the tree shows parts of stacks, which no path can name. */
    if (view_selection_has_zoom(&view->ui->selection, ZOOM_FUNCTION))
        return;
    struct zoom zoom = {ZOOM_PATH, .bottom_up = view->ui->bottom_up};
    for (uint32_t at = node; at; at = nodes[at].parent)
        zoom.path_length++;
    zoom.path = mem_zalloc(zoom.path_length, sizeof *zoom.path);
    for (size_t i = zoom.path_length; i--; node = nodes[node].parent)
        zoom.path[i] = nodes[node].function;
    subject->zoom = zoom;
}

uint64_t child_identity(uint64_t parent_identity, uint64_t key)
{
    return hash_mix(parent_identity * 31 + key + 1);
}
