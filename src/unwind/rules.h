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
    RULE_OTHER_STACK, /* without a CFA offset, not even the frame pointer leads to the caller */
};

struct rule {
    int32_t cfa_offset;
    int32_t return_offset, fp_offset; /* from the CFA; 0 where the register itself has the value */
    uint8_t kind;
    bool is_signal_frame, is_from_eh_frame;
};

struct cached_rule {
    uint64_t address;
    uint64_t owner; /* see rule_owner(); 0 in a free slot */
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

/* An object's id, unlike its address, is never reused, so no cache needs to hear of its end. */
static inline uint64_t rule_owner(struct object *object, bool is_exact)
{
    return (uint64_t)object_id(object) << 32 | 2 | is_exact;
}

static inline size_t rule_hash(uint64_t owner, uint64_t address)
{
    return (address ^ owner) * 0x9e3779b97f4a7c15ULL >> 40;
}

/* The result is valid until the next call. `owner` is the frame's. */
static inline const struct rule *rule_cache_find(struct rule_cache *cache, const struct arch *arch,
                                                 struct frame frame, uint64_t owner)
{
    for (size_t i = rule_hash(owner, frame.address); cache->slots; i++) {
        const struct cached_rule *slot = &cache->slots[i & cache->mask];
        if (slot->address == frame.address && slot->owner == owner)
            return &slot->rule;
        if (!slot->owner)
            break;
    }
    return rule_cache_add(cache, arch, frame, owner & 1);
}

static inline const struct rule *rule_cache_get(struct rule_cache *cache, const struct arch *arch,
                                                struct frame frame, bool is_exact)
{
    return rule_cache_find(cache, arch, frame, rule_owner(frame.object, is_exact));
}

/* For caches that tell frames apart by 64 bits alone. */
static inline uint64_t frame_key(struct frame frame, bool is_exact)
{
    return hash_mix(rule_owner(frame.object, is_exact)) ^ frame.address;
}

#endif
