#include "timeline_graph.h"

#include "commands.h"
#include "state/view.h"
#include "terminal/figures.h"

#include <symtop/clock.h>
#include <symtop/when.h>

#include <math.h>
#include <string.h>

static size_t column_at(const struct timeline *timeline, int x)
{
    int cell = MIN(MAX(x - timeline->cells.x, 0), timeline->cells.width - 1);
    return (size_t)cell * timeline->columns.count / (size_t)timeline->cells.width;
}

static struct window time_at(const struct timeline *timeline, int x)
{
    uint64_t from = timeline->from + column_at(timeline, x) * timeline->column_ns;
    return (struct window){from, from + timeline->column_ns};
}

static bool shows(const struct timeline *timeline, int x, struct window window)
{
    if (x < timeline->cells.x || !timeline->cells.width)
        return false;
    struct window time = time_at(timeline, x);
    return time.from < window.to && window.from < time.to;
}

/* Weight a nanosecond. A sliver of a column would give a wild rate, so it counts as a bucket. */
static double rate_of(const struct timeline_column *column, uint64_t weight)
{
    /* For a clock, this makes up for lost samples. */
    double factor = MAX(column->cpu_ns_per_weight, 1);
    return factor * (double)weight / (double)MAX(column->sampled_ns, BUCKET_NS);
}

static struct timeline_column peak_of(const struct timeline *timeline)
{
    struct timeline_column peak = {0};
    vec_each (column, &timeline->columns)
        if (rate_of(column, column->shown.weight) > rate_of(&peak, peak.shown.weight))
            peak = *column;
    return peak;
}

/* Heights in eighths of a cell; anything at all shows. */
static int height_of(double rate, double scale)
{
    return rate > 0 ? MAX((int)lround(rate * scale), 1) : 0;
}

/* `tops` are where the states end, counted from this cell's floor. */
static void draw_states_cell(struct pen *pen, const int tops[THREAD_STATE_COUNT])
{
    static const enum role roles[THREAD_STATE_COUNT] = {ROLE_GRAPH, ROLE_RUNNABLE, ROLE_BLOCKED};
    size_t low = 0, high = 0;
    while (low < STATE_BLOCKED && tops[low] <= 0)
        low++;
    while (high < STATE_BLOCKED && tops[high] < 8)
        high++;
    if (low == STATE_BLOCKED && tops[low] >= 8)
        pen_shade(pen, ROLE_BLOCKED);
    else if (low < high && tops[high] >= 8)
        pen_stacked_level(pen, roles[low], tops[low], roles[high]);
    else
        pen_level(pen, roles[tops[low] * 2 >= tops[high] ? low : high], tops[high]);
}

static void draw_column(struct ui *ui, struct area graph, int x, double scale, bool by_state)
{
    const struct timeline_column *column = &ui->timeline.columns.items[column_at(&ui->timeline, x)];
    bool inside = shows(&ui->timeline, x, period_window(&ui->period));
    int height = height_of(rate_of(column, column->shown.weight), scale);
    for (int level = 0; level < graph.height; level++) {
        struct pen pen =
            pen_at((struct area){x, graph.y, 1, graph.height}, graph.height - 1 - level);
        int tops[THREAD_STATE_COUNT];
        uint64_t sum = 0;
        for (size_t state = 0; state < THREAD_STATE_COUNT; state++) {
            sum += column->state_weight[state];
            tops[state] = height_of(rate_of(column, sum), scale) - 8 * level;
        }
        if (!column->sampled_ns && !height)
            pen_text(&pen, ROLE_FAINT, level ? " " : "·");
        else if (by_state && inside)
            draw_states_cell(&pen, tops);
        else
            pen_level(&pen,
                      column->lost ? ROLE_HOT
                      : inside     ? ROLE_GRAPH
                                   : ROLE_GRAPH_OUTSIDE,
                      height - 8 * level);
    }
}

static void draw_graph(struct ui *ui, struct area graph)
{
    const struct timeline *timeline = &ui->timeline;
    struct timeline_column peak = peak_of(timeline);
    double scale = peak.shown.weight ? 8 * graph.height / rate_of(&peak, peak.shown.weight) : 0;
    bool by_state = ui_event(ui)->wall && !view_selection_is_partial(&ui->selection) &&
                    ui->selection.switches.states == STATES_ALL;
    for (int i = 0; i < timeline->cells.width; i++)
        draw_column(ui, graph, timeline->cells.x + i, scale, by_state);
}

