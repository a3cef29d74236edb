#include "selection.h"

#include <linux/perf_event.h>
#include <string.h>

enum actor_verdict {
    ACTOR_UNASKED,
    ACTOR_OUT,
    ACTOR_IN,
    ACTOR_MATCHES_FILTER,
};

static void take_zoom(struct selection *selection, const struct zoom *zoom)
{
    if (zoom->kind == ZOOM_FUNCTION || (zoom->kind == ZOOM_PATH && zoom->path_length))
        selection->tests[selection->test_count++].zoom = zoom;
    selection->tests_leaves |= zoom->kind == ZOOM_MODULE;
    selection->tests_actors |=
        zoom->kind == ZOOM_THREAD || zoom->kind == ZOOM_PROCESS || zoom->kind == ZOOM_THREAD_NAME;
}

void selection_begin(struct selection *selection, struct profile *profile,
                     const struct query *query)
{
    profile_lock(profile);
    naming_refresh(&profile->naming);
    *selection = (struct selection){
        .profile = profile,
        .query = query,
        .naming = &profile->naming,
        .scratch = &profile->scratch,
        .pauses = run_pauses_of(&profile->pauses, query->event),
        .nodes = profile->trie.nodes.items,
        .tests = mem_zalloc(query->zoom_count + 1, sizeof(struct stack_test)),
        .spares_kernel = query->hide_kernel,
        .tests_actors = query->comms != NULL,
        .tests_leaves = query->dsos || query->symbols,
    };
    for (size_t i = 0; i < query->zoom_count; i++)
        take_zoom(selection, &query->zooms[i]);
    selection->filter_test = &selection->tests[selection->test_count];
    if (query->filter && *query->filter) {
        selection->filter = &profile->filter;
        name_filter_set(selection->filter, query->filter);
        selection->tests_actors = true;
    }
    if (selection->tests_actors)
        selection->actor_verdicts = mem_zalloc(profile->roster.actors.count, 1);
    if (selection->tests_leaves)
        selection->leaf_verdicts = mem_zalloc(profile->trie.locations.count, 1);
    selection->narrows = query->zoom_count || selection->tests_actors || selection->tests_leaves ||
                         query->hide_kernel || query->hide_user;
}

void selection_end(struct selection *selection, struct totals *totals)
{
    if (totals) {
        *totals = selection->totals;
        totals->loading = naming_is_loading(selection->naming);
    }
    scratch_release(selection->scratch, selection->profile->max_memory / 4);
    for (size_t i = 0; i <= selection->test_count; i++)
        stack_test_end(&selection->profile->kept_tests, &selection->tests[i]);
    profile_unlock(selection->profile);
    free(selection->tests);
    free(selection->actor_verdicts);
    free(selection->leaf_verdicts);
    vec_free(&selection->trail);
}

struct bucket_span selection_span(const struct selection *selection, struct window window)
{
    const struct bucket_list *buckets = &selection->profile->buckets;
    uint64_t length = selection->profile->length, to = MIN(window.to, length);
    if (window.from >= to)
        return (struct bucket_span){.window = {to, to}};
    uint64_t first_tick = window.from / BUCKET_NS, end_tick = (to - 1) / BUCKET_NS + 1;
    struct bucket_span span = {
        .first = bucket_list_search(buckets, first_tick),
        .end = bucket_list_search(buckets, end_tick),
        .window = {first_tick * BUCKET_NS, end_tick * BUCKET_NS},
    };
    const struct bucket *all = buckets->all.items;
    span.end += span.end < buckets->all.count && all[span.end].first_tick < end_tick;
    if (span.first < span.end) {
        span.window.from = MIN(span.window.from, bucket_window(&all[span.first]).from);
        span.window.to = MAX(span.window.to, bucket_window(&all[span.end - 1]).to);
    }
    span.window.to = MIN(span.window.to, length);
    return span;
}

static bool counts_cycles(const struct event_info *event)
{
    /* On a hybrid CPU, the upper half names the PMU. */
    return event->type == PERF_TYPE_HARDWARE && (uint32_t)event->config == PERF_COUNT_HW_CPU_CYCLES;
}

double selection_cpu_ns_per_weight(const struct selection *selection, struct bucket_span span)
{
    const struct bucket_list *buckets = &selection->profile->buckets;
    size_t index = selection->query->event;
    if (index >= buckets->event_count)
        return 0;
    double weight = 0, samples = 0, lost = 0, cpu_ns = 0;
    for (size_t i = span.first; i < span.end; i++) {
        const struct bucket *bucket = &buckets->all.items[i];
        weight += (double)bucket->sums[index].states[STATE_RUNNING].weight;
        for (size_t event = 0; event < buckets->event_count; event++)
            samples += (double)bucket->sums[event].states[STATE_RUNNING].samples;
        lost += (double)bucket->lost;
        cpu_ns += (double)bucket->cpu_ns;
    }
    const struct event_info *event = &selection->profile->events[index];
    /* With --wall, running time is measured whatever becomes of the samples. */
    if (event->weight_is_time)
        return event->wall || samples <= 0 ? 1 : 1 + lost / samples;
    /* Cycles pass whenever a CPU is busy, so their shares divide the measured time. */
    bool covers_time = counts_cycles(event) && !event->kernel_only;
    return covers_time && weight > 0 ? cpu_ns / weight : 0;
}

