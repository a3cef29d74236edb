#include "derived.h"

#include "call_sites.h"
#include "rules.h"

#include <symtop/memory.h>

/* At 280 bytes each, 4.5 MB. A cache that is full starts again. */
#define MAX_RULES 16384
#define MAX_SLOT_SEARCH 4096

enum frame_verdict {
    VERDICT_NO = 1,
    VERDICT_YES,
};

struct derived_rule {
    struct x86_frame by_return, by_start;
    enum x86_clone_side clone_side;
    bool is_root, has_sought_start;
};

static void free_rules(struct derived_cache *cache)
{
    map_each (slot, &cache->rules)
        free((void *)(uintptr_t)slot->value);
    map_free(&cache->rules);
}

void derived_cache_free(struct derived_cache *cache)
{
    free_rules(cache);
    map_free(&cache->verdicts);
    x86_reader_free(cache->reader);
}

static bool is_x86(struct object *object)
{
    return object_machine(object) == EM_X86_64 || object_machine(object) == EM_386;
}

bool derived_rules_apply(const struct stack_walk *walk, struct frame frame)
{
    return object_machine(frame.object) == walk->arch->machine && is_x86(frame.object);
}

static struct x86_reader *reader_of(struct derived_cache *cache, struct object *object)
{
    struct x86_source source;
    object_x86_source(object, &source);
    if (!cache->reader)
        cache->reader = x86_reader_new();
    x86_reader_select(cache->reader, &source);
    return cache->reader;
}

/* Valid until the next call. */
static struct derived_rule *rule_at(struct derived_cache *cache, struct frame frame, bool is_exact)
{
    uint64_t key = frame_key(frame, is_exact), address = frame.address + !is_exact;
    struct derived_rule *rule = map_get_pointer(&cache->rules, key);
    if (rule)
        return rule;
    if (cache->rules.count == MAX_RULES)
        free_rules(cache);
    rule = mem_zalloc(1, sizeof *rule);
    map_put_pointer(&cache->rules, key, rule);
    struct x86_reader *reader = reader_of(cache, frame.object);
    uint64_t entry = object_entry_point(frame.object);
    rule->clone_side = x86_clone_side_at(reader, address, !is_exact);
    rule->is_root = rule->clone_side == X86_CLONE_CHILD ||
                    (entry && x86_is_entry_code(reader, entry, address, !is_exact));
    if (!rule->is_root)
        rule->by_return = x86_frame_by_return(reader, address, !is_exact);
    return rule;
}

static const struct x86_frame *by_start(struct derived_cache *cache, struct derived_rule *rule,
                                        struct frame frame, bool is_exact)
{
    uint64_t start, end, address = frame.address + !is_exact;
    if (!rule->has_sought_start && object_function_at(frame.object, frame.address, &start, &end)) {
        struct x86_reader *reader = reader_of(cache, frame.object);
        rule->by_start = x86_frame_by_start(reader, start, end, address, !is_exact);
        struct x86_value pc = rule->by_start.pc;
        bool has_frame = rule->by_start.evidence && (pc.base != X86_SP || pc.offsets[0]);
        rule->is_root |= !is_exact && !has_frame && x86_starts_coroutine(reader, start, address);
    }
    rule->has_sought_start = true;
    return &rule->by_start;
}

bool derived_is_root(struct derived_cache *cache, struct frame frame, bool is_exact)
{
    if (!is_x86(frame.object))
        return false;
    struct derived_rule *rule = rule_at(cache, frame, is_exact);
    if (!rule->is_root && rule->by_return.evidence < X86_LIKELY)
        by_start(cache, rule, frame, is_exact);
    return rule->is_root;
}

enum x86_evidence derived_frame_pointer(struct derived_cache *cache, struct frame frame,
                                        bool is_exact, bool *has_frame_pointer)
{
    *has_frame_pointer = false;
    if (!is_x86(frame.object))
        return X86_NO_EVIDENCE;
    struct derived_rule *rule = rule_at(cache, frame, is_exact);
    /* An epilogue need not use the frame pointer that the prologue set up. */
    const struct x86_frame *both[] = {&rule->by_return, by_start(cache, rule, frame, is_exact)};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        *has_frame_pointer |= both[i]->evidence && both[i]->pc.base == X86_BP;
    return MAX(both[0]->evidence, both[1]->evidence);
}

