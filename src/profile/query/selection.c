#include "selection.h"

#include "../history_lock.h"
#include "thread_test.h"

#include <string.h>

enum comm_verdict {
    COMM_UNASKED,
    COMM_OUT,
    COMM_IN,
    COMM_MATCHES_FILTER,
};

static void take_zoom(struct selection *selection, const struct zoom *zoom)
{
    if (zoom->kind == ZOOM_FUNCTION || (zoom->kind == ZOOM_PATH && zoom->path_length))
        selection->tests[selection->test_count++].zoom = zoom;
    selection->tests_leaves |= zoom->kind == ZOOM_MODULE;
    selection->tests_comms |= zoom_is_of_threads(zoom);
}

void selection_begin(struct selection *selection, struct profile *profile,
                     const struct query *query)
{
    struct history *history = profile_lock(profile);
    struct query_cache *cache = query_cache_of(history);
    symbolizer_refresh(&history->symbolizer);
    *selection = (struct selection){
        .profile = profile,
        .history = history,
        .cache = cache,
        .query = query,
        .symbolizer = &history->symbolizer,
        .view = {query, &history->symbolizer},
        .tester = {.view = &selection->view, .filter = &cache->filter, .cache = &cache->tests},
        .scratch = &cache->scratch,
        .pauses = run_pauses_of(&history->pauses, query->event),
        .nodes = history->trie.nodes.items,
        .tests = mem_zalloc(query->zoom_count + 1, sizeof(struct stack_test)),
        .spares_kernel = query->hide_kernel,
        .tests_comms = query->comms || query->processes || query->cgroups || query->users,
        .tests_leaves = query->dsos || query->symbols,
    };
    for (size_t i = 0; i < query->zoom_count; i++)
        take_zoom(selection, &query->zooms[i]);
    selection->filter_test = &selection->tests[selection->test_count];
    if (query->filter && *query->filter) {
        selection->filter = &cache->filter;
        name_filter_set(selection->filter, query->filter);
        selection->tests_comms = true;
    }
    if (selection->tests_comms)
        selection->comm_verdicts = mem_zalloc(history->threads.comms.count, 1);
    if (selection->tests_leaves)
        selection->leaf_verdicts = mem_zalloc(history->trie.locations.count, 1);
    selection->narrows = query->zoom_count || selection->tests_comms || selection->tests_leaves ||
                         query->hide_kernel || query->hide_user || query->hide_idle;
}

void selection_end(struct selection *selection, struct totals *totals)
{
    if (totals) {
        *totals = selection->totals;
        totals->loading = symbolizer_is_loading(selection->symbolizer);
    }
    scratch_release(selection->scratch, selection->history->max_memory / 4);
    for (size_t i = 0; i <= selection->test_count; i++)
        stack_test_end(&selection->cache->tests, &selection->tests[i]);
    profile_unlock(selection->profile);
    free(selection->tests);
    free(selection->comm_verdicts);
    free(selection->leaf_verdicts);
    vec_free(&selection->tester.trail);
}

