#include "fp_recovery.h"

#include "call_sites.h"
#include "walk.h"

#include <symtop/memory.h>

#define MAX_WALKS 16
/* A larger frame may be made by a loop that probes each page, which the prologue's reader follows
 * only once. */
#define MAX_FIXED_HEIGHT 4096

/* The frame that needs the frame pointer. No callee has changed that register, so a walk can start
 * again from the leaf with a guess at it. */
struct fp_search {
    struct unwinder *unwinder;
    const struct stack_walk *start;
    struct frame frame;
    size_t index;
};

struct frame_height {
    uint64_t least; /* from the stack pointer up to the return address */
    bool is_exact;
};

static enum stack_cut walk_with(const struct fp_search *search, uint64_t fp)
{
    struct stack_walk walk = *search->start;
    if (fp)
        registers_set(&walk.registers, walk.arch->fp, fp);
    search->unwinder->depth = 0;
    search->unwinder->lacks_cfi = false;
    return walk_stack(search->unwinder, &walk, &(struct cursor){0});
}

static struct frame_height height_by_prologue(const struct fp_search *search)
{
    struct derived_cache *cache = &search->unwinder->derived;
    struct frame frame = search->frame;
    bool follows_call = search->index;
    uint64_t key = hash_mix(frame_key(frame, !follows_call)), start, end;
    uint64_t packed = map_get(&cache->verdicts, key);
    struct x86_source source;
    if (!packed && object_x86_source(frame.object, &source) &&
        object_function_at(frame.object, frame.address, &start, &end)) {
        if (!cache->reader)
            cache->reader = x86_reader_new();
        x86_reader_select(cache->reader, &source);
        bool is_fixed;
        uint64_t height = x86_frame_height(cache->reader, start, end, frame.address + follows_call,
                                           follows_call, &is_fixed);
        packed = height << 2 | (height && is_fixed && height < MAX_FIXED_HEIGHT ? 3 : 1);
        verdict_put(&cache->verdicts, key, packed);
    }
    return (struct frame_height){packed >> 2, packed & 2};
}

static bool enters(const struct fp_search *search, struct call_site call, struct frame frame)
{
    uint64_t start, end;
    return call_is_direct(call) && call.target.object == frame.object &&
           object_function_at(frame.object, frame.address, &start, &end) &&
           (call.target.address == start ||
            derived_tail_call(&search->unwinder->derived, call.target) == start);
}

/* Whether the last walk began at an old record: it then comes to the true one, a call to the
 * function, from some other function. */
static bool passes_true_record(const struct fp_search *search)
{
    struct unwinder *unwinder = search->unwinder;
    for (size_t i = search->index + 2; i < unwinder->depth; i++) {
        struct call_site call =
            call_site_at(search->start, unwinder->addresses[i] + 1, &unwinder->call_sites);
        if (enters(search, call, search->frame) && !enters(search, call, unwinder->frames[i - 1]))
            return true;
    }
    return false;
}

/* Of kind CALL_NONE where the slot holds no return address. */
static struct call_site call_in_slot(const struct fp_search *search, uint64_t slot)
{
    uint64_t address;
    if (!walk_read(search->start, slot, &address))
        return (struct call_site){.kind = CALL_NONE};
    return call_site_at(search->start, walk_strip(search->start, address),
                        &search->unwinder->call_sites);
}

/* For a frame of varying size. An indirect call that fits cannot be told from an old one, so it
 * ends the search. */
static bool search_upward(const struct fp_search *search, uint64_t slot)
{
    const struct stack_walk *start = search->start;
    const uint64_t word = start->arch->word_size;
    for (size_t walks = 0; walks < MAX_WALKS && slot - start->stack_start < start->stack_size;
         slot += word) {
        struct call_site call = call_in_slot(search, slot);
        uint64_t saved_fp;
        bool is_candidate = enters(search, call, search->frame) ||
                            (call.kind == CALL_INDIRECT &&
                             walk_read(start, slot - word, &saved_fp) && saved_fp > slot);
        walks += is_candidate;
        if (is_candidate && walk_with(search, slot - word) == STACK_WHOLE &&
            !passes_true_record(search))
            return call_is_direct(call);
    }
    return false;
}

enum stack_cut walk_stack_without_fp(struct unwinder *unwinder, const struct stack_walk *start)
{
    struct fp_search search = {.unwinder = unwinder, .start = start};
    enum stack_cut cut = walk_with(&search, 0);
    if (cut != CUT_NO_REGISTER)
        return cut;
    search.index = unwinder->depth - 1;
    search.frame = unwinder->frames[search.index];
    uint64_t sp = unwinder->stack_pointers[search.index], word = start->arch->word_size;
    struct rule rule = *rule_cache_get(&unwinder->rules, start->arch, search.frame, !search.index);
    if (!sp || rule.kind != RULE_FROM_FP ||
        (int64_t)rule.cfa_offset + rule.return_offset != (int64_t)word)
        return cut;
    struct frame_height height = height_by_prologue(&search);
    uint64_t slot = sp + MAX(height.least, word);
    if (height.is_exact && call_in_slot(&search, slot).kind != CALL_NONE)
        return walk_with(&search, slot - word);
    return search_upward(&search, slot) ? STACK_WHOLE : walk_with(&search, 0);
}
