#include "stacks.h"

static struct stack_entry make_entry(const struct function *function, struct frame frame)
{
    struct symbol symbol = {0};
    if (function->kind == FUNCTION_JIT && function->named && !function->script)
        object_symbol(frame.object, frame.address, &symbol);
    return (struct stack_entry){function, frame, symbol.name ? symbol.name : function->name};
}

void stack_entries_fill(struct stack_entries *list, struct selection *selection, uint32_t stack)
{
    list->count = 0;
    for (; stack; stack = selection->nodes[stack].parent) {
        uint32_t location = selection->nodes[stack].location, ids[MAX_INLINE_DEPTH];
        struct frame frame = {0};
        if (location >= MARK_COUNT)
            frame = selection->history->trie.locations.items[location];
        for (size_t i = frame_view_functions(&selection->view, location, ids); i--;)
            vec_push(list, make_entry(symbolizer_function(selection->symbolizer, ids[i]), frame));
    }
    struct stack_entry *entries = list->items;
    for (size_t low = 0, high = list->count; low + 1 < high; low++) {
        struct stack_entry swapped = entries[low];
        entries[low] = entries[--high];
        entries[high] = swapped;
    }
}

static int compare_stacks(const void *left, const void *right)
{
    const struct pick *a = left, *b = right;
    return a->stack == b->stack ? ORDER(a->entry->key.comm, b->entry->key.comm)
                                : ORDER(a->stack, b->stack);
}

void query_stacks(struct profile *profile, const struct query *query,
                  void (*visit)(void *context, const struct selected_stack *stack), void *context,
                  struct totals *totals)
{
    struct query present = *query;
    present.has_baseline = false;
    struct selection selection;
    struct stack_entries entries = {0};
    struct pick_list *picks = &selection.picks;
    selection_begin(&selection, profile, &present);
    selection_pick(&selection);
    const struct thread_list *threads = &selection.history->threads;
    vec_sort(picks, compare_stacks);
    for (size_t next = 0; next < picks->count;) {
        const struct pick *first = &picks->items[next];
        struct entry_key key = first->entry->key;
        if (!next || first[-1].stack != first->stack)
            stack_entries_fill(&entries, &selection, first->stack);
        const struct thread_update *thread = &thread_list_thread_of(threads, key.comm)->update;
        struct selected_stack stack = {
            .entries = entries.items,
            .depth = entries.count,
            .thread_name = threads->comms.items[key.comm].name,
            .pid = thread->pid,
            .tid = thread->tid,
        };
        for (; next < picks->count && !compare_stacks(first, &picks->items[next]); next++)
            amount_add(&stack.amount, entry_amount(picks->items[next].entry));
        visit(context, &stack);
    }
    selection_end(&selection, totals);
    vec_free(&entries);
}
