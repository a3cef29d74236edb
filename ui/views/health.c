/* What symtop could not know, why, and what to do about it. */
#include "../terminal/figures.h"
#include "../widgets/text_page.h"
#include "views.h"

#include <inttypes.h>

#define INDENT 9
#define MAX_OBJECTS 20

static void ask(const struct view *view, struct query_job *job)
{
    job->kind = JOB_HEALTH;
    job->facts = mem_zalloc(1, sizeof *job->facts);
    *job->facts = view->ui->facts;
}

static struct pen indented_line(struct text_page *page, int indent)
{
    struct pen pen = text_page_line(page);
    pen_take(&pen, indent);
    return pen;
}

static void write_remedy(struct text_page *page, int indent, const char *remedy)
{
    if (!remedy || !*remedy)
        return;
    struct pen pen = indented_line(page, indent);
    pen_text(&pen, ROLE_KEY, "→ ");
    text_page_wrap(page, pen, ROLE_TEXT, remedy);
}

static void write_finding(struct text_page *page, double percent, const char *what,
                          struct advice advice)
{
    struct pen pen = text_page_line(page);
    pen_printf(&pen,
               percent >= 10  ? ROLE_BAD
               : percent >= 2 ? ROLE_WARNING
                              : ROLE_TEXT,
               "%6s%%  ", figure_percent(percent).text);
    pen_text(&pen, ROLE_TITLE, what);
    if (advice.cause)
        text_page_wrap(page, indented_line(page, INDENT), ROLE_FAINT, advice.cause);
    write_remedy(page, INDENT, advice.remedy);
}

static void write_well(struct text_page *page, const char *text)
{
    text_page_wrap(page, indented_line(page, 1), ROLE_GOOD, text);
}

static void write_losses(struct text_page *page, const struct totals *totals)
{
    static const struct advice overflowed = {
        "the kernel's rings filled up before symtop read them",
        "use larger rings (-m), more readers (--threads), a lower rate (-F) or smaller stacks "
        "(--call-graph dwarf,8192)"};
    static const struct advice dropped = {"the kernel dropped them, although its rings had room",
                                          "a larger -m would not help"};
    const struct run_facts *facts = &page->view.ui->facts;
    char what[128];
    text_page_heading(page, "Lost samples");
    snprintf(what, sizeof what, "%s lost in this window", figure_count(totals->lost).text);
    if (totals->lost)
        write_finding(page,
                      100 * (double)totals->lost / (double)(totals->lost + totals->all.samples),
                      what, facts->rings_had_room ? dropped : overflowed);
    else
        write_well(page, "None in this window.");
    if (facts->throttles) {
        struct pen pen = indented_line(page, 1);
        pen_printf(&pen, ROLE_WARNING, "The kernel throttled sampling %s time%s.",
                   figure_count(facts->throttles).text, plural(facts->throttles, "s"));
        write_remedy(page, 1, "lower the rate (-F), or raise kernel.perf_event_max_sample_rate");
    }
}

static void write_unsampled(struct text_page *page)
{
    const struct ui *ui = page->view.ui;
    const struct run_facts *facts = &ui->facts;
    char what[128];
    if (!facts->counted_ns)
        return;
    text_page_heading(page, "Unsampled CPU time");
    snprintf(what, sizeof what, "%s of the %s that the kernel counted in this run",
             figure_duration(facts->unsampled_ns).text, figure_duration(facts->counted_ns).text);
    struct advice advice = {"a thread's last, unfinished period gives no sample, so short threads "
                            "are undercounted",
                            "as root, use --scope cpu; otherwise raise the rate (-F)"};
    if (ui_event(ui)->user_only)
        advice = (struct advice){"time in the kernel is not sampled, nor is the last, unfinished "
                                 "period of each thread",
                                 "run as root, or set kernel.perf_event_paranoid to 1; for short "
                                 "threads, raise the rate (-F)"};
    double percent = 100 * (double)facts->unsampled_ns / (double)facts->counted_ns;
    write_finding(page, percent, what, percent >= 1 ? advice : (struct advice){0});
}

static const char *object_title(const struct health_row *row)
{
    return *row->object_name ? row->object_name : "no frames at all";
}

/* One cause, summed across objects, and then the heaviest of them. */
static void write_cause(struct text_page *page, const struct health *health,
                        const struct health_row *cause)
{
    size_t others = cause->other_objects, listed = 0;
    char *title =
        others ? mem_printf("%s and %zu other%s", object_title(cause), others, plural(others, "s"))
               : mem_strdup(object_title(cause));
    write_finding(page, amount_percent(cause->amount, health->totals.all), title, cause->advice);
    free(title);
    vec_each (row, &health->rows) {
        if (!others || !health_same_cause(row, cause) || ++listed > MAX_OBJECTS)
            continue;
        struct pen pen = indented_line(page, INDENT);
        pen_printf(&pen, ROLE_FAINT, "%5s%%  ",
                   figure_percent(amount_percent(row->amount, health->totals.all)).text);
        pen_text(&pen, ROLE_LIBRARY, object_title(row));
        /* A remedy may name the object's own package. */
        if (row->advice.remedy != cause->advice.remedy)
            write_remedy(page, INDENT + 8, row->advice.remedy);
    }
    if (listed > MAX_OBJECTS) {
        struct pen pen = indented_line(page, INDENT + 8);
        pen_printf(&pen, ROLE_FAINT, "and %zu smaller ones", listed - MAX_OBJECTS);
    }
}