bool derived_is_planted(struct derived_cache *cache, const struct stack_walk *walk,
                        uint64_t address)
{
    const struct mapping *mapping = address_space_find(walk->space, address, walk->time);
    if (!mapping || !mapping->object || !is_x86(mapping->object))
        return false;
    struct frame frame = {mapping->object, address - mapping->bias};
    uint64_t key = frame_key(frame, true), verdict = map_get(&cache->verdicts, key);
    if (!verdict) {
        verdict = x86_ends_thread(reader_of(cache, frame.object), frame.address) ? VERDICT_YES
                                                                                 : VERDICT_NO;
        verdict_put(&cache->verdicts, key, verdict);
    }
    return verdict == VERDICT_YES;
}

bool derived_calls(struct derived_cache *cache, struct frame function, struct frame frame)
{
    if (function.object != frame.object || !is_x86(frame.object))
        return false;
    uint64_t key = hash_mix(frame_key(function, true)) ^ frame.address, start, end;
    uint64_t verdict = map_get(&cache->verdicts, key);
    if (!verdict) {
        verdict = object_function_at(frame.object, frame.address, &start, &end) &&
                          x86_calls(reader_of(cache, frame.object), function.address, start)
                      ? VERDICT_YES
                      : VERDICT_NO;
        verdict_put(&cache->verdicts, key, verdict);
    }
    return verdict == VERDICT_YES;
}

uint64_t derived_tail_call(struct derived_cache *cache, struct frame function)
{
    uint64_t start, end;
    return is_x86(function.object) &&
                   object_function_at(function.object, function.address, &start, &end)
               ? x86_tail_call(reader_of(cache, function.object), start, end)
               : 0;
}

/* One attempt to leave a frame. */
struct derived_step {
    struct derived_cache *cache;
    struct map *call_sites;
    struct stack_walk *walk;
    struct frame frame;
};

static bool may_lead_here(const struct derived_step *step, struct frame target)
{
    struct frame frame = step->frame;
    bool is_exact = step->walk->is_exact;
    uint64_t key = hash_mix(frame_key(frame, is_exact)) ^ frame_key(target, false);
    uint64_t verdict = map_get(&step->cache->verdicts, key);
    if (!verdict) {
        uint64_t address = target.object == frame.object ? frame.address + !is_exact : UINT64_MAX;
        verdict = x86_may_lead_to(reader_of(step->cache, target.object), target.address, address,
                                  !is_exact)
                      ? VERDICT_YES
                      : VERDICT_NO;
        verdict_put(&step->cache->verdicts, key, verdict);
    }
    return verdict == VERDICT_YES;
}

static bool is_signal_return(const struct stack_walk *walk, uint64_t pc)
{
    struct frame frame = address_space_frame(walk->space, pc, walk->time);
    struct code code;
    struct cfi_row row;
    return code_read(&code, frame.object, frame.address) &&
           walk->arch->describe(&code, false, &row) && row.is_signal_frame;
}

static bool is_caller(const struct derived_step *step, const struct x86_frame *rule, uint64_t pc)
{
    struct call_site call = call_site_at(step->walk, pc, step->call_sites);
    if (call.kind == CALL_NONE)
        return is_signal_return(step->walk, pc) ||
               (!rule->sp.loads && derived_is_planted(step->cache, step->walk, pc));
    return !call_is_direct(call) || (rule->evidence == X86_CERTAIN && !rule->sp.loads) ||
           may_lead_here(step, call.target);
}

static unsigned dwarf_number(const struct arch *arch, unsigned number)
{
    static const uint8_t first_eight[] = {0, 2, 1, 3, 7, 6, 4, 5};
    return arch->word_size == 8 && number < COUNT_OF(first_eight) ? first_eight[number] : number;
}

/* Sets the walk's cut if it fails. */
static bool evaluate(struct stack_walk *walk, struct x86_value value, uint64_t *result)
{
    if (value.base == X86_UNKNOWN)
        return walk_end(walk, CUT_NO_RULE);
    unsigned number = dwarf_number(walk->arch, value.base);
    if (!registers_have(&walk->registers, number))
        return walk_end(walk, CUT_NO_REGISTER);
    *result = walk->registers.values[number];
    for (size_t i = 0; i < value.loads; i++) {
        uint64_t slot = *result + (uint64_t)value.offsets[i];
        if (!walk_read(walk, slot, result))
            return walk_end_unreadable(walk, slot);
    }
    *result += (uint64_t)value.offsets[value.loads];
    return true;
}

