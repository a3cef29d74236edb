/* Takes a sample apart: the kernel's call chain, then the user stack from whatever it has. */
#include "chain.h"
#include "fp_recovery.h"
#include "libunwind_step.h"
#include "precise_ip.h"
#include "walk.h"

#include <symtop/cursor.h>
#include <symtop/memory.h>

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
    map_free(&unwinder->chain_facts);
    map_free(&unwinder->luajit_interpreters);
    derived_cache_free(&unwinder->derived);
    free(unwinder);
}

void unwinder_set_jit_rules(struct unwinder *unwinder, jit_rule_finder *find, void *context)
{
    unwinder->find_jit_rule = find;
    unwinder->jit_context = context;
}

void unwinder_set_owner(struct unwinder *unwinder, owned_frame_step *step, void *context)
{
    unwinder->owner_step = step;
    unwinder->owner_context = context;
}

/* Callers return this at once: copying a structure that was just written stalls the processor. */
static struct unwound_stack finish(struct unwinder *unwinder, enum stack_cut cut,
                                   uint64_t absent_address, uint64_t absent_size)
{
    unwinder->stack_pointers[unwinder->depth] = 0;
    return (struct unwound_stack){.frames = unwinder->frames,
                                  .depth = unwinder->depth,
                                  .cut = cut,
                                  .lacks_cfi = unwinder->lacks_cfi,
                                  .kernel_depth = unwinder->kernel_depth,
                                  .stack_pointers = unwinder->stack_pointers,
                                  .addresses = unwinder->addresses,
                                  .absent_address = absent_address,
                                  .absent_size = absent_size};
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
            unwinder_add_frame(unwinder, (struct frame){object, address - !is_exact},
                               address - !is_exact);
            is_exact = false;
        }
    }
    if (!unwinder->depth && !is_user_mode(sample))
        unwinder_add_frame(unwinder, (struct frame){object, sample->sample.ip}, sample->sample.ip);
}

static struct register_order order_of(const struct arch *arch, uint64_t mask)
{
    struct register_order order = {.arch = arch, .mask = mask};
    for (unsigned number = 0; number <= arch->pc; number++) {
        uint64_t bit = UINT64_C(1) << arch->sample_bits[number];
        if (!(mask & bit))
            continue;
        order.known |= register_bit(number);
        order.places[number] = (uint8_t)__builtin_popcountll(mask & (bit - 1));
    }
    return order;
}

static bool load_registers(struct register_order *order, struct stack_walk *walk,
                           const struct sample_record *sample)
{
    const struct arch *arch = walk->arch;
    if (order->arch != arch || order->mask != sample->register_mask)
        *order = order_of(arch, sample->register_mask);
    const uint8_t *values = sample->registers;
    const uint64_t width = UINT64_MAX >> (64 - 8 * arch->word_size);
    for (size_t number = 0, count = order->known ? arch->pc + 1U : 0; number < count; number++) {
        uint64_t value;
        memcpy(&value, values + order->places[number] * sizeof value, sizeof value);
        walk->registers.values[number] = value & width;
    }
    walk->registers.known = order->known;
    walk->stack_start = walk->registers.values[arch->sp];
    return registers_have(&walk->registers, arch->sp) && registers_have(&walk->registers, arch->pc);
}

/* The walk is zeroed. Returning one instead would copy all its registers for each sample. */
static void begin_walk(struct stack_walk *walk, const void *stack, uint64_t size, uint64_t capacity)
{
    walk->stack = stack;
    walk->stack_size = size;
    walk->stack_is_full = size && size >= capacity;
    walk->is_exact = true;
}

static enum stack_cut add_user_frames(struct unwinder *unwinder, const struct record *sample,
                                      const struct cursor *chain, struct stack_walk *walk)
{
    const struct sample_record *fields = &sample->sample;
    const struct address_space *space = walk->space;
    bool has_copy = fields->registers && fields->stack_capacity;
    walk->chain_length = unwinder->depth + chain->left / sizeof(uint64_t);
    walk->ends_at_frame_pointer = chain->left && fields->stack_capacity <= FRAME_POINTER_COPY_SIZE;
    if (has_copy && walk->arch && load_registers(&unwinder->register_order, walk, fields))
        return walk_stack(unwinder, walk, chain);
    walk->arch = HOST_ARCH;
    if (chain->left)
        return chain_add(unwinder, walk, *chain);
    if (!unwinder->depth)
        unwinder_add_frame(unwinder, address_space_frame(space, fields->ip, sample->time),
                           fields->ip);
    /* Without registers, a task is the kernel's own or is exiting, or no stack was asked for. */
    return has_copy ? CUT_NO_RULE : STACK_WHOLE;
}

struct unwound_stack unwind_sample(struct unwinder *unwinder, const struct record *sample,
                                   const struct address_space *space)
{
    const struct sample_record *fields = &sample->sample;
    struct cursor chain =
        cursor_over(fields->callchain, fields->callchain_length * sizeof(uint64_t));
    unwinder->depth = 0;
    unwinder->lacks_cfi = false;
    add_kernel_frames(unwinder, sample, &chain);
    unwinder->kernel_depth = unwinder->depth;
    const struct arch *arch = arch_of_sample(fields->register_abi, fields->register_mask);
    struct stack_walk walk = {.arch = arch, .space = space, .time = sample->time};
    begin_walk(&walk, fields->stack, fields->stack_size, fields->stack_capacity);
    enum stack_cut cut = add_user_frames(unwinder, sample, &chain, &walk);
    uint64_t ip = fields->ip;
    if (ip && ip != unwinder->addresses[0] && is_user_mode(sample))
        cut = use_precise_ip(unwinder, address_space_frame(space, ip, sample->time), ip, cut);
    else if (ip && ip != unwinder->addresses[0] && unwinder->frames[0].object == unwinder->kernel)
        cut = use_precise_ip(unwinder, (struct frame){unwinder->kernel, ip}, ip, cut);
    if (cut != CUT_COPY_SHORT || !walk.unread)
        return finish(unwinder, cut, 0, 0);
    uint64_t wanted = MIN(walk.unread - walk.stack_start + 1, fields->stack_capacity);
    return finish(unwinder, cut, walk.stack_start + walk.stack_size,
                  wanted - MIN(wanted, walk.stack_size));
}

struct unwound_stack unwind_snapshot(struct unwinder *unwinder,
                                     const struct stack_snapshot *snapshot,
                                     const struct address_space *space, uint64_t time)
{
    const struct arch *arch =
        arch_of_machine(object_machine(address_space_frame(space, snapshot->pc, time).object));
    struct stack_walk walk = {.arch = arch ? arch : HOST_ARCH, .space = space, .time = time};
    begin_walk(&walk, snapshot->bytes, snapshot->size, snapshot->capacity);
    registers_set(&walk.registers, walk.arch->pc, snapshot->pc);
    registers_set(&walk.registers, walk.arch->sp, snapshot->sp);
    if (snapshot->fp)
        registers_set(&walk.registers, walk.arch->fp, snapshot->fp);
    walk.stack_start = snapshot->sp;
    unwinder->depth = unwinder->kernel_depth = 0;
    unwinder->lacks_cfi = false;
    enum stack_cut cut = snapshot->fp ? walk_stack(unwinder, &walk, &(struct cursor){0})
                                      : walk_stack_without_fp(unwinder, &walk);
    struct unwound_stack unwound = finish(unwinder, cut, 0, 0);
    unwound.snapshot = *snapshot;
    return unwound;
}
