/* A wake-up is kept as one stack (see WAKEUP_EVENT), so that it ages and is evicted like any other.
 * Here it is split into two, which are then selected and shown as ordinary ones. */
#include "result_refs.h"
#include "stacks.h"

#include <symtop/text.h>

#include <string.h>

struct wakeup_halves {
    VEC(struct bucket_entry) waiters, wakers; /* in step */
    VEC(uint32_t) names;                      /* the location that names each waker */
    struct map indexes;                       /* by thread, CPU and whole stack; plus one */
    struct stack_parts parts;
};

static bool is_waker_name(struct frame frame)
{
    return strcmp(object_name(frame.object), WAKER_OBJECT) == 0;
}

static bool split(struct wakeup_halves *halves, struct selection *selection,
                  const struct bucket_entry *entry)
{
    struct stack_trie *trie = &selection->history->trie;
    struct stack_parts *parts = &halves->parts;
    stack_trie_get(trie, entry->key.stack, parts);
    const struct frame *frames = parts->frames.items;
    size_t name = 0;
    while (name < parts->frames.count && !is_waker_name(frames[name]))
        name++;
    if (name == parts->frames.count) /* it was evicted */
        return false;
    struct bucket_entry waiter = *entry, waker = {0};
    waiter.key.event = waker.key.event = selection->query->event & 127U;
    waiter.key.stack =
        stack_trie_add(trie, parts->marks, frames + name + 1, parts->frames.count - name - 1);
    struct stack_marks marks = {.root = frames[name].address % 2 ? MARK_TRUNCATED : MARK_ROOT};
    waker.key.stack = stack_trie_add(trie, marks, frames, name);
    vec_push(&halves->waiters, waiter);
    vec_push(&halves->wakers, waker);
    vec_push(&halves->names, parts->locations.items[name]);
    return true;
}

static void split_all(struct wakeup_halves *halves, struct selection *selection)
{
    struct history *history = selection->history;
    struct bucket_span span = selection_span(selection, selection->query->window);
    size_t nodes = history->trie.nodes.count;
    for (size_t i = span.first; i < span.end; i++) {
        vec_each (entry, &history->buckets.all.items[i].entries) {
            if (entry->key.event != WAKEUP_EVENT || entry->key.state != STATE_BLOCKED)
                continue;
            uint64_t key = hash_bytes(&entry->key, sizeof entry->key);
            size_t place = map_get(&halves->indexes, key);
            if (place && place <= halves->waiters.count)
                halves->waiters.items[place - 1].weight += entry->weight;
            else if (split(halves, selection, entry))
                map_put(&halves->indexes, key, halves->waiters.count);
        }
    }
    history->frame_modes.added_nodes += history->trie.nodes.count - nodes;
    selection->nodes = history->trie.nodes.items;
    selection_prepare_entries(selection, halves->wakers.items, halves->wakers.count);
    selection_prepare_entries(selection, halves->waiters.items, halves->waiters.count);
}

void query_wakeups(struct profile *profile, const struct query *query,
                   void (*visit)(void *context, const struct selected_stack *waiter,
                                 const struct selected_stack *waker),
                   void *context)
{
    if (query->states == STATES_RUNNING)
        return;
    /* A waker runs, and all its frames are user code. */
    struct query both = *query;
    both.states = STATES_ALL;
    both.hide_user = false;
    struct selection selection;
    struct wakeup_halves halves = {0};
    struct stack_entries waiting = {0}, waking = {0};
    selection_begin(&selection, profile, &both);
    split_all(&halves, &selection);
    const struct thread_list *threads = &selection.history->threads;
    for (size_t i = 0; i < halves.waiters.count; i++) {
        const struct bucket_entry *entry = &halves.waiters.items[i];
        if (selection_judge(&selection, entry) != VERDICT_SHOWN)
            continue;
        stack_entries_fill(&waiting, &selection, selection_stack(&selection, entry));
        stack_entries_fill(&waking, &selection,
                           selection_stack(&selection, &halves.wakers.items[i]));
        const struct thread_update *thread =
            &thread_list_thread_of(threads, entry->key.comm)->update;
        uint32_t name = symbolizer_name(selection.symbolizer, halves.names.items[i]).function;
        visit(context,
              &(struct selected_stack){waiting.items, waiting.count,
                                       threads->comms.items[entry->key.comm].name, thread->pid,
                                       thread->tid, entry_amount(entry)},
              &(struct selected_stack){waking.items, waking.count,
                                       symbolizer_function(selection.symbolizer, name)->name, -1,
                                       -1, entry_amount(entry)});
    }
    selection_end(&selection, NULL);
    vec_free(&waiting);
    vec_free(&waking);
    vec_free(&halves.waiters);
    vec_free(&halves.wakers);
    vec_free(&halves.names);
    map_free(&halves.indexes);
    stack_parts_free(&halves.parts);
}