static bool apply(const struct derived_step *step, const struct x86_frame *rule)
{
    struct stack_walk *walk = step->walk;
    const struct arch *arch = walk->arch;
    uint64_t sp, pc, value;
    if (!rule->evidence)
        return walk_end(walk, CUT_NO_RULE);
    if (!evaluate(walk, rule->sp, &sp) || !evaluate(walk, rule->pc, &pc))
        return false;
    if (sp < walk->registers.values[arch->sp] + !walk->is_exact)
        return walk_end(walk, CUT_NO_RULE);
    if (!is_caller(step, rule, pc))
        return walk_end(walk, CUT_NO_RULE);
    struct registers caller;
    caller.known = 0;
    for (size_t i = 0; i < X86_KEPT_COUNT; i++) {
        unsigned number = x86_kept_register(arch->word_size == 8, i);
        if (number != X86_UNKNOWN && evaluate(walk, rule->kept[i], &value))
            registers_set(&caller, dwarf_number(arch, number), value);
    }
    registers_set(&caller, arch->sp, sp);
    registers_set(&caller, arch->pc, pc);
    for (uint64_t left = walk->registers.known = caller.known; left; left &= left - 1)
        walk->registers.values[__builtin_ctzll(left)] = caller.values[__builtin_ctzll(left)];
    walk->is_exact = false;
    walk->basis = rule->evidence == X86_DOUBTFUL ? BASIS_DOUBTFUL
                  : rule->evidence == X86_LIKELY ? BASIS_LIKELY
                                                 : BASIS_SURE;
    return true;
}

static void move_slot(struct x86_value *value, struct x86_value saved_sp, int32_t offset)
{
    if (value->loads && value->base == saved_sp.base && value->offsets[0] == saved_sp.offsets[0]) {
        value->base = X86_SP;
        value->offsets[0] = offset;
    }
}

/* Where a loop moves the stack pointer, as in OpenSSL's SHA-2, the way out tells how the caller's
 * was saved but not how far up. The slot is the one that leads to a direct call of this code. */
static bool search_saved_sp(const struct derived_step *step, const struct x86_frame *found)
{
    struct stack_walk *walk = step->walk;
    uint64_t sp = walk->registers.values[walk->arch->sp], saved, pc;
    if (found->evidence < X86_LIKELY || found->sp.loads != 1 || found->pc.loads != 2)
        return false;
    for (int32_t offset = 0;
         offset < MAX_SLOT_SEARCH && walk_read(walk, sp + (uint64_t)offset, &saved);
         offset += walk->arch->word_size) {
        if (saved - sp > 2 * (uint64_t)MAX_SLOT_SEARCH || saved - sp <= (uint64_t)offset ||
            !walk_read(walk, saved + (uint64_t)found->pc.offsets[1], &pc) ||
            call_site_at(walk, pc, step->call_sites).kind < CALL_INDIRECT)
            continue;
        struct x86_frame rule = *found;
        rule.evidence = X86_DOUBTFUL;
        move_slot(&rule.sp, found->sp, offset);
        move_slot(&rule.pc, found->sp, offset);
        for (size_t i = 0; i < X86_KEPT_COUNT; i++)
            move_slot(&rule.kept[i], found->sp, offset);
        if (apply(step, &rule))
            return true;
    }
    return false;
}

bool step_by_instructions(struct derived_cache *cache, struct map *call_sites,
                          struct stack_walk *walk, struct frame frame)
{
    struct derived_step step = {cache, call_sites, walk, frame};
    struct derived_rule *rule = rule_at(cache, frame, walk->is_exact);
    bool is_child = rule->clone_side == X86_CLONE_EITHER &&
                    registers_have(&walk->registers, X86_AX) && !walk->registers.values[X86_AX];
    if (rule->is_root || is_child)
        return walk_end(walk, STACK_WHOLE);
    enum stack_cut cut = CUT_NO_RULE;
    if (rule->by_return.evidence >= X86_LIKELY) {
        if (apply(&step, &rule->by_return))
            return true;
        cut = walk->cut;
        if (search_saved_sp(&step, &rule->by_return))
            return true;
        /* The caller lies out of sight, so any that another rule finds is left from earlier. */
        if (cut != CUT_NO_RULE && !rule->by_return.sp.loads)
            return walk_end(walk, cut);
    }
    const struct x86_frame *from_start = by_start(cache, rule, frame, walk->is_exact);
    if (rule->is_root)
        return walk_end(walk, STACK_WHOLE);
    if (apply(&step, from_start))
        return true;
    if (walk->cut != CUT_NO_RULE && walk->cut != CUT_OTHER_STACK)
        return false;
    if (rule->by_return.evidence == X86_DOUBTFUL && apply(&step, &rule->by_return))
        return true;
    return walk_end(walk, cut == CUT_OTHER_STACK ? CUT_NO_RULE : cut);
}
