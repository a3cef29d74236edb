/* Takes a sample apart: the kernel's call chain, then the user stack from whatever it has. */
#include "walk.h"

#include <symtop/cursor.h>
#include <symtop/memory.h>

/* The default of kernel.perf_event_max_stack. */
#define KERNEL_CHAIN_LIMIT 127
#define MAX_CHAIN_ENDS 65536

struct unwinder *unwinder_new(struct object_store *store, enum unwind_method method)
{
    struct unwinder *unwinder = mem_zalloc(1, sizeof *unwinder);
    unwinder->kernel = object_store_kernel(store);
    unwinder->unknown = object_store_unknown(store);
    unwinder->method = method;
    return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    libunwind_free(unwinder->libunwind);
    rule_cache_free(&unwinder->rules);
    map_free(&unwinder->call_sites);
    map_free(&unwinder->chain_ends);
    free(unwinder);
}

void unwinder_set_jit_rules(struct unwinder *unwinder, jit_rule_finder *find, void *context)
{
    unwinder->find_jit_rule = find;
    unwinder->jit_context = context;
}

static void add_frame(struct unwinder *unwinder, struct frame frame, uint64_t address)
{
    unwinder->addresses[unwinder->depth] = address;
    unwinder->stack_pointers[unwinder->depth] = 0;
    unwinder->frames[unwinder->depth++] = frame;
}

static struct unwound_stack finish(struct unwinder *unwinder, enum stack_cut cut)
{
    unwinder->stack_pointers[unwinder->depth] = 0;
    return (struct unwound_stack){
        unwinder->frames,       unwinder->depth,          cut,
        unwinder->kernel_depth, unwinder->stack_pointers, unwinder->addresses};
}

static bool is_user_mode(const struct record *sample)
{
    unsigned mode = sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    return mode == PERF_RECORD_MISC_USER ||
           (mode == PERF_RECORD_MISC_CPUMODE_UNKNOWN && !(sample->sample.ip >> 63));
}

/* Leaves `chain` at the user addresses. A guest's and a hypervisor's belong to no known object. */
static void add_kernel_frames(struct unwinder *unwinder, const struct record *sample,
                              struct cursor *chain)
{
    unsigned mode = sample->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct object *object = mode > PERF_RECORD_MISC_USER ? unwinder->unknown : unwinder->kernel;
    for (bool is_user = is_user_mode(sample), is_exact = true; chain->left;) {
        struct cursor before = *chain;
        uint64_t address = cursor_u64(chain);
        if (address == (uint64_t)PERF_CONTEXT_USER)
            break;
        if (address >= (uint64_t)PERF_CONTEXT_MAX) {
            object =
                address == (uint64_t)PERF_CONTEXT_KERNEL ? unwinder->kernel : unwinder->unknown;
            is_user = false;
            is_exact = true;
        } else if (is_user) {
            *chain = before;
            break;
        } else if (address && unwinder->depth < MAX_STACK_DEPTH - 1) {
            add_frame(unwinder, (struct frame){object, address - !is_exact}, address - !is_exact);
            is_exact = false;
        }
    }
    if (!unwinder->depth && !is_user_mode(sample))
        add_frame(unwinder, (struct frame){object, sample->sample.ip}, sample->sample.ip);
}

static bool is_root(struct unwinder *unwinder, struct frame frame, bool is_exact)
{
    const struct arch *arch = arch_of_machine(object_machine(frame.object));
    struct code code;
    if (!arch)
        return false;
    return rule_cache_get(&unwinder->rules, arch, frame, is_exact)->kind == RULE_ROOT ||
           (!is_exact && arch->is_start_up_call &&
            code_read(&code, frame.object, frame.address + 1) && arch->is_start_up_call(&code));
}

static bool is_chain_end(struct unwinder *unwinder, struct frame frame, bool is_exact)
{
    enum {
        BROKEN = 1,
        WHOLE
    };
    if (object_kind(frame.object) != OBJECT_ELF)
        return false;
    uint64_t key = frame_key(frame, is_exact);
    uint64_t verdict = map_get(&unwinder->chain_ends, key);
    if (!verdict) {
        verdict = is_root(unwinder, frame, is_exact) ? WHOLE : BROKEN;
        if (unwinder->chain_ends.count == MAX_CHAIN_ENDS)
            map_clear(&unwinder->chain_ends);
        map_put(&unwinder->chain_ends, key, verdict);
    }
    return verdict == WHOLE;
}

