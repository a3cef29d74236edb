#include "live_internal.h"
#include "outputs.h"
#include "readers.h"

#include <inttypes.h>

/* Smaller gaps are the ordinary remainders of periods. */
#define NOTABLE_UNSAMPLED_PERCENT 5
#define NOTABLE_UNSAMPLED_NS (20 * NS_PER_MS)
#define NOTABLE_CUT_PERCENT 1

static struct lane_totals totals_since_origin(struct live *live, size_t event)
{
    const struct lane_totals *base = &live->accuracy.at_origin[event];
    pthread_rwlock_rdlock(&live->map_lock);
    struct lane_totals now = capture_totals(live->capture, &live->plan.lanes[event]);
    pthread_rwlock_unlock(&live->map_lock);
    return (struct lane_totals){now.count - base->count, now.running_ns - base->running_ns,
                                now.lost - base->lost};
}

void accuracy_begin(struct live *live)
{
    for (size_t i = 0; i < live->plan.event_count; i++)
        live->accuracy.at_origin[i] = capture_totals(live->capture, &live->plan.lanes[i]);
    if (!live->permissions.kernel)
        engine_notice(&live->engine, "to see it, run symtop as root or set that to 1",
                      "time in the kernel is not sampled, as kernel.perf_event_paranoid is %d",
                      permissions_paranoia());
}

/* Only a counter that belongs to a thread loses the remainder of its period when that ends. */
static bool can_measure_gap(const struct live *live)
{
    const struct event_info *event = &live->plan.events[0];
    bool is_cycles = event->type == PERF_TYPE_HARDWARE && event->config == PERF_COUNT_HW_CPU_CYCLES;
    bool is_narrowed = event->kernel_only || (event->user_only && live->permissions.kernel);
    return live->plan.scope != SCOPE_CPU && (event->weight_is_time || is_cycles) && !is_narrowed &&
           !live->wall && !live->options->sampling.overwrite;
}

static double percent(uint64_t part, uint64_t whole)
{
    return 100 * (double)part / (double)MAX(whole, 1);
}

static void measure_gap(struct live *live)
{
    struct lane_totals totals = totals_since_origin(live, 0);
    readers_catch_up(live->readers);
    struct reader_sums sums = readers_sum(live->readers);
    uint64_t lost = MAX(sums.lost[0], totals.lost);
    double weight = (double)sums.delivered_weight * (1 + percent(lost, sums.samples) / 100);
    uint64_t sampled = (uint64_t)(weight * percent(totals.running_ns, totals.count) / 100);

    pthread_rwlock_rdlock(&live->map_lock);
    uint64_t unopened = live->follow.unopened_ns;
    pthread_rwlock_unlock(&live->map_lock);
    live->accuracy.counted_ns = totals.running_ns + unopened;
    live->accuracy.unsampled_ns = totals.running_ns - MIN(sampled, totals.running_ns) + unopened;
}

static void report_gap(struct live *live)
{
    double share = percent(live->accuracy.unsampled_ns, live->accuracy.counted_ns);
    if (share < NOTABLE_UNSAMPLED_PERCENT || live->accuracy.unsampled_ns < NOTABLE_UNSAMPLED_NS)
        return;
    engine_notice(&live->engine,
                  live->permissions.machine ? "use --scope cpu, or raise -F"
                                            : "run symtop as root, which samples both",
                  "%.0f%% of the CPU time went unsampled, in short-lived threads%s", share,
                  live->permissions.kernel ? "" : " or in the kernel");
}

/* A LOST record is written only when the ring next has room and a sample for it. */
static void add_unreported_losses(struct live *live, const struct reader_sums *sums)
{
    uint64_t unreported = 0;
    for (size_t i = 0; i < live->plan.event_count; i++) {
        uint64_t lost = totals_since_origin(live, i).lost;
        unreported += lost - MIN(lost, sums->lost[i]);
    }
    if (!unreported || live->options->sampling.overwrite)
        return;
    struct batch batch = {0};
    vec_push(&batch.losses, (struct batch_loss){.time = live->end - 1, .count = unreported});
    outputs_add(live->outputs, &batch);
    batch_free(&batch);
    live->accuracy.unreported_losses = unreported;
}

static void report_losses(struct live *live, const struct reader_sums *sums)
{
    uint64_t lost = live->accuracy.unreported_losses;
    for (size_t i = 0; i < live->plan.event_count; i++)
        lost += sums->lost[i];
    bool has_bystanders = live->plan.scope == SCOPE_CPU && !target_owns_every_sample(&live->target);
    /* Some kernels drop a few in 100,000 on whole CPUs, with no LOST record; perf counts them too.
     */
    live->accuracy.rings_had_room =
        lost && lost == live->accuracy.unreported_losses && !sums->full_rings;
    if (live->accuracy.rings_had_room)
        engine_notice(&live->engine, "a larger -m would not help",
                      "the kernel dropped %" PRIu64 " samples, although the buffers had room",
                      lost);
    else if (lost && !live->options->sampling.overwrite)
        engine_notice(
            &live->engine, "raise -m, lower -F, or copy less with --call-graph dwarf,8192",
            "%" PRIu64 " samples%s were lost, as the buffers filled before they were read", lost,
            has_bystanders ? ", the target's or other processes'," : "");
    if (sums->throttles)
        engine_notice(&live->engine, "lower -F, or raise -c",
                      "the kernel throttled sampling %" PRIu64 " times, and samples are missing",
                      sums->throttles);
}

/* The screen has its health page for this. */
static void report_cuts(struct live *live, const struct reader_sums *sums)
{
    for (enum stack_cut cut = STACK_WHOLE + 1; cut < STACK_CUT_COUNT; cut++) {
        double share = percent(sums->cuts[cut], sums->samples);
        struct advice advice = stack_cut_advice(cut);
        if (share >= NOTABLE_CUT_PERCENT)
            engine_say(&live->engine, "%.0f%% of the stacks are cut: %s; %s", share, advice.cause,
                       advice.remedy);
    }
}

static void report_new_cpus(struct live *live)
{
    struct cpus online;
    if (!cpus_online(&online))
        return;
    struct cpus added = cpus_without(&online, &live->plan.online);
    char list[64];
    if (cpus_count(&added))
        engine_notice(&live->engine, "start symtop again to include it",
                      "CPU %s came online after the start, and is not sampled",
                      cpus_format(&added, list, sizeof list));
}

void accuracy_update(struct live *live, bool is_final)
{
    enum consumer consumer = live->options->consumer;
    report_new_cpus(live);
    /* Without anyone watching, the figures are said once, when they are final. */
    if (consumer == CONSUMER_NONE && !is_final)
        return;
    if (can_measure_gap(live)) {
        measure_gap(live);
        report_gap(live);
    }
    struct reader_sums sums = readers_sum(live->readers);
    if (is_final)
        add_unreported_losses(live, &sums);
    report_losses(live, &sums);
    if (is_final && consumer != CONSUMER_SCREEN)
        report_cuts(live, &sums);
}