static void write_causes(struct text_page *page, const struct health *health, bool cut)
{
    size_t count = 0;
    vec_each (cause, &health->causes) {
        if ((cause->cut != STACK_WHOLE) == cut) {
            write_cause(page, health, cause);
            count++;
        }
    }
    if (!count)
        write_well(page, cut && !page->view.ui->facts.has_stacks
                             ? "The samples were taken without stacks."
                             : "None in this window.");
}

static void write_runtimes(struct text_page *page)
{
    static const char *const methods[] = {
        [METHOD_NONE] = "not read",
        [METHOD_APPROXIMATE] = "approximate: read a moment after each sample",
        [METHOD_EXACT] = "exact",
    };
    const struct run_facts *facts = &page->view.ui->facts;
    if (facts->runtime_count)
        text_page_heading(page, "Script frames");
    for (size_t i = 0; i < facts->runtime_count; i++) {
        const struct runtime_facts *runtime = &facts->runtimes[i];
        char *text =
            mem_printf("%s %s in %s process%s, %s. %s of the run's %s sample%s in it have them.",
                       runtime->name, runtime->version, figure_count(runtime->processes).text,
                       plural(runtime->processes, "es"),
                       methods[runtime->method <= METHOD_EXACT ? runtime->method : METHOD_NONE],
                       figure_count(runtime->resolved).text, figure_count(runtime->samples).text,
                       plural(runtime->samples, "s"));
        text_page_wrap(page, indented_line(page, 1),
                       runtime->method == METHOD_EXACT ? ROLE_GOOD : ROLE_WARNING, text);
        free(text);
    }
}

static void write_notices(struct text_page *page)
{
    const struct run_facts *facts = &page->view.ui->facts;
    if (facts->notice_count)
        text_page_heading(page, "Notices");
    for (size_t i = 0; i < facts->notice_count; i++) {
        text_page_wrap(page, indented_line(page, 1), ROLE_WARNING, facts->notices[i].cause);
        write_remedy(page, 1, facts->notices[i].remedy);
    }
}

static void write_capture(struct text_page *page)
{
    const struct run_facts *facts = &page->view.ui->facts;
    if (!facts->reader_count)
        return;
    text_page_heading(page, "Capture");
    char *summary = mem_printf(
        "Scope %s; %s counters opened and %s closed; %s bytes of stack a sample. symtop has used "
        "%s of CPU in %s.",
        facts->scope, figure_count(facts->counters.opened).text,
        figure_count(facts->counters.closed).text, figure_count(facts->stack_bytes).text,
        figure_duration(facts->own_cpu_ns).text, figure_duration(facts->elapsed_ns).text);
    text_page_wrap(page, indented_line(page, 1), ROLE_TEXT, summary);
    free(summary);
    struct pen pen = text_page_line(page);
    pen_printf(&pen, ROLE_FAINT, " READER %11s %9s %6s  CPUS", "SAMPLES", "WAKE-UPS", "BYTES");
    for (size_t i = 0; i < facts->reader_count; i++) {
        const struct reader_counts *reader = &facts->readers[i];
        pen = text_page_line(page);
        pen_printf(&pen, ROLE_TEXT, " %6zu %11s %9s %6s  %s", i + 1,
                   figure_count(reader->samples).text, figure_count(reader->wakeups).text,
                   figure_rounded((double)reader->bytes).text, reader->cpus);
    }
}

static void write_health(struct text_page *page)
{
    const struct health *health = &page->view.answered->answer.health;
    const struct warnings *messages = &page->view.ui->messages;
    write_notices(page);
    write_losses(page, &health->totals);
    write_unsampled(page);
    text_page_heading(page, "Cut stacks");
    write_causes(page, health, true);
    text_page_heading(page, "Unnamed code");
    write_causes(page, health, false);
    write_runtimes(page);
    write_capture(page);
    if (messages->texts.count)
        text_page_heading(page, "Messages");
    vec_each (text, &messages->texts)
        text_page_wrap(page, indented_line(page, 1), ROLE_TEXT, *text);
}

static void draw(struct view *view, struct area area)
{
    if (view->answered)
        text_page_draw((struct text_page *)view, area, write_health);
}

const struct view_type health_view = {
    .title = "Health",
    .size = sizeof(struct text_page),
    .ask = ask,
    .draw = draw,
    .act = text_page_act,
    .hints = {ACTION_BACK, ACTION_PAGE_UP, ACTION_EARLIER, ACTION_FREEZE},
};
