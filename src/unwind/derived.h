/* Steps out of x86 code by rules derived from its instructions. Such a rule is only a claim, so the
 * caller that it gives must follow a call that can lead to the frame. */
#ifndef UNWIND_DERIVED_H
#define UNWIND_DERIVED_H

#include "step.h"

#include <symtop/x86.h>

/* Zeroed, it is empty. */
struct derived_cache {
    struct x86_reader *reader; /* made on first use */
    struct map rules, verdicts;
};

void derived_cache_free(struct derived_cache *cache);

bool derived_rules_apply(const struct stack_walk *walk, struct frame frame);
/* `call_sites` is the cache of call_site_at(). A failure leaves the registers as they were. */
bool step_by_instructions(struct derived_cache *cache, struct map *call_sites,
                          struct stack_walk *walk, struct frame frame);

/* The evidence that the function's return address lies above its frame pointer, or that it does
 * not. X86_NO_EVIDENCE leaves `has_frame_pointer` false. */
enum x86_evidence derived_frame_pointer(struct derived_cache *cache, struct frame frame,
                                        bool is_exact, bool *has_frame_pointer);
/* Whether the code at an address, which no call precedes, is what a coroutine's function is made to
 * return to. */
bool derived_is_planted(struct derived_cache *cache, const struct stack_walk *walk,
                        uint64_t address);
bool derived_is_root(struct derived_cache *cache, struct frame frame, bool is_exact);
/* Whether the function at `function` has a direct call to the one that holds `frame`. */
bool derived_calls(struct derived_cache *cache, struct frame function, struct frame frame);
/* Where the function at `function` ends in a jump to another; else 0. */
uint64_t derived_tail_call(struct derived_cache *cache, struct frame function);

#endif
