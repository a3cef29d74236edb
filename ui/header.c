#include "header.h"

#include "state/view.h"
#include "terminal/figures.h"
#include "widgets/strip.h"

#include <symtop/clock.h>

#include <inttypes.h>

static void add_tasks(const struct ui *ui, struct strip *strip)
{
    const struct run_facts *facts = &ui->facts;
    strip_add(strip, (struct piece){10, .role = ROLE_TITLE}, "%s", facts->target);
    if (ui_is_diff(ui))
        strip_add(strip, (struct piece){9, "against ", ROLE_BASELINE, .attached = true}, "%s",
                  facts->before.target);
    if (facts->state == RUN_RECORDED && *facts->host)
        strip_add(strip, (struct piece){3, "on ", .attached = true}, "%s", facts->host);
    if (facts->state == RUN_ENDED && *facts->ending)
        strip_add(strip, (struct piece){9, .role = ROLE_WARNING, .attached = true}, "%s",
                  facts->ending);
    if (facts->live_processes > 1 && ui_is_live(ui))
        strip_add(strip, (struct piece){3, .after = " processes", .action = ACTION_THREADS}, "%s",
                  figure_count(facts->live_processes).text);
    bool changed = facts->threads.started || facts->threads.exited;
    if (ui_is_live(ui))
        strip_add(strip,
                  (struct piece){6, .after = facts->threads.live == 1 ? " thread" : " threads",
                                 .action = ACTION_THREADS},
                  "%s", figure_count(facts->threads.live).text);
    if (changed)
        strip_add(strip,
                  (struct piece){5, ui_is_live(ui) ? "" : "threads ", .attached = ui_is_live(ui)},
                  "+%" PRIu64 " -%" PRIu64, facts->threads.started, facts->threads.exited);
}

static void add_states(const struct ui *ui, struct strip *strip)
{
    static const struct piece pieces[THREAD_STATE_COUNT] = {
        [STATE_RUNNING] = {8, "running ", ROLE_GRAPH, .action = ACTION_STATES},
        [STATE_RUNNABLE] = {4, "runnable ", ROLE_RUNNABLE, .action = ACTION_STATES},
        [STATE_BLOCKED] = {7, "blocked ", ROLE_BLOCKED, .action = ACTION_STATES}};
    const struct amount *states = ui->totals.states;
    struct amount whole = {0};
    for (size_t i = 0; i < THREAD_STATE_COUNT; i++)
        whole.weight += states[i].weight;
    for (size_t i = 0; i < THREAD_STATE_COUNT; i++)
        strip_add(strip, pieces[i], "%.0f%%", amount_percent(states[i], whole));
}

static void add_load(const struct ui *ui, struct strip *strip)
{
    const struct totals *totals = &ui->totals;
    const struct event_info *event = ui_event(ui);
    double cpu = MAX(totals_cpu_percent(totals, totals->all), 0);
    double kernel = MAX(totals_cpu_percent(totals, totals->kernel), 0);
    if (event->wall) {
        add_states(ui, strip);
    } else if (event->weight_is_time) {
        strip_add(strip, (struct piece){8, "CPU ", .role = ROLE_TITLE}, "%.0f%%", cpu);
        if (!event->user_only && !event->kernel_only)
            strip_add(strip, (struct piece){2, .role = ROLE_FAINT, .attached = true},
                      "(user %.0f, kernel %.0f)", cpu - kernel, kernel);
    } else if (totals->sampled_ns && ui_has_times(ui)) {
        strip_add(
            strip, (struct piece){8, .role = ROLE_TITLE, .after = " events/s"}, "%s",
            figure_rounded((double)totals->all.weight / clock_seconds(totals->sampled_ns)).text);
    }
}

static void add_event(const struct ui *ui, struct strip *strip)
{
    const struct event_info *event = ui_event(ui);
    size_t count = profile_event_count(ui->profile);
    struct piece name = {count > 1 || !event->weight_is_time ? 9 : 4, .action = ACTION_NEXT_EVENT};
    struct piece rate = {1, .role = ROLE_FAINT, .attached = true};
    if (count > 1)
        strip_add(strip, name, "%s (%zu/%zu)", event->name, ui->selection.switches.event + 1,
                  count);
    else
        strip_add(strip, name, "%s", event->wall ? "wall clock" : event->name);
    if (event->frequency)
        strip_add(strip, rate, "%" PRIu64 " Hz", event->frequency);
    else if (event->period > 1 && !event->has_fractions)
        strip_add(strip, rate, "every %s", figure_count(event->period).text);
}