static bool admits_thread(const struct selection *selection, const struct thread_update *thread,
                          const char *name)
{
    const struct query *query = selection->query;
    for (size_t i = 0; i < query->zoom_count; i++) {
        const struct zoom *zoom = &query->zooms[i];
        if ((zoom->kind == ZOOM_THREAD && zoom->id != thread->thread) ||
            (zoom->kind == ZOOM_PROCESS && zoom->id != thread->process) ||
            (zoom->kind == ZOOM_THREAD_NAME && strcmp(zoom->name, name) != 0))
            return false;
    }
    return !query->comms || name_list_holds(query->comms, name);
}

/* A thread without samples has nothing that a condition on stacks could hold for. */
static bool lists_idle_threads(const struct query *query)
{
    for (size_t i = 0; i < query->zoom_count; i++) {
        enum zoom_kind kind = query->zooms[i].kind;
        if (kind != ZOOM_THREAD && kind != ZOOM_PROCESS && kind != ZOOM_THREAD_NAME)
            return false;
    }
    return !query->dsos && !query->symbols;
}

bool selection_lists_idle(const struct selection *selection, const struct member *member)
{
    const struct thread_update *update = &member->update;
    struct window window = selection->span.window;
    uint64_t origin = selection->profile->origin;
    bool is_latest = window.to >= selection->profile->length;
    if (!member->announced || member->merged ||
        (update->born >= origin + window.to && !is_latest) || update->ended < origin + window.from)
        return false;
    return lists_idle_threads(selection->query) && admits_thread(selection, update, update->name) &&
           (!selection->filter || name_filter_matches(selection->filter, update->name));
}

static enum actor_verdict judge_actor(struct selection *selection, uint32_t id)
{
    uint8_t *verdict = &selection->actor_verdicts[id];
    if (*verdict == ACTOR_UNASKED) {
        const struct roster *roster = &selection->profile->roster;
        const char *name = roster->actors.items[id].name;
        if (!admits_thread(selection, &roster_member_of(roster, id)->update, name))
            *verdict = ACTOR_OUT;
        else if (selection->filter && name_filter_matches(selection->filter, name))
            *verdict = ACTOR_MATCHES_FILTER;
        else
            *verdict = ACTOR_IN;
        selection->filter_matched_a_thread |= *verdict == ACTOR_MATCHES_FILTER;
    }
    return *verdict;
}

bool selection_filter_matches_actor(struct selection *selection, uint32_t actor)
{
    return selection->filter && judge_actor(selection, actor) == ACTOR_MATCHES_FILTER;
}

static bool admits_leaf(const struct query *query, const struct function *leaf)
{
    const char *module = function_library(leaf);
    for (size_t i = 0; i < query->zoom_count; i++)
        if (query->zooms[i].kind == ZOOM_MODULE && strcmp(query->zooms[i].name, module) != 0)
            return false;
    if (query->dsos && !name_list_holds(query->dsos, module))
        return false;
    return !query->symbols || name_list_holds(query->symbols, leaf->name) ||
           name_list_holds(query->symbols, leaf->short_name);
}

static bool judge_leaf(struct selection *selection, uint32_t leaf)
{
    uint8_t *verdict = &selection->leaf_verdicts[leaf];
    if (*verdict == UNASKED) {
        uint32_t id = selection_leaf_function(selection, leaf);
        *verdict = admits_leaf(selection->query, naming_function(selection->naming, id)) ? YES : NO;
    }
    return *verdict == YES;
}

uint32_t selection_leaf(struct selection *selection, const struct tally *tally)
{
    const struct stack_node *node = &selection->nodes[tally->key.stack];
    if (tally->key.state == STATE_RUNNING)
        return node->location;
    uint32_t state_mark = node->location;
    do
        node = &selection->nodes[node->parent];
    while (node->location && selection_hides(selection, node->location));
    return node->location ? node->location : state_mark;
}

static bool is_hidden(const struct query *query, const struct tally *tally)
{
    if (!tally->key.kernel)
        return query->hide_user;
    return query->hide_kernel && tally->key.state == STATE_RUNNING;
}

