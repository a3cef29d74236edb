/* Waiting for the names that a query needs. */
#include "dense_tree.h"
#include "row_keys.h"

/* Names lead to lines, and a debug file that arrives with those may bring more names. */
#define MAX_SETTLE_ROUNDS 4

static void ask_for_wakers_names(struct selection *selection)
{
    const struct history *history = selection->history;
    for (size_t i = selection->span.first; history->has_blocked && i < selection->span.end; i++)
        vec_each (entry, &history->buckets.all.items[i].entries)
            for (uint32_t node = entry->key.event == WAKEUP_EVENT ? entry->key.stack : 0; node;
                 node = selection->nodes[node].parent)
                symbolizer_name(selection->symbolizer, selection->nodes[node].location);
}

/* Returns whether any answer was provisional. */
static bool ask_for_names(struct profile *profile, const struct query *query, unsigned keys)
{
    struct selection selection;
    selection_begin(&selection, profile, query);
    selection_pick(&selection);
    struct row_keys row_keys = {.selection = &selection, .keys = (keys & KEY_SRCLINE) | KEY_SYMBOL};
    struct dense_tree dense = {
        .selection = &selection, .labeller = row_keys_label, .context = &row_keys};
    dense_tree_build(&dense, selection.picks.items, selection.picks.count);
    ask_for_wakers_names(&selection);
    struct totals totals;
    selection_end(&selection, &totals);
    row_keys_free(&row_keys);
    return totals.loading;
}

void query_settle(struct profile *profile, const struct query *query, unsigned keys)
{
    for (int round = 0; round < MAX_SETTLE_ROUNDS; round++) {
        uint64_t generation = object_store_generation(profile_store(profile));
        bool loading = ask_for_names(profile, query, keys);
        object_store_settle(profile_store(profile));
        if (!loading && generation == object_store_generation(profile_store(profile)))
            break;
    }
}