/* The kernel follows frame pointers for as long as it can read, so a chain may end in rubbish. */
static enum stack_cut add_user_chain(struct unwinder *unwinder, const struct record *sample,
                                     struct cursor chain, const struct address_space *space)
{
    size_t first = unwinder->depth;
    while (chain.left) {
        bool is_exact = unwinder->depth == first;
        uint64_t address = cursor_u64(&chain);
        if (unwinder->depth == MAX_STACK_DEPTH)
            return CUT_TOO_DEEP;
        struct frame frame = address_space_frame(space, address - !is_exact, sample->time);
        if (frame.object == unwinder->unknown && !is_exact)
            break;
        add_frame(unwinder, frame, address - !is_exact);
    }
    struct frame last = unwinder->frames[unwinder->depth - 1];
    if (is_chain_end(unwinder, last, unwinder->depth == first + 1))
        return STACK_WHOLE;
    if (last.object == unwinder->unknown)
        return CUT_NO_MAPPING;
    return unwinder->depth >= KERNEL_CHAIN_LIMIT && !chain.left ? CUT_TOO_DEEP : CUT_FRAME_POINTER;
}

static bool load_registers(struct stack_walk *walk, const struct sample_record *sample)
{
    const struct arch *arch = walk->arch;
    uint64_t by_bit[64];
    const uint8_t *value = sample->registers;
    for (uint64_t left = sample->register_mask; left; left &= left - 1, value += sizeof *by_bit)
        memcpy(&by_bit[__builtin_ctzll(left)], value, sizeof *by_bit);
    uint64_t width = UINT64_MAX >> (64 - 8 * arch->word_size);
    for (unsigned number = 0; number <= arch->pc; number++)
        if (sample->register_mask >> arch->sample_bits[number] & 1)
            registers_set(&walk->registers, number, by_bit[arch->sample_bits[number]] & width);
    walk->stack_start = walk->registers.values[arch->sp];
    return registers_have(&walk->registers, arch->sp) && registers_have(&walk->registers, arch->pc);
}

static struct stack_walk walk_over(const struct arch *arch, const void *stack, uint64_t size,
                                   uint64_t capacity, const struct address_space *space,
                                   uint64_t time)
{
    return (struct stack_walk){.arch = arch,
                               .space = space,
                               .time = time,
                               .stack = stack,
                               .stack_size = size,
                               .stack_is_full = size && size >= capacity,
                               .is_exact = true};
}

struct unwound_stack unwind_sample(struct unwinder *unwinder, const struct record *sample,
                                   const struct address_space *space)
{
    const struct sample_record *fields = &sample->sample;
    struct cursor chain =
        cursor_over(fields->callchain, fields->callchain_length * sizeof(uint64_t));
    unwinder->depth = 0;
    add_kernel_frames(unwinder, sample, &chain);
    unwinder->kernel_depth = unwinder->depth;
    if (fields->registers && fields->stack_capacity) {
        struct stack_walk walk =
            walk_over(arch_of_sample(fields->register_abi, fields->register_mask), fields->stack,
                      fields->stack_size, fields->stack_capacity, space, sample->time);
        if (walk.arch && load_registers(&walk, fields)) {
            /* A sample has every register, so one is lost only in code without CFI. */
            enum stack_cut cut = walk_stack(unwinder, &walk);
            return finish(unwinder, cut == CUT_NO_REGISTER ? CUT_NO_RULE : cut);
        }
    }
    if (chain.left)
        return finish(unwinder, add_user_chain(unwinder, sample, chain, space));
    if (!unwinder->depth)
        add_frame(unwinder, address_space_frame(space, fields->ip, sample->time), fields->ip);
    /* Without registers, a task is the kernel's own or is exiting, or no stack was asked for. */
    return finish(unwinder,
                  fields->registers && fields->stack_capacity ? CUT_NO_RULE : STACK_WHOLE);
}

struct unwound_stack unwind_snapshot(struct unwinder *unwinder, uint64_t pc, uint64_t sp,
                                     const void *stack, size_t stack_size, size_t stack_capacity,
                                     const struct address_space *space, uint64_t time)
{
    const struct arch *arch =
        arch_of_machine(object_machine(address_space_frame(space, pc, time).object));
    struct stack_walk walk =
        walk_over(arch ? arch : HOST_ARCH, stack, stack_size, stack_capacity, space, time);
    registers_set(&walk.registers, walk.arch->pc, pc);
    registers_set(&walk.registers, walk.arch->sp, sp);
    walk.stack_start = sp;
    unwinder->depth = unwinder->kernel_depth = 0;
    return finish(unwinder, walk_stack(unwinder, &walk));
}
