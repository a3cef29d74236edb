#include "../terminal/figures.h"
#include "../widgets/list.h"
#include "views.h"

#include <symtop/map.h>
#include <symtop/text.h>

#include <inttypes.h>
#include <string.h>

#define SHIFT_STEP 8

struct annotate {
    struct view view;
    const struct annotation *annotation; /* NULL until the first answer */
    VEC(const struct annotation_line *) shown;
    struct list list;
    bool source_only;
    bool has_source;
    bool centres; /* the next drawing, on the cursor */
    int shift;    /* columns scrolled off to the left */
};

static void arrange(struct annotate *view)
{
    const struct annotation *annotation = view->annotation;
    uint64_t file = 0, source = 0;
    size_t hottest = 0;
    view->shown.count = view->list.identities.count = 0;
    view->has_source = false;
    vec_each (line, &annotation->lines) {
        if (line->kind == LINE_FILE)
            file = hash_bytes(line->text, strlen(line->text));
        if (line->kind != LINE_INSTRUCTION)
            source = child_identity(file, line->line);
        view->has_source |= line->kind == LINE_SOURCE;
        if (line->kind != LINE_INSTRUCTION || !view->source_only || !view->has_source) {
            vec_push(&view->shown, line);
            vec_push(&view->list.identities,
                     line->kind == LINE_INSTRUCTION ? line->address : source);
        }
        if (line == &annotation->lines.items[annotation->hottest])
            hottest = view->shown.count - 1;
    }
    list_settle(&view->list);
    if (view->list.anchored || !annotation->total.weight)
        return;
    view->list.cursor = hottest;
    view->centres = true;
    if (!annotation->loading)
        list_hold(&view->list);
}

static void ask(const struct view *base, struct query_job *job)
{
    job->kind = JOB_ANNOTATION;
    query_job_set_function(job, base->ui->page_function);
}

static void take(struct view *base)
{
    struct annotate *view = (struct annotate *)base;
    view->annotation = &base->answered->answer.annotation;
    arrange(view);
}

static void draw_share(struct pen *pen, const struct annotation_line *line, struct amount part,
                       struct amount whole)
{
    struct pen cell = pen_take(pen, 6);
    double percent = amount_percent(part, whole);
    if (part.weight)
        pen_right(&cell,
                  line->kind == LINE_SOURCE || percent >= 1 ? share_role(percent) : ROLE_FAINT,
                  figure_percent(percent).text);
    pen_take(pen, 1);
}

static void draw_line(const struct annotate *view, const struct annotation_line *line,
                      struct pen *pen)
{
    const struct annotation *annotation = view->annotation;
    if (line->kind == LINE_FILE) {
        pen_text(pen, ROLE_BORDER, "── ");
        pen_tail(pen, ROLE_LIBRARY, line->text);
        return;
    }
    draw_share(pen, line, line->self, annotation->total);
    if (annotation->total.weight > annotation->self.weight)
        draw_share(pen, line, line->calls, annotation->total);
    if (line->kind == LINE_SOURCE)
        pen_printf(pen, ROLE_FAINT, "%5u  ", line->line);
    else
        pen_printf(pen, ROLE_FAINT, "%*" PRIx64 "  ", view->has_source ? 13 : 8, line->address);
    char *text = text_cleaned(line->text);
    bool sampled = line->self.weight || line->calls.weight;
    pen_text(pen,
             line->kind == LINE_INSTRUCTION ? ROLE_INSTRUCTION
             : sampled                      ? ROLE_TITLE
                                            : ROLE_TEXT,
             text + canvas_fit(text, view->shift));
    free(text);
}

static void draw_headings(const struct annotate *view, struct pen pen)
{
    const struct annotation *annotation = view->annotation;
    char samples[64];
    uint64_t count = amount_count(annotation->total, ui_event(view->view.ui));
    snprintf(samples, sizeof samples, " 100%% = %s sample%s ", figure_count(count).text,
             plural(count, "s"));
    pen_paint(&pen, ROLE_HEADING, " ");
    pen_text(&pen, ROLE_HEADING, "  SELF% ");
    if (annotation->total.weight > annotation->self.weight)
        pen_text(&pen, ROLE_HEADING, "CALLS% ");
    pen_text(&pen, ROLE_HEADING, view->has_source ? " LINE  " : " ADDRESS  ");
    if (pen_room(&pen) >= 50)
        pen_right(&pen, ROLE_HEADING, samples);
    pen_text(&pen, ROLE_HEADING_SORTED, view->view.ui->page_function->short_name);
}

