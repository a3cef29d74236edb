#include "sampling_gaps.h"

#include "switch_rate.h"

#include <symtop/capstone_library.h>
#include <symtop/clock.h>

#include <stdatomic.h>

/* Smaller gaps are the ordinary remainders of periods. */
#define NOTABLE_UNSAMPLED_PERCENT 5
#define NOTABLE_UNSAMPLED_NS (20 * NS_PER_MS)
#define NOTABLE_CUT_PERCENT 1
/* Each costs some 10 µs in a virtual machine, so these are a fifth of the time. */
#define NOTABLE_SWITCH_RATE 20000
#define SMALL_STACK_BYTES 8192

struct sampling_gaps {
    struct engine *engine;
    const struct live_options *options;
    const struct plan *plan;
    struct monitor *monitor;
    struct readers *readers;
    struct counter_totals at_origin[MAX_RING_SETS];
    uint64_t unreported_losses;
    struct switch_rate switch_rate;
    bool has_told_of_switches;
    _Atomic uint64_t counted_ns, unsampled_ns;
    atomic_bool rings_had_room;
};

static struct counter_totals totals_since_origin(struct sampling_gaps *gaps, size_t set)
{
    const struct counter_totals *base = &gaps->at_origin[set];
    struct counter_totals now = monitor_totals(gaps->monitor, set);
    return (struct counter_totals){.count = now.count - base->count,
                                   .enabled_ns = now.enabled_ns - base->enabled_ns,
                                   .running_ns = now.running_ns - base->running_ns,
                                   .lost = now.lost - base->lost};
}

static bool has_small_rings(const struct plan *plan)
{
    return plan->sets[0].ring.size < plan->wanted_ring_size;
}

static void report_plan(const struct sampling_gaps *gaps)
{
    const struct plan *plan = gaps->plan;
    const struct sampling_options *sampling = &gaps->options->sampling;
    if (!plan->permissions.kernel)
        engine_notice(gaps->engine, NOTICE_KERNEL_NOT_SAMPLED, permissions_paranoia());
    if (has_small_rings(plan))
        engine_notice(gaps->engine, NOTICE_SMALL_RINGS, sampling->ring_size ? "-m" : "each buffer",
                      plan->sets[0].ring.size / 1024);
    if (plan_stack_bytes(plan) < plan->wanted_stack_bytes)
        engine_notice(gaps->engine, NOTICE_SMALL_STACK_COPIES, plan_stack_bytes(plan));
    if (plan->events[0].frequency < sampling->frequency)
        engine_notice(gaps->engine, NOTICE_RATE_LOWERED, plan->events[0].frequency);
    if (plan_has_round_period(plan))
        engine_notice(gaps->engine, NOTICE_ROUND_PERIOD, sampling->period);
}

struct sampling_gaps *sampling_gaps_new(struct engine *engine, const struct live_options *options,
                                        const struct plan *plan, struct monitor *monitor,
                                        struct readers *readers)
{
    struct sampling_gaps *gaps = mem_zalloc(1, sizeof *gaps);
    *gaps = (struct sampling_gaps){
        .engine = engine, .options = options, .plan = plan, .monitor = monitor, .readers = readers};
    for (size_t i = 0; i < plan->event_count; i++)
        gaps->at_origin[i] = monitor_totals(monitor, i);
    size_t side_band = (size_t)(plan->side_band - plan->sets);
    gaps->at_origin[side_band] = monitor_totals(monitor, side_band);
    report_plan(gaps);
    return gaps;
}

void sampling_gaps_free(struct sampling_gaps *gaps)
{
    free(gaps);
}

void sampling_gaps_describe(const struct sampling_gaps *gaps, struct run_facts *facts)
{
    facts->counted_ns = gaps->counted_ns;
    facts->unsampled_ns = gaps->unsampled_ns;
    facts->rings_had_room = gaps->rings_had_room;
}

/* Only a counter that belongs to a thread loses the remainder of its period when that ends. */
static bool can_measure_unsampled(const struct sampling_gaps *gaps)
{
    const struct plan *plan = gaps->plan;
    const struct event_info *event = &plan->events[0];
    bool is_narrowed = event->kernel_only || (event->user_only && plan->permissions.kernel);
    return plan->sets[0].mode != COUNTERS_PER_CPU && event->weight_is_time && !is_narrowed &&
           !event->wall && !plan->sets[0].ring.backward;
}

