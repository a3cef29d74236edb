#include "../screen.h"
#include "../widgets/figures.h"
#include "../widgets/outline.h"
#include "family.h"

#include <symtop/clock.h>

/* How long a newborn is marked as one. */
#define YOUTH_NS (10 * NS_PER_S)

struct threads_view {
    struct outline outline;
    struct family family;
};

static const struct member *member_at(const struct outline *outline, uint32_t index)
{
    return &((const struct threads_view *)outline)->family.members.items[index];
}

static bool is_crowd(const struct member *member)
{
    return member->kind == MEMBER_THREAD_CROWD || member->kind == MEMBER_PROCESS_CROWD;
}

static bool has_exited(const struct view *view, const struct member *member)
{
    return member->ended <= view->totals.window.to;
}

/* At the window's end or its own; of a crowd, the mean lifetime. Negative where unknown. */
static int64_t age_of(const struct view *view, const struct member *member)
{
    if (is_crowd(member))
        return member->lifetime_count ? (int64_t)(member->lifetimes_ns / member->lifetime_count)
                                      : -1;
    if (member->row->born == INT64_MIN)
        return -1;
    return MAX((int64_t)MIN(member->ended, view->totals.window.to) - member->row->born, 0);
}

static struct outline_node shape(const struct outline *outline, uint32_t index)
{
    const struct member *member = member_at(outline, index);
    return (struct outline_node){member->first_child, member->next_sibling, member->key,
                                 member->family_weight > 0 || !member->parent};
}

static struct measures measures_of(const struct member *member)
{
    return (struct measures){member->amount,          member->amount,          member->amount,
                             member->baseline_weight, member->baseline_weight, member->trend};
}

static struct rank rank(const struct outline *outline, uint32_t index)
{
    const struct grid *grid = &outline->grid;
    const struct member *member = member_at(outline, index);
    struct measures measures = measures_of(member);
    /* An idle parent rises with its busy children. */
    if (grid->sort != COLUMN_CHANGE)
        measures.self.weight = measures.lead.weight = member->family_weight;
    struct rank rank = grid_rank(grid, &measures, index);
    if (grid->sort == COLUMN_NAME)
        rank.text = member->name;
    else if (grid->sort == COLUMN_HOTTEST)
        rank.text = member->hottest ? member->hottest->short_name : "\x7f";
    else if (grid->sort == COLUMN_AGE)
        rank.number = (double)age_of(&grid->view, member);
    else if (grid->sort == COLUMN_STATES)
        rank.number = (double)member->states[STATE_RUNNING];
    return rank;
}

static void arrange(struct grid *grid)
{
    static const struct outline_type type = {shape, rank, false, false};
    outline_arrange((struct outline *)grid, &type, false);
}

static struct measures measure(const struct grid *grid, size_t row)
{
    const struct outline *outline = (const struct outline *)grid;
    return measures_of(member_at(outline, outline->lines.items[row].node));
}

static struct figure spawn_rate(const struct view *view, const struct member *crowd)
{
    double seconds = clock_seconds(view->totals.window.to - view->totals.window.from);
    return figure_rounded(seconds > 0 ? (double)crowd->births / seconds : 0);
}

static void draw_name(const struct view *view, const struct member *member, struct pen *pen)
{
    const struct thread_row *row = member->row;
    bool exited = !is_crowd(member) && has_exited(view, member);
    bool is_process = member->kind == MEMBER_PROCESS || member->kind == MEMBER_PROCESS_CROWD;
    pen_text(pen,
             exited       ? ROLE_FAINT
             : is_process ? ROLE_TITLE
                          : ROLE_TEXT,
             *member->name ? member->name : "?");
    if (is_crowd(member)) {
        pen_printf(pen, ROLE_ZOOM, " ×%s", figure_count(member->count).text);
        if (member->births)
            pen_printf(pen, ROLE_FAINT, " %s/s", spawn_rate(view, member).text);
        return;
    }
    int32_t id = is_process ? row->pid : row->tid;
    const char *mark = exited                                                         ? " exited"
                       : row->born_in_run && age_of(view, member) < (int64_t)YOUTH_NS ? " new"
                                                                                      : "";
    char number[16] = "";
    if (id >= 0)
        snprintf(number, sizeof number, " %d", id);
    if (pen_room(pen) >= canvas_width(number) + canvas_width(mark))
        pen_text(pen, ROLE_FAINT, number);
    pen_text(pen, exited ? ROLE_WARNING : ROLE_GOOD, mark);
}

static void draw_states(const struct member *member, struct pen *pen)
{
    static const enum role roles[THREAD_STATE_COUNT] = {ROLE_GRAPH, ROLE_RUNNABLE, ROLE_BLOCKED};
    const uint64_t *states = member->states;
    uint64_t whole = states[STATE_RUNNING] + states[STATE_RUNNABLE] + states[STATE_BLOCKED];
    for (size_t i = 0; whole && i < THREAD_STATE_COUNT; i++)
        pen_printf(pen, states[i] ? roles[i] : ROLE_FAINT, "%*.0f", i ? 4 : 3,
                   100 * (double)states[i] / (double)whole);
}