/* The day is named unless it is that of `beside`. */
static struct time_text name_time(uint64_t time, uint64_t beside, bool with_tenths)
{
    bool is_same_day =
        strncmp(time_in_full(time).text, time_in_full(beside).text, strlen("2026-12-24")) == 0;
    struct time_text result = is_same_day ? time_on_clock(time) : time_with_day(time);
    if (with_tenths)
        snprintf(result.text + strlen(result.text), sizeof ".0", ".%u",
                 (unsigned)(time / BUCKET_NS % 10));
    return result;
}

static void name_span(const struct ui *ui, struct window window, char *text, size_t size)
{
    uint64_t from = ui_time_of_day(ui, window.from), length = window.to - window.from;
    bool is_short = length < 10 * NS_PER_S;
    uint64_t elapsed = run_elapsed(&ui->facts, window.from);
    if (from)
        snprintf(text, size, "[%s–%s]", name_time(from, clock_read(CLOCK_REALTIME), is_short).text,
                 name_time(from + length, from, is_short).text);
    else
        snprintf(text, size, "[%s–%s]", figure_moment(elapsed).text,
                 figure_moment(elapsed + length).text);
}

/* The time at the axis's left end. */
static void name_start(const struct ui *ui, int cells, char *text, size_t size)
{
    const struct timeline *timeline = &ui->timeline;
    uint64_t span = ui_is_live(ui) ? (unsigned)cells * timeline->column_ns : 0;
    uint64_t time = ui_time_of_day(ui, timeline->from);
    if (time && span)
        time += timeline->columns.count * timeline->column_ns - span;
    if (time)
        snprintf(text, size, "%s", name_time(time, clock_read(CLOCK_REALTIME), false).text);
    else
        snprintf(text, size, "%s%s", span ? "-" : "", figure_duration(span).text);
}

static void name_window(const struct ui *ui, char *text, size_t size)
{
    const struct period *period = &ui->period;
    const struct view *tab = ui->tabs[ui->tab];
    struct window window = period_window(period), covered = tab->totals.window;
    /* Old buckets are coarse, so the figures may cover more than was asked for. */
    if (!view_is_stale(tab) && covered.from < covered.to)
        window = (struct window){MIN(window.from, covered.from), MAX(window.to, covered.to)};
    struct figure length = figure_duration(window.to - window.from);
    if (period->frozen || ui->facts.is_paged)
        name_span(ui, window, text, size);
    else if (ui_is_diff(ui) && window.from == ui->facts.before.after_from)
        snprintf(text, size, "[after %s]", length.text);
    else if (window.from == period->horizon && (period->span == SPAN_ALL || !ui_is_live(ui)))
        snprintf(text, size, "[all %s]", length.text);
    else
        snprintf(text, size, "[last %s]", length.text);
}

static void name_scale(const struct ui *ui, char *text, size_t size)
{
    const struct event_info *event = ui_event(ui);
    struct timeline_column peak = peak_of(&ui->timeline);
    double rate = rate_of(&peak, peak.shown.weight);
    if (!peak.shown.weight)
        *text = '\0';
    else if (event->wall)
        snprintf(text, size, "peak %.1f threads ", rate);
    else if (event->weight_is_time)
        snprintf(text, size, "peak %.0f%% CPU ", 100 * rate);
    else
        snprintf(text, size, "peak %s/s ", figure_rounded(rate * (double)NS_PER_S).text);
}

/* The cells from `x` to `end` that a window takes on the axis, with its label. */
struct axis_span {
    int x, end;
};

static struct axis_span stretch_of(const struct timeline *timeline, struct window window)
{
    int end = timeline->area.x + timeline->area.width;
    struct axis_span stretch = {end, end};
    for (int x = timeline->cells.x; x < end; x++)
        if (shows(timeline, x, window))
            stretch = (struct axis_span){MIN(stretch.x, x), x + 1};
    return stretch;
}

static bool overlap(struct axis_span a, struct axis_span b)
{
    return a.x < b.end && b.x < a.end;
}

/* Inside the stretch, or else beside it. */
static struct axis_span place_label(struct axis_span marked, const char *label,
                                    struct axis_span taken, int axis_width)
{
    int width = canvas_width(label), middle = (marked.x + marked.end - width) / 2;
    const struct axis_span places[] = {{middle, middle + width},
                                       {marked.x - width, marked.x},
                                       {marked.end, marked.end + width},
                                       {taken.x - width, taken.x},
                                       {taken.end, taken.end + width}};
    for (size_t i = marked.end - marked.x >= width + 2 ? 0 : 1; i < COUNT_OF(places); i++)
        if (places[i].x >= 0 && places[i].end <= axis_width && !overlap(places[i], taken))
            return places[i];
    return (struct axis_span){0, MIN(width, axis_width)};
}

