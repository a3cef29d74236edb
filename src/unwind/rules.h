/* Nearly every frame is left by one sum and two loads. A rule holds just that, compiled once from
 * the CFI of an address. A zeroed struct rule_cache is empty. */
#ifndef UNWIND_RULES_H
#define UNWIND_RULES_H

#include "arch.h"

#include <symtop/map.h>

enum rule_kind {
    RULE_FROM_SP, /* the CFA is this register plus the offset */
    RULE_FROM_FP,
    RULE_GENERAL, /* only the row can tell */
    RULE_NO_CFI,
    RULE_ROOT,
    RULE_OTHER_STACK,
};

struct rule {
    int32_t cfa_offset;
    int32_t return_offset, fp_offset; /* from the CFA; 0 where the register itself has the value */
    uint8_t kind;
    bool is_signal_frame, is_from_eh_frame;
};

struct cached_rule {
    uint64_t address;
    uintptr_t owner; /* the object, plus one for an exact address; 0 in a free slot */
    struct rule rule;
};

struct rule_cache {
    struct cached_rule *slots;
    size_t count, mask;
    struct map rows; /* for the few addresses that need theirs */
};

const struct rule *rule_cache_add(struct rule_cache *cache, const struct arch *arch,
                                  struct frame frame, bool is_exact);
/* NULL where there is none. Valid until the next call. */
const struct cfi_row *rule_cache_row(struct rule_cache *cache, const struct arch *arch,
                                     struct frame frame, bool is_exact);
void rule_cache_free(struct rule_cache *cache);

static inline size_t rule_hash(uintptr_t owner, uint64_t address)
{
    return (address ^ owner) * 0x9e3779b97f4a7c15ULL >> 40;
}

/* The result is valid until the next call. */
static inline const struct rule *rule_cache_get(struct rule_cache *cache, const struct arch *arch,
                                                struct frame frame, bool is_exact)
{
    uintptr_t owner = (uintptr_t)frame.object + is_exact;
    for (size_t i = rule_hash(owner, frame.address); cache->slots; i++) {
        const struct cached_rule *slot = &cache->slots[i & cache->mask];
        if (slot->address == frame.address && slot->owner == owner)
            return &slot->rule;
        if (!slot->owner)
            break;
    }
    return rule_cache_add(cache, arch, frame, is_exact);
}

#endif