struct waker_builder {
    const struct function *function;
    struct waker_list *list;
    struct map indexes; /* by identity; plus one */
};

static bool holds(const struct selected_stack *stack, const struct function *function)
{
    for (size_t i = 0; i < stack->depth; i++)
        if (stack->entries[i].function->id == function->id)
            return true;
    return false;
}

static bool is_in_c_library(const struct function *function)
{
    static const char *const starts[] = {"libc.", "libc-", "libpthread", "libstdc++", "ld-musl"};
    for (size_t i = 0; i < COUNT_OF(starts); i++)
        if (strncmp(function->module, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

static size_t lead_of(const struct selected_stack *stack)
{
    for (size_t i = stack->depth; i--;)
        if (stack->entries[i].function->script)
            return i;
    for (size_t i = stack->depth; i--;) {
        const struct function *function = stack->entries[i].function;
        if (function->kind != FUNCTION_MARK && !is_in_c_library(function))
            return i;
    }
    return stack->depth - (stack->depth > 0);
}

static void count_waker(void *context, const struct selected_stack *waiter,
                        const struct selected_stack *stack)
{
    struct waker_builder *builder = context;
    struct waker_list *list = builder->list;
    if (builder->function && !holds(waiter, builder->function))
        return;
    /* A pool's threads differ in name only. */
    uint64_t identity =
        stack->depth ? 1 : hash_bytes(stack->thread_name, strlen(stack->thread_name));
    for (size_t i = 0; i < stack->depth; i++)
        identity = hash_mix(identity + stack->entries[i].function->id);
    if (!map_get(&builder->indexes, identity)) {
        struct waker waker = {.identity = identity,
                              .functions = mem_zalloc(stack->depth + 1, sizeof *waker.functions),
                              .depth = stack->depth,
                              .lead = lead_of(stack)};
        text_copy(waker.thread_name, sizeof waker.thread_name, stack->thread_name);
        for (size_t i = 0; i < stack->depth; i++)
            waker.functions[i] = result_keep_function(list->refs, stack->entries[i].function);
        vec_push(&list->wakers, waker);
        map_put(&builder->indexes, identity, list->wakers.count);
    }
    amount_add(&list->wakers.items[map_get(&builder->indexes, identity) - 1].amount, stack->amount);
    amount_add(&list->sum, stack->amount);
}

static int compare_wakers(const void *left, const void *right)
{
    const struct waker *a = left, *b = right;
    int order = ORDER(b->amount.weight, a->amount.weight);
    return order ? order : ORDER(a->identity, b->identity);
}

void query_wakers(struct profile *profile, const struct query *query,
                  const struct function *function, struct waker_list *list)
{
    *list = (struct waker_list){.refs = result_refs_new()};
    struct waker_builder builder = {.function = function, .list = list};
    query_wakeups(profile, query, count_waker, &builder);
    vec_sort(&list->wakers, compare_wakers);
    map_free(&builder.indexes);
}

void waker_list_free(struct waker_list *list)
{
    vec_each (waker, &list->wakers)
        free(waker->functions);
    vec_free(&list->wakers);
    result_refs_free(list->refs);
    list->refs = NULL;
}
