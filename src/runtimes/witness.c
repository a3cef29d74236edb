#include "witness.h"

#include "splice.h"

#include <errno.h>

#define MAX_WITNESSES 128
#define MAX_ROUNDS 8
#define MAX_FUNCTIONS_AT_ADDRESS 8

/* Whether the function was at its address at the sample's time: both before it and after. */
static bool was_there(const struct witness_search *search, const struct code_entry *entry)
{
    const struct chain *chain = search->source->chain;
    bool is_doubted = entry->replaced_identity != 0;
    bool is_unproved = entry->first_seen > search->time &&
                       (is_doubted || clock_now() < entry->first_seen + WITNESS_PROBATION_NS);
    /* Generated functions come and go, and their memory may stay intact when they are gone. One is
     * trusted from its first read, and after its last for as long again. */
    is_unproved |= (entry->first_seen > search->time ||
                    search->time > 2 * entry->last_seen - entry->first_seen) &&
                   functions_is_generated(search->functions, search->source->image, &entry->frame);
    if ((entry->alternates || is_unproved) && !search->is_still_blocked)
        return false;
    if (search->is_read_fresh && chain_find_function(chain, &entry->frame) < chain->frames.count)
        return true;
    return functions_confirm(search->functions, search->source, &entry->frame) ||
           (process_memory_failure(search->memory) == -ESRCH && !is_doubted &&
            entry->first_seen <= search->time);
}

static size_t ask_for_witnesses(const struct witness_search *search, unsigned round,
                                uint64_t *addresses)
{
    const struct splice *splice = search->splice;
    const struct runtime *runtime = search->source->image->runtime;
    if (runtime->witnesses)
        return runtime->witnesses(splice, round, addresses, MAX_WITNESSES);
    size_t loop = splice_next_loop(splice, splice->native->kernel_depth);
    if (round || loop == splice->native->depth)
        return 0;
    splice_saved_registers(splice, loop, addresses);
    return SAVED_REGISTER_COUNT;
}

/* Addresses that point into two functions prove neither. Of several in one function the highest is
 * taken, since an interpreter also keeps the address of the first instruction. */
static bool judge_round(const struct witness_search *search, const uint64_t *addresses,
                        size_t count, struct witness *witness)
{
    bool has_hits = false;
    for (size_t i = 0; i < count; i++) {
        struct code_entry *entries[MAX_FUNCTIONS_AT_ADDRESS];
        uint64_t address = addresses[i] & ~WITNESS_OF_START;
        bool is_start = address != addresses[i];
        size_t found = known_code_find(search->known, search->source->image->id, address, entries,
                                       COUNT_OF(entries));
        for (size_t j = 0; j < found; j++) {
            if (is_start && address != entries[j]->frame.code)
                continue;
            has_hits = true;
            if (entries[j] != witness->entry && !was_there(search, entries[j]))
                continue;
            if (witness->entry && entries[j] != witness->entry) {
                witness->entry = NULL;
                return true;
            }
            *witness = (struct witness){
                entries[j], MAX(witness->address, is_start ? address + NO_OFFSET : address)};
        }
    }
    return has_hits;
}

enum evidence witness_find(const struct witness_search *search, struct witness *witness)
{
    uint64_t addresses[MAX_WITNESSES];
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        size_t count = ask_for_witnesses(search, round, addresses);
        if (!count)
            return round ? WITNESS_UNCLEAR : NO_WITNESSES;
        if (judge_round(search, addresses, count, witness))
            break;
    }
    return witness->entry ? WITNESS_FOUND : WITNESS_UNCLEAR;
}