static double percent(uint64_t part, uint64_t whole)
{
    return 100 * (double)part / (double)MAX(whole, 1);
}

static void report_unsampled(struct sampling_gaps *gaps)
{
    struct counter_totals totals = totals_since_origin(gaps, 0);
    readers_catch_up(gaps->readers);
    struct reader_sums sums = readers_sum(gaps->readers);
    uint64_t lost = MAX(sums.lost[0], totals.lost);
    double weight = (double)sums.delivered_weight * (1 + percent(lost, sums.samples) / 100);
    uint64_t sampled = (uint64_t)(weight * percent(totals.running_ns, totals.count) / 100);
    uint64_t unopened = monitor_unopened_time(gaps->monitor);
    gaps->counted_ns = totals.running_ns + unopened;
    gaps->unsampled_ns = totals.running_ns - MIN(sampled, totals.running_ns) + unopened;

    const struct permissions *permissions = &gaps->plan->permissions;
    double share = percent(gaps->unsampled_ns, gaps->counted_ns);
    if (share >= NOTABLE_UNSAMPLED_PERCENT && gaps->unsampled_ns >= NOTABLE_UNSAMPLED_NS)
        engine_notice(gaps->engine, NOTICE_UNSAMPLED_TIME, share,
                      permissions->kernel ? "" : " or in the kernel",
                      permissions->machine ? "use --scope cpu"
                                           : "run symtop as root with --scope cpu");
}

/* How long the set's counters should have run, at least. 0 where that cannot be told. */
static uint64_t wanted_time(struct sampling_gaps *gaps, const struct ring_set *set,
                            const struct counter_totals *totals)
{
    const struct plan *plan = gaps->plan;
    if (set->mode == COUNTERS_PER_CPU)
        return totals->enabled_ns;
    /* A thread's counter for one CPU is enabled, and not running, while the thread is on another.
     * So only the sum over all CPUs tells. */
    if (set->rings.count < cpus_count(&plan->online))
        return 0;
    uint64_t enabled = totals->enabled_ns / set->rings.count;
    /* That misses some time of children that have exited. The side band's counters follow the same
     * threads and always run, but through pauses too. */
    if (set->mode != plan->side_band->mode || monitor_has_paused(gaps->monitor))
        return enabled;
    size_t side_band = (size_t)(plan->side_band - plan->sets);
    return MAX(enabled, totals_since_origin(gaps, side_band).running_ns);
}

/* The kernel takes turns among more hardware events than it has counters for. */
static void report_multiplexing(struct sampling_gaps *gaps)
{
    const struct plan *plan = gaps->plan;
    const struct event_info *worst = NULL;
    double least_share = 100 - NOTABLE_UNSAMPLED_PERCENT;
    for (size_t i = 0; i < plan->event_count; i++) {
        if (!event_type_is_hardware(plan->events[i].type))
            continue;
        struct counter_totals totals = totals_since_origin(gaps, i);
        uint64_t wanted = wanted_time(gaps, &plan->sets[i], &totals);
        double share = percent(totals.running_ns, wanted);
        if (wanted >= totals.running_ns + NOTABLE_UNSAMPLED_NS && share < least_share) {
            least_share = share;
            worst = &plan->events[i];
        }
    }
    if (worst)
        engine_notice(gaps->engine, NOTICE_MULTIPLEXED, worst->name, least_share,
                      plan->event_count > 1 ? "give fewer events, or " : "");
}

/* A LOST record is written only when the ring next has room and a sample for it. */
static void add_unreported_losses(struct sampling_gaps *gaps, const struct reader_sums *sums)
{
    struct batch batch = {0};
    for (size_t i = 0; i < gaps->plan->event_count; i++) {
        uint64_t lost = totals_since_origin(gaps, i).lost;
        if (lost <= sums->lost[i])
            continue;
        lost -= sums->lost[i];
        gaps->unreported_losses += lost;
        vec_push(&batch.losses,
                 (struct batch_loss){.time = monitor_end_time(gaps->monitor) - 1,
                                     .count = lost,
                                     .has_event = true,
                                     .event = (uint32_t)i,
                                     .unwanted = lost * sums->dropped /
                                                 MAX(sums->dropped + sums->samples, 1)});
    }
    monitor_lock_samples(gaps->monitor);
    monitor_deliver(gaps->monitor, &batch, 0);
    monitor_unlock_samples(gaps->monitor);
    batch_free(&batch);
}