static void draw_cell(const struct grid *grid, size_t row, enum column_id id, struct pen *pen)
{
    const struct outline *outline = (const struct outline *)grid;
    const struct member *member = member_at(outline, outline->lines.items[row].node);
    int64_t age = age_of(&grid->view, member);
    if (id == COLUMN_NAME) {
        outline_draw_prefix(outline, row, pen);
        draw_name(&grid->view, member, pen);
    } else if (id == COLUMN_STATES) {
        draw_states(member, pen);
    } else if (id == COLUMN_AGE && age >= 0) {
        pen_right(pen, ROLE_FAINT, figure_duration((uint64_t)age).text);
    } else if (id == COLUMN_HOTTEST && member->hottest) {
        draw_function(pen, function_role(member->hottest), member->hottest);
    }
}

static void ask(const struct view *view __attribute__((unused)), struct question *question)
{
    question->kind = ASK_THREADS;
}

static void take(struct view *base)
{
    static const struct grid_type type = {arrange, measure, draw_cell};
    struct threads_view *view = (struct threads_view *)base;
    struct grid *grid = &view->outline.grid;
    const struct thread_table *table = &base->answered->answer.threads;
    family_build(&view->family, table, base->ui->period.now);
    grid_begin(grid, &type, &table->totals);
    grid_add(grid, COLUMN_CHANGE, NULL);
    grid_add(grid, COLUMN_BASELINE, NULL);
    grid_add(grid, COLUMN_SELF, "SHARE%");
    grid_add(grid, COLUMN_SAMPLES, NULL);
    grid_add(grid, COLUMN_LOAD, NULL);
    grid_add(grid, COLUMN_STATES, NULL);
    grid_add(grid, COLUMN_BAR, NULL);
    grid_add(grid, COLUMN_TREND, NULL);
    grid_add(grid, COLUMN_AGE, NULL);
    grid_add(grid, COLUMN_NAME, "PROCESS OR THREAD");
    grid_add(grid, COLUMN_HOTTEST, NULL);
    grid_finish(grid, COLUMN_SELF);
}

static void describe(struct view *view, struct pen *pen)
{
    const struct outline_line *line = outline_selected((struct outline *)view);
    if (!line)
        return;
    const struct member *member = member_at((struct outline *)view, line->node);
    const struct thread_row *row = member->row;
    pen_text(pen, ROLE_TITLE, member->name);
    if (is_crowd(member))
        pen_printf(pen, ROLE_FAINT, ": %s short-lived %s, %s started a second",
                   figure_count(member->count).text,
                   member->kind == MEMBER_THREAD_CROWD ? "threads" : "processes",
                   spawn_rate(view, member).text);
    else if (row->pid >= 0 && member->kind == MEMBER_THREAD)
        pen_printf(pen, ROLE_FAINT, ": thread %d of process %d", row->tid, row->pid);
    else if (row->pid >= 0)
        pen_printf(pen, ROLE_FAINT, ": process %d, %s thread%s in this window", row->pid,
                   figure_count(member->count).text, plural(member->count, "s"));
    if (member->family_weight > member->amount.weight)
        pen_printf(pen, ROLE_FAINT, "; %s%% with descendants",
                   figure_percent(view_percent(view, member->family_weight)).text);
}

static void subject(struct view *view, struct subject *subject)
{
    struct outline *outline = (struct outline *)view;
    const struct outline_line *line = outline_selected(outline);
    if (!line)
        return;
    const struct member *member = member_at(outline, line->node);
    const struct thread_row *row = member->row;
    list_hold(&outline->grid.list);
    subject->function = member->hottest;
    subject->module = member->hottest ? member->hottest->module : NULL;
    subject_set_thread(subject, member->kind == MEMBER_THREAD ? row->thread : 0, row->tid,
                       member->name);
    if (is_crowd(member))
        subject_zoom_to_name(subject);
    else if (member->kind == MEMBER_THREAD)
        subject_zoom_to_thread(subject);
    else
        subject_set_process(subject, row->process, row->pid, member->name);
}

static void release(struct view *base)
{
    struct threads_view *view = (struct threads_view *)base;
    family_free(&view->family);
    outline_release(&view->outline);
}

const struct view_type threads_view = {
    .title = "Threads",
    .size = sizeof(struct threads_view),
    .ask = ask,
    .take = take,
    .draw = grid_draw,
    .describe = describe,
    .act = outline_act,
    .click = grid_click,
    .subject = subject,
    .release = release,
    .hints = {ACTION_FILTER, ACTION_ZOOM, ACTION_BACK, ACTION_ZOOM_NAME, ACTION_OPEN,
              ACTION_EARLIER, ACTION_SORT_PREVIOUS, ACTION_BASELINE, ACTION_SAVE, ACTION_FREEZE},
};