static void draw_state(struct ui *ui, struct pen *pen)
{
    static const char *const names[] = {[RUN_SAMPLING] = " LIVE ",
                                        [RUN_PAUSED] = " PAUSED ",
                                        [RUN_ENDED] = " ENDED ",
                                        [RUN_LOADING] = " LOADING ",
                                        [RUN_RECORDED] = " RECORDED "};
    bool awaits_store = ui->facts.is_paged && view_is_outdated(ui->tabs[ui->tab]);
    enum run_state state = awaits_store ? RUN_LOADING : ui->facts.state;
    bool frozen = state == RUN_SAMPLING && ui->period.frozen;
    char text[32];
    if (state == RUN_LOADING && !awaits_store && ui->facts.progress >= 0)
        snprintf(text, sizeof text, " LOADING %.0f%% ", 100 * ui->facts.progress);
    else
        snprintf(text, sizeof text, "%s",
                 frozen                                ? " FROZEN "
                 : ui->facts.is_paged && !awaits_store ? " HISTORY "
                                                       : names[state]);
    struct pen whole = *pen;
    pen_right(pen, state == RUN_SAMPLING && !frozen ? ROLE_LIVE : ROLE_HELD, text);
    whole.x = whole.end;
    ui_add_button(ui, &whole, pen->end, state == RUN_PAUSED ? ACTION_PAUSE : ACTION_FREEZE);
    pen->end--;
}

void header_draw_target(struct ui *ui, struct pen pen)
{
    struct strip strip = {0};
    draw_state(ui, &pen);
    add_tasks(ui, &strip);
    add_load(ui, &strip);
    add_event(ui, &strip);
    strip_draw(&strip, ui, &pen, 3);
}

/* What is amiss outranks what is well. */
static struct piece quality(const char *label, double percent_amiss, int priority)
{
    enum role role = percent_amiss >= 10 ? ROLE_BAD : percent_amiss >= 2 ? ROLE_WARNING : ROLE_GOOD;
    return (struct piece){priority + (role == ROLE_GOOD ? 0 : 10), label, role,
                          .action = ACTION_HEALTH};
}

static void add_sample_quality(const struct ui *ui, struct strip *strip)
{
    const struct totals *totals = &ui->totals;
    uint64_t samples = totals->all.samples;
    double cut = 100 - amount_percent(totals->whole, totals->all);
    double evicted = amount_percent(totals->evicted, totals->all);
    double unnamed = amount_percent(totals->unnamed, totals->all);
    /* Waiting time is measured, not sampled. */
    if (ui_event(ui)->wall)
        strip_add(strip, (struct piece){8, .after = " of thread time"}, "%s",
                  figure_duration(totals->all.weight).text);
    else
        strip_add(strip, (struct piece){8, .after = samples == 1 ? " sample" : " samples"}, "%s",
                  figure_count(samples).text);
    if (ui->selection.switches.hide_idle)
        strip_add(strip,
                  (struct piece){20, "hidden as idle ", ROLE_ZOOM, .action = ACTION_HIDE_IDLE},
                  "%s%%", figure_percent(amount_percent(totals->idle, totals->all)).text);
    strip_add(strip, quality("lost ", totals->lost ? 100 : 0, 6), "%s",
              figure_count(totals->lost).text);
    if (!totals->all.weight)
        return;
    if (ui->facts.has_stacks)
        strip_add(strip, quality("whole stacks ", cut, 5), "%s%%", figure_percent(100 - cut).text);
    if (totals->evicted.weight)
        strip_add(strip, quality("callers given up ", evicted, 4), "%s%%",
                  figure_percent(evicted).text);
    if (totals->loading && unnamed > 0)
        strip_add(strip, quality("named ", 0, 4), "%.0f%%…", 100 - unnamed);
    else
        strip_add(strip, quality("named ", unnamed, 4), "%s%%", figure_percent(100 - unnamed).text);
}

static void add_script_quality(const struct run_facts *facts, struct strip *strip)
{
    bool is_approximate = false;
    for (size_t i = 0; i < facts->runtime_count; i++)
        is_approximate |= facts->runtimes[i].method == METHOD_APPROXIMATE;
    if (is_approximate)
        strip_add(strip, quality("", 2, 7), "script frames approximate");
    for (size_t i = 0; i < facts->runtime_count; i++) {
        if (facts->runtimes[i].method == METHOD_NONE) {
            strip_add(strip, quality("", 2, 7), "no %s frames", facts->runtimes[i].name);
            break;
        }
    }
}