static struct axis_span joined(struct axis_span a, struct axis_span b)
{
    return (struct axis_span){MIN(a.x, b.x), MAX(a.end, b.end)};
}

static struct pen pen_over(struct axis_span stretch, int y)
{
    return (struct pen){stretch.x, y, stretch.end, false};
}

static void draw_axis(struct ui *ui, struct pen axis)
{
    const struct period *period = &ui->period;
    char label[144], scale[48], edge[64], start[120];
    name_window(ui, label, sizeof label);
    struct axis_span window = stretch_of(&ui->timeline, period_window(period));
    struct axis_span named = place_label(window, label, (struct axis_span){0}, axis.end);
    struct axis_span taken = joined(window, named);
    struct pen pen = pen_over(window, axis.y);
    pen_paint(&axis, ROLE_BORDER, "─");
    pen_paint(&pen, ROLE_GRAPH, "━");
    if (period->has_baseline) {
        struct axis_span baseline = stretch_of(&ui->timeline, period->baseline);
        pen = pen_over(baseline, axis.y);
        pen_paint(&pen, ROLE_BASELINE, "═");
        pen = pen_over(place_label(baseline, " baseline ", taken, axis.end), axis.y);
        taken = joined(taken, joined(baseline, (struct axis_span){pen.x, pen.end}));
        pen_text(&pen, ROLE_BASELINE, " baseline ");
    }
    name_scale(ui, scale, sizeof scale);
    name_start(ui, axis.end, edge, sizeof edge);
    snprintf(start, sizeof start, "%s  %s", edge, scale);
    /* A window from the very start has cells to spare. */
    bool spare = !window.x && !period->has_baseline && canvas_width(start) + 2 < named.x;
    if (spare || canvas_width(start) <= taken.x)
        pen_text(&axis, ROLE_FAINT, start);
    pen = pen_over(named, axis.y);
    pen_text(&pen, ROLE_TITLE, label);
}

void timeline_draw(struct ui *ui, struct area area)
{
    struct timeline *timeline = &ui->timeline;
    timeline->area = timeline->cells = area;
    if (!area.height)
        return;
    /* A live run scrolls in from the right; a finished one is stretched to the whole width. */
    if (ui_is_live(ui) || !timeline->columns.count)
        area_take_left(&timeline->cells, MAX(area.width - (int)timeline->columns.count, 0));
    draw_axis(ui, pen_at(area_take_bottom(&area, 1), 0));
    draw_graph(ui, area);
}

/* A click moves the window there, and a drag makes it what was dragged over. */
static void select_time(struct ui *ui, int pressed_x, int released_x)
{
    struct period *period = &ui->period;
    struct window first = time_at(&ui->timeline, MIN(pressed_x, released_x));
    struct window last = time_at(&ui->timeline, MAX(pressed_x, released_x));
    if (pressed_x != released_x)
        period_set_span(period, MIN(last.to, period->now) - first.from);
    else if (period->span >= period->now - period->horizon)
        period_set_span(period, MAX(NS_PER_S, last.to - last.from));
    period_freeze_at(period,
                     pressed_x != released_x ? last.to : (last.from + last.to + period->span) / 2);
    ui_query_changed(ui);
}

bool timeline_point(struct ui *ui, struct pointer pointer)
{
    struct timeline *timeline = &ui->timeline;
    bool dragged = timeline->dragging && pointer.kind == POINTER_RELEASE;
    timeline->dragging = false;
    if (!timeline->cells.width || !timeline->columns.count ||
        (!dragged && !area_holds(timeline->area, pointer.x, pointer.y)))
        return false;
    if (dragged) {
        select_time(ui, timeline->drag_x, pointer.x);
    } else if (pointer.kind == POINTER_PRESS) {
        timeline->dragging = true;
        timeline->drag_x = pointer.x;
    } else if (pointer.kind == POINTER_WHEEL_UP || pointer.kind == POINTER_WHEEL_DOWN) {
        action_run(ui, pointer.kind == POINTER_WHEEL_UP ? ACTION_SHRINK : ACTION_WIDEN);
    }
    return true;
}