struct bucket_span selection_span(const struct selection *selection, struct window window)
{
    const struct bucket_list *buckets = &selection->history->buckets;
    uint64_t length = selection->history->length, to = MIN(window.to, length);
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

double selection_cpu_ns_per_weight(const struct selection *selection, struct bucket_span span)
{
    const struct bucket_list *buckets = &selection->history->buckets;
    size_t index = selection->query->event;
    if (index >= buckets->event_count || !selection->history->events[index].weight_is_time)
        return 0;
    /* With --wall, running time is measured whatever becomes of the samples. */
    if (selection->history->events[index].wall)
        return 1;
    double samples = 0, lost = 0, all_samples = 0, lost_by_any = 0;
    for (size_t i = span.first; i < span.end; i++) {
        const struct bucket *bucket = &buckets->all.items[i];
        samples += (double)bucket->sums[index].states[STATE_RUNNING].samples;
        lost += (double)bucket->sums[index].lost;
        for (size_t event = 0; event < buckets->event_count; event++)
            all_samples += (double)bucket->sums[event].states[STATE_RUNNING].samples;
        lost_by_any += (double)bucket->lost_by_any;
    }
    return samples > 0 ? 1 + lost / samples + lost_by_any / all_samples : 1;
}

void selection_prepare_entries(struct selection *selection, const struct bucket_entry *entries,
                               size_t count)
{
    struct history *history = selection->history;
    const struct query *query = selection->query;
    enum frame_mode mode = query->frames == FRAMES_DEFAULT ? FRAMES_MIXED : query->frames;
    /* No mode but the script's drops a kernel frame, and that would leave nothing. */
    if (!history->trie.has_scripts || query->hide_user)
        mode = FRAMES_ALL;
    if (mode == FRAMES_ALL && !history->has_blocked)
        return;
    struct frame_modes *modes = &history->frame_modes;
    frame_modes_refresh(modes, selection->symbolizer, mode);
    const uint32_t *shown = selection->shown_stacks = modes->shown[mode].items;
    for (size_t i = 0; i < count; i++)
        if (!shown[entries[i].key.stack] && query_takes(query, &entries[i]))
            frame_modes_map(modes, &history->trie, selection->symbolizer, mode,
                            entries[i].key.stack);
    selection->nodes = history->trie.nodes.items;
}

void selection_prepare(struct selection *selection, struct bucket_span span)
{
    const struct bucket *buckets = selection->history->buckets.all.items;
    for (size_t i = span.first; i < span.end; i++)
        selection_prepare_entries(selection, buckets[i].entries.items, buckets[i].entries.count);
}

uint32_t selection_reason(const struct selection *selection, const struct bucket_entry *entry)
{
    if (entry->key.state == STATE_RUNNING)
        return MARK_ROOT;
    struct stack_node state = selection->nodes[selection_stack(selection, entry)];
    uint32_t above = selection->nodes[state.parent].location;
    return mark_is_reason(above) ? above : state.location;
}

/* A thread without samples has nothing that a condition on stacks could hold for. */
static bool lists_idle_threads(const struct query *query)
{
    for (size_t i = 0; i < query->zoom_count; i++)
        if (!zoom_is_of_threads(&query->zooms[i]))
            return false;
    return !query->dsos && !query->symbols && !query->hide_idle;
}

bool selection_lists_idle(const struct selection *selection, const struct thread_record *record)
{
    const struct thread_update *update = &record->update;
    struct window window = selection->span.window;
    uint64_t origin = selection->history->origin;
    bool is_latest = window.to >= selection->history->length;
    if (!record->announced || record->merged ||
        (update->born >= origin + window.to && !is_latest) || update->ended < origin + window.from)
        return false;
    return lists_idle_threads(selection->query) &&
           thread_test_passes(selection->query, &selection->history->threads, record,
                              update->name) &&
           (!selection->filter || name_filter_matches(selection->filter, update->name));
}

static enum comm_verdict judge_comm(struct selection *selection, uint32_t id)
{
    uint8_t *verdict = &selection->comm_verdicts[id];
    if (*verdict == COMM_UNASKED) {
        const struct thread_list *list = &selection->history->threads;
        const char *name = list->comms.items[id].name;
        if (!thread_test_passes(selection->query, list, thread_list_thread_of(list, id), name))
            *verdict = COMM_OUT;
        else if (selection->filter && name_filter_matches(selection->filter, name))
            *verdict = COMM_MATCHES_FILTER;
        else
            *verdict = COMM_IN;
        selection->filter_matched_a_thread |= *verdict == COMM_MATCHES_FILTER;
    }
    return *verdict;
}

bool selection_filter_matches_comm(struct selection *selection, uint32_t comm)
{
    return selection->filter && judge_comm(selection, comm) == COMM_MATCHES_FILTER;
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
        uint32_t id = frame_view_leaf_function(&selection->view, leaf);
        *verdict = admits_leaf(selection->query, symbolizer_function(selection->symbolizer, id))
                       ? YES
                       : NO;
    }
    return *verdict == YES;
}

static uint32_t leaf_of(const struct selection *selection, const struct bucket_entry *entry)
{
    const struct stack_node *node = &selection->nodes[selection_stack(selection, entry)];
    if (entry->key.state == STATE_RUNNING)
        return node->location;
    /* A kernel thread has no user frame. */
    uint32_t fallback = node->location;
    const struct frame *locations = selection->history->trie.locations.items;
    while (node = &selection->nodes[node->parent], node->location) {
        if (mark_is_reason(node->location) || frame_view_hides(&selection->view, node->location))
            continue;
        struct object *object = locations[node->location].object;
        if (!object)
            return fallback < MARK_COUNT ? node->location : fallback;
        if (object_kind(object) != OBJECT_KERNEL)
            return node->location;
        if (fallback < MARK_COUNT)
            fallback = node->location;
    }
    return fallback;
}

static bool is_hidden_as_idle(const struct selection *selection, const struct bucket_entry *entry)
{
    return selection->query->hide_idle && entry->key.state == STATE_BLOCKED &&
           selection->history->frame_modes.is_idle.items[entry->key.stack];
}

static bool is_hidden(const struct selection *selection, const struct bucket_entry *entry)
{
    const struct query *query = selection->query;
    if ((query->hide_user && !entry->key.kernel) || is_hidden_as_idle(selection, entry))
        return true;
    /* In a file, kernel frames may lie anywhere, so a frame mode can make one the leaf. */
    return query->hide_kernel && entry->key.state == STATE_RUNNING &&
           (entry->key.kernel || (selection->shown_stacks &&
                                  frame_view_hides(&selection->view, leaf_of(selection, entry))));
}