void header_draw_quality(struct ui *ui, struct pen pen)
{
    const struct run_facts *facts = &ui->facts;
    struct strip strip = {0};
    add_sample_quality(ui, &strip);
    if (ui_is_diff(ui) && ui->period.has_baseline && ui->needed_samples)
        strip_add(&strip,
                  (struct piece){19, "too few to decide: needs ", ROLE_WARNING, .after = " a side"},
                  "%s", figure_count(ui->needed_samples).text);
    add_script_quality(facts, &strip);
    double unsampled =
        facts->counted_ns ? 100 * (double)facts->unsampled_ns / (double)facts->counted_ns : 0;
    if (unsampled >= 5)
        strip_add(&strip, quality("unsampled ", unsampled, 5), "%.0f%%", unsampled);
    if (facts->throttles)
        strip_add(&strip, quality("throttled ", 2, 3), "%s", figure_count(facts->throttles).text);
    if (ui_event(ui)->user_only)
        strip_add(&strip, quality("", 2, 2), "user only");
    if (facts->notice_count)
        strip_add(&strip, quality("", 2, 1), "%zu notice%s (%s)", facts->notice_count,
                  plural(facts->notice_count, "s"), ui_key(ui, ACTION_HEALTH).text);
    if (ui->own_cpu_percent >= 0 && facts->state == RUN_SAMPLING)
        strip_add(&strip, (struct piece){1, "symtop ", .after = " CPU", .action = ACTION_HEALTH},
                  "%s%%", figure_percent(ui->own_cpu_percent).text);
    strip_draw(&strip, ui, &pen, 3);
}

static void write_trail(const struct ui *ui, FILE *out)
{
    const struct view_selection *selection = &ui->selection;
    const struct query *on = &selection->switches;
    bool shows_paths = ui->tab == TAB_TREE || ui->tab == TAB_FLAME;
    const char *const switches[][2] = {
        {"processes: ", on->processes},
        {"cgroups: ", on->cgroups},
        {"user: ", on->users},
        {"comms: ", on->comms},
        {"dsos: ", on->dsos},
        {"symbols: ", on->symbols},
        {"", on->hide_kernel ? "no kernel" : NULL},
        {"", on->hide_user ? "no user" : NULL},
        {"", on->states == STATES_RUNNING ? "running only" : NULL},
        {"", on->states == STATES_WAITING ? "waiting only" : NULL},
        {"frames: ", on->frames > FRAMES_MIXED ? frame_mode_name(on->frames) : NULL},
        {"", on->inline_frames ? "inlined" : NULL},
        {"", ui->bottom_up && shows_paths ? "bottom-up" : NULL},
        {"", ui->style.by == COMPARE_BY_TIME ? "by time" : NULL},
        {"", ui->percent_of_all ? "% of all" : NULL},
    };
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (switches[i][1])
            fprintf(out, "  [%s%s]", switches[i][0], switches[i][1]);
    if (selection->zooms.count)
        fputs("  all", out);
    vec_each (texts, &selection->texts)
        fprintf(out, " › %s", texts->label);
    if (*selection->filter)
        fprintf(out, "  filter: %s", selection->filter);
}

static int tab_width(const struct ui *ui, enum tab tab, bool titled)
{
    int key = canvas_width(ui_key(ui, (enum action)(ACTION_FUNCTIONS + tab)).text);
    return key + 2 + (titled ? 1 + canvas_width(ui->tabs[tab]->type->title) : 0);
}

static void draw_tab(struct ui *ui, struct pen *pen, enum tab tab, bool titled)
{
    enum action action = (enum action)(ACTION_FUNCTIONS + tab);
    bool active = ui->tabs[tab] == ui_view(ui);
    int start = pen->x;
    pen_printf(pen, active ? ROLE_TAB_ACTIVE : ROLE_KEY, " %s ", ui_key(ui, action).text);
    if (titled)
        pen_printf(pen, active ? ROLE_TAB_ACTIVE : ROLE_TAB, "%s ", ui->tabs[tab]->type->title);
    ui_add_button(ui, pen, start, action);
}

/* The tabs lose their titles, and then their places, before the trail is cut. */
static void draw_tabs(struct ui *ui, struct pen *pen, int trail_width)
{
    const struct view *top = ui_view(ui);
    int page = ui->pages.count ? canvas_width(top->type->title) + 2 : 0;
    int full = page, brief = page;
    for (enum tab tab = 0; tab < TAB_COUNT; tab++) {
        full += tab_width(ui, tab, true);
        brief += tab_width(ui, tab, ui->tabs[tab] == top);
    }
    int room = pen_room(pen) - trail_width;
    for (enum tab tab = 0; tab < TAB_COUNT; tab++)
        if (ui->tabs[tab] == top || brief <= room)
            draw_tab(ui, pen, tab, ui->tabs[tab] == top || full <= room);
    if (page)
        pen_printf(pen, ROLE_TAB_ACTIVE, " %s ", top->type->title);
}

void header_draw_tabs(struct ui *ui, struct pen pen)
{
    char *trail = NULL;
    size_t size = 0;
    FILE *out = mem_checked(open_memstream(&trail, &size));
    write_trail(ui, out);
    fclose(out);
    int width = canvas_width(mem_checked(trail));
    draw_tabs(ui, &pen, width);
    pen_take(&pen, MAX(pen_room(&pen) - width, width > pen_room(&pen)));
    int start = pen.x;
    pen_tail(&pen, ROLE_ZOOM, trail);
    ui_add_button(ui, &pen, start, ACTION_BACK);
    free(trail);
}