static void draw(struct view *base, struct area area)
{
    struct annotate *view = (struct annotate *)base;
    const struct annotation *annotation = view->annotation;
    if (!annotation)
        return;
    const struct notice *missing = &annotation->missing;
    struct list *list = &view->list;
    draw_headings(view, pen_at(area_take_top(&area, 1), 0));
    if (!view->shown.count) {
        bool loading = annotation->loading;
        view_draw_notice(area, loading ? "Loading…" : missing->cause,
                         loading ? "" : missing->remedy);
        return;
    }
    if (*missing->cause && !annotation->loading) {
        struct area note = area_take_top(&area, area.height >= 8 ? 2 : 1);
        struct pen cause = pen_at(note, 0), remedy = pen_at(note, 1);
        pen_printf(&cause, ROLE_WARNING, " %s", missing->cause);
        pen_printf(&remedy, ROLE_FAINT, " → %s", missing->remedy);
    }
    if (view->centres)
        list->top = list->cursor - MIN(list->cursor, (size_t)area.height * 2 / 5);
    view->centres = false;
    size_t end = list_place(list, area);
    for (size_t row = list->top; row < end; row++) {
        struct pen pen = list_pen(list, row);
        draw_line(view, view->shown.items[row], &pen);
    }
}

static void describe(struct view *base, struct pen *pen)
{
    describe_function(pen, base->ui->page_function);
}

/* Source lines where there are any, else instructions. */
static uint64_t heat_of(const struct annotate *view, size_t row)
{
    const struct annotation_line *line = view->shown.items[row];
    bool counts = line->kind == (view->has_source ? LINE_SOURCE : LINE_INSTRUCTION);
    return counts ? line->self.weight + line->calls.weight : 0;
}

static bool is_cooler(const struct annotate *view, size_t a, size_t b)
{
    return heat_of(view, a) < heat_of(view, b) || (heat_of(view, a) == heat_of(view, b) && a > b);
}

/* Goes to the next cooler or hotter line; from one without samples, to the hottest. */
static void step_by_heat(struct annotate *view, bool cooler)
{
    size_t from = view->list.cursor, best = SIZE_MAX;
    bool lost = !heat_of(view, from);
    for (size_t row = 0; row < view->shown.count; row++) {
        if (!heat_of(view, row) || row == from || (!lost && is_cooler(view, row, from) != cooler))
            continue;
        if (best == SIZE_MAX || is_cooler(view, best, row) == (cooler || lost))
            best = row;
    }
    list_select(&view->list, best);
    view->centres = true;
}

static void show_instructions(struct annotate *view, bool shows)
{
    size_t row = view->list.cursor;
    while (!shows && view->has_source && row && view->shown.items[row]->kind == LINE_INSTRUCTION)
        row--;
    list_select(&view->list, row);
    view->source_only = !shows;
    view->centres = true;
    arrange(view);
}

static void act(struct view *base, enum action action)
{
    struct annotate *view = (struct annotate *)base;
    if (!view->shown.count)
        return;
    if (action == ACTION_LEFT || action == ACTION_RIGHT)
        view->shift = MAX(view->shift + (action == ACTION_LEFT ? -SHIFT_STEP : SHIFT_STEP), 0);
    else if (action == ACTION_SORT_NEXT || action == ACTION_SORT_PREVIOUS)
        step_by_heat(view, action == ACTION_SORT_NEXT);
    else if (action >= ACTION_OPEN && action <= ACTION_CLOSE_ALL)
        show_instructions(view, action == ACTION_OPEN || action == ACTION_OPEN_ALL);
    else
        list_move(&view->list, action);
}

static bool click(struct view *base, int x, int y)
{
    return list_click(&((struct annotate *)base)->list, x, y);
}

static void release(struct view *base)
{
    struct annotate *view = (struct annotate *)base;
    vec_free(&view->shown);
    list_free(&view->list);
}

const struct view_type annotate_view = {
    .title = "Annotate",
    .size = sizeof(struct annotate),
    .ask = ask,
    .take = take,
    .draw = draw,
    .describe = describe,
    .act = act,
    .click = click,
    .release = release,
    .hints = {ACTION_BACK, ACTION_SORT_PREVIOUS, ACTION_OPEN, ACTION_EARLIER, ACTION_FREEZE},
    .hint_texts = {[ACTION_SORT_PREVIOUS] = "hot lines", [ACTION_OPEN] = "instructions"},
};