enum verdict selection_judge(struct selection *selection, const struct tally *tally)
{
    const struct query *query = selection->query;
    if (is_hidden(query, tally))
        return VERDICT_OUT;
    for (size_t i = 0; i < query->zoom_count; i++)
        if (query->zooms[i].kind == ZOOM_CPU && query->zooms[i].id != tally_cpu(tally))
            return VERDICT_OUT;
    enum actor_verdict actor =
        selection->tests_actors ? judge_actor(selection, tally->key.actor) : ACTOR_IN;
    if (actor == ACTOR_OUT ||
        (selection->tests_leaves && !judge_leaf(selection, selection_leaf(selection, tally))))
        return VERDICT_OUT;
    for (size_t i = 0; i < selection->test_count; i++)
        if (!stack_test_passes(selection, &selection->tests[i], tally->key.stack))
            return VERDICT_OUT;
    bool kept = !selection->filter || actor == ACTOR_MATCHES_FILTER ||
                stack_test_passes(selection, selection->filter_test, tally->key.stack);
    return kept ? VERDICT_SHOWN : VERDICT_ZOOMED;
}

static void count_in_totals(struct selection *selection, const struct pick *pick,
                            enum verdict verdict, struct totals *totals)
{
    const struct tally *tally = pick->tally;
    struct amount amount = tally_amount(tally);
    amount_add(&totals->all, amount);
    if (verdict != VERDICT_OUT)
        amount_add(&totals->zoomed, amount);
    if (verdict == VERDICT_SHOWN)
        amount_add(&totals->shown, amount);
    if (tally->key.kernel && tally->key.state == STATE_RUNNING)
        amount_add(&totals->kernel, amount);
    if (tally->key.cut)
        amount_add(&totals->truncated, amount);
    if (selection_is_unnamed(selection, pick))
        amount_add(&totals->unnamed, amount);
}

static void pick_span(struct selection *selection, struct bucket_span span, bool in_baseline,
                      struct totals *totals)
{
    const struct bucket *buckets = selection->profile->buckets.all.items;
    size_t most = selection->picks.count;
    for (size_t i = span.first; i < span.end; i++)
        most += buckets[i].tallies.count;
    selection->tally_count += most - selection->picks.count;
    struct pick *pick =
        scratch_reserve(selection->scratch, &selection->picks, most) + selection->picks.count;
    for (size_t i = span.first; i < span.end; i++) {
        vec_each (tally, &buckets[i].tallies) {
            if (!query_takes(selection->query, tally))
                continue;
            enum verdict verdict =
                selection->narrows ? selection_judge(selection, tally) : VERDICT_SHOWN;
            pick->tally = tally;
            pick->leaf = selection_leaf(selection, tally);
            pick->bucket = (uint32_t)(i - span.first);
            pick->in_baseline = in_baseline;
            count_in_totals(selection, pick, verdict, totals);
            pick += verdict == VERDICT_SHOWN;
        }
    }
    selection->picks.count = (size_t)(pick - selection->picks.items);
}

void selection_pick(struct selection *selection)
{
    const struct profile *profile = selection->profile;
    const struct query *query = selection->query;
    struct totals *totals = &selection->totals;
    selection->span = selection_span(selection, query->window);
    totals->window = selection->span.window;
    totals->sampled_ns = pause_log_sampled_ns(selection->pauses, totals->window);
    for (size_t i = selection->span.first; i < selection->span.end; i++) {
        const struct bucket *bucket = &profile->buckets.all.items[i];
        totals->lost += bucket->lost;
        if (query->event < profile->buckets.event_count)
            for (size_t state = 0; state < THREAD_STATE_COUNT; state++)
                amount_add(&totals->states[state], bucket->sums[query->event].states[state]);
    }
    totals->cpu_ns_per_weight = selection_cpu_ns_per_weight(selection, selection->span);
    pick_span(selection, selection->span, false, totals);
    if (query->has_baseline) {
        struct bucket_span baseline = selection_span(selection, query->baseline);
        totals->baseline_sampled_ns = pause_log_sampled_ns(selection->pauses, baseline.window);
        struct totals before = {0};
        pick_span(selection, baseline, true, &before);
        totals->baseline_all = before.all;
        totals->baseline_zoomed = before.zoomed;
    }
}

void selection_group(struct selection *selection, size_t group_count)
{
    struct pick_list *picks = &selection->picks;
    size_t *places = mem_zalloc(group_count + 1, sizeof *places);
    vec_each (pick, picks)
        places[pick->group + 1]++;
    if (picks->count && places[picks->items[0].group + 1] < picks->count) {
        for (size_t group = 0; group < group_count; group++)
            places[group + 1] += places[group];
        struct pick *sorted = scratch_take(selection->scratch, picks->count, sizeof *sorted);
        vec_each (pick, picks)
            sorted[places[pick->group]++] = *pick;
        picks->items = sorted;
        picks->capacity = picks->count;
    }
    free(places);
}

size_t picks_group_end(const struct pick_list *picks, size_t first)
{
    size_t end = first;
    while (end < picks->count && picks->items[end].group == picks->items[first].group)
        end++;
    return end;
}