static void report_losses(struct sampling_gaps *gaps, const struct reader_sums *sums)
{
    const struct plan *plan = gaps->plan;
    uint64_t lost = gaps->unreported_losses;
    for (size_t i = 0; i < plan->event_count; i++)
        lost += sums->lost[i];
    /* Some kernels drop a few in 100,000 on whole CPUs, with no LOST record. */
    gaps->rings_had_room = lost && lost == gaps->unreported_losses && !sums->full_rings;
    if (gaps->rings_had_room)
        engine_notice(gaps->engine, NOTICE_LOST_WITH_ROOM, lost);
    else if (lost)
        engine_notice(gaps->engine, NOTICE_LOST_SAMPLES, lost,
                      plan->samples_bystanders && !plan->filters_bystanders
                          ? ", the target's or other processes',"
                          : "",
                      has_small_rings(plan) ? "raise ulimit -l" : "raise -m",
                      plan_slower_rate_remedy(plan),
                      plan_stack_bytes(plan) > SMALL_STACK_BYTES
                          ? ", or copy less with --call-graph dwarf,8192"
                          : "");
}

/* The screen has its health page for this. */
static void report_cuts(struct sampling_gaps *gaps, const struct reader_sums *sums)
{
    struct run_facts facts;
    engine_facts(gaps->engine, &facts);
    for (enum stack_cut cut = STACK_WHOLE + 1; cut < STACK_CUT_COUNT; cut++) {
        double share = percent(sums->cuts[cut], sums->samples);
        struct advice advice = cut_advice(cut, NULL, &facts);
        if (share >= NOTABLE_CUT_PERCENT)
            engine_say(gaps->engine, "%.0f%% of the stacks are cut: %s; %s", share, advice.cause,
                       advice.remedy);
    }
}

static void report_new_cpus(struct sampling_gaps *gaps)
{
    struct cpus online;
    if (!cpus_online(&online))
        return;
    struct cpus added = cpus_without(&online, &gaps->plan->online);
    char list[64];
    if (cpus_count(&added))
        engine_notice(gaps->engine, NOTICE_CPU_CAME_ONLINE, cpus_format(&added, list, sizeof list));
}

static void report_switch_cost(struct sampling_gaps *gaps)
{
    if (gaps->plan->sets[0].mode == COUNTERS_PER_CPU || gaps->has_told_of_switches)
        return;
    uint64_t rate = switch_rate_update(&gaps->switch_rate, readers_sum(gaps->readers).sampled_tid);
    gaps->has_told_of_switches = rate >= NOTABLE_SWITCH_RATE;
    if (gaps->has_told_of_switches)
        engine_notice(
            gaps->engine, NOTICE_TARGET_SLOWED, rate / 1000,
            gaps->plan->permissions.machine
                ? "use --scope cpu"
                : "run symtop as root with --scope cpu, or set kernel.perf_event_paranoid to 0");
}

void sampling_gaps_update(struct sampling_gaps *gaps, bool is_final)
{
    enum consumer consumer = gaps->options->consumer;
    report_new_cpus(gaps);
    report_switch_cost(gaps);
    if (capstone_was_missed())
        engine_notice(gaps->engine, NOTICE_NO_CAPSTONE);
    /* Without anyone watching, the figures are said once, when they are final. */
    if (consumer == CONSUMER_NONE && !gaps->options->output.store.take && !is_final)
        return;
    if (can_measure_unsampled(gaps))
        report_unsampled(gaps);
    report_multiplexing(gaps);
    struct reader_sums sums = readers_sum(gaps->readers);
    /* Backward rings overwrite by design. */
    if (!gaps->plan->sets[0].ring.backward) {
        if (is_final)
            add_unreported_losses(gaps, &sums);
        report_losses(gaps, &sums);
    }
    if (sums.throttles)
        engine_notice(gaps->engine, NOTICE_THROTTLED, sums.throttles,
                      plan_slower_rate_remedy(gaps->plan));
    if (is_final && consumer != CONSUMER_SCREEN)
        report_cuts(gaps, &sums);
}