enum entry_verdict selection_judge(struct selection *selection, const struct bucket_entry *entry)
{
    const struct query *query = selection->query;
    if (is_hidden(selection, entry))
        return VERDICT_OUT;
    for (size_t i = 0; i < query->zoom_count; i++)
        if (query->zooms[i].kind == ZOOM_CPU && query->zooms[i].id != entry_cpu(entry))
            return VERDICT_OUT;
    enum comm_verdict comm =
        selection->tests_comms ? judge_comm(selection, entry->key.comm) : COMM_IN;
    if (comm == COMM_OUT ||
        (selection->tests_leaves && !judge_leaf(selection, leaf_of(selection, entry))))
        return VERDICT_OUT;
    uint32_t stack = selection_stack(selection, entry);
    for (size_t i = 0; i < selection->test_count; i++)
        if (!stack_test_passes(&selection->tester, &selection->tests[i], stack))
            return VERDICT_OUT;
    bool kept = !selection->filter || comm == COMM_MATCHES_FILTER ||
                stack_test_passes(&selection->tester, selection->filter_test, stack);
    return kept ? VERDICT_SHOWN : VERDICT_ZOOMED;
}

static void count_in_totals(struct selection *selection, const struct pick *pick,
                            enum entry_verdict verdict, struct totals *totals)
{
    const struct bucket_entry *entry = pick->entry;
    struct amount amount = entry_amount(entry);
    amount_add(&totals->all, amount);
    if (verdict != VERDICT_OUT)
        amount_add(&totals->zoomed, amount);
    else if (is_hidden_as_idle(selection, entry))
        amount_add(&totals->idle, amount);
    if (verdict == VERDICT_SHOWN)
        amount_add(&totals->shown, amount);
    if (entry->key.kernel && entry->key.state == STATE_RUNNING)
        amount_add(&totals->kernel, amount);
    amount_add(entry->key.cut       ? &totals->truncated
               : entry->key.evicted ? &totals->evicted
                                    : &totals->whole,
               amount);
    if (selection_is_unnamed(selection, pick))
        amount_add(&totals->unnamed, amount);
}

static void pick_span(struct selection *selection, struct bucket_span span, bool in_baseline,
                      struct totals *totals)
{
    const struct bucket *buckets = selection->history->buckets.all.items;
    size_t most = selection->picks.count;
    for (size_t i = span.first; i < span.end; i++)
        most += buckets[i].entries.count;
    selection->entry_count += most - selection->picks.count;
    struct pick *pick =
        scratch_reserve(selection->scratch, &selection->picks, most) + selection->picks.count;
    for (size_t i = span.first; i < span.end; i++) {
        vec_each (entry, &buckets[i].entries) {
            if (!query_takes(selection->query, entry))
                continue;
            enum entry_verdict verdict =
                selection->narrows ? selection_judge(selection, entry) : VERDICT_SHOWN;
            pick->entry = entry;
            pick->stack = selection_stack(selection, entry);
            pick->leaf = leaf_of(selection, entry);
            pick->bucket = (i - span.first) & INT32_MAX;
            pick->in_baseline = in_baseline;
            count_in_totals(selection, pick, verdict, totals);
            pick += verdict == VERDICT_SHOWN;
        }
    }
    selection->picks.count = (size_t)(pick - selection->picks.items);
}

void selection_pick(struct selection *selection)
{
    const struct history *history = selection->history;
    const struct query *query = selection->query;
    struct totals *totals = &selection->totals;
    selection->span = selection_span(selection, query->window);
    totals->window = selection->span.window;
    totals->sampled_ns = pause_log_sampled_ns(selection->pauses, totals->window);
    for (size_t i = selection->span.first; i < selection->span.end; i++) {
        const struct bucket *bucket = &history->buckets.all.items[i];
        totals->lost += bucket->lost;
        if (query->event < history->buckets.event_count)
            for (size_t state = 0; state < THREAD_STATE_COUNT; state++)
                amount_add(&totals->states[state], bucket->sums[query->event].states[state]);
    }
    totals->cpu_ns_per_weight = selection_cpu_ns_per_weight(selection, selection->span);
    struct bucket_span baseline = selection_span(selection, query->baseline);
    selection_prepare(selection, selection->span);
    if (query->has_baseline)
        selection_prepare(selection, baseline);
    pick_span(selection, selection->span, false, totals);
    if (query->has_baseline) {
        totals->baseline_sampled_ns = pause_log_sampled_ns(selection->pauses, baseline.window);
        totals->baseline_cpu_ns_per_weight = selection_cpu_ns_per_weight(selection, baseline);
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
