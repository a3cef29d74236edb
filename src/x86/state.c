#include "state.h"

#include <symtop/memory.h>

#include <string.h>

unsigned x86_kept_register(bool is_64_bit, size_t index)
{
    static const uint16_t kept[2][X86_KEPT_COUNT] = {
        {X86_BP, X86_BX, X86_SI, X86_DI, X86_UNKNOWN, X86_UNKNOWN},
        {X86_BP, X86_BX, X86_R12, X86_R12 + 1, X86_R12 + 2, X86_R12 + 3},
    };
    return index < X86_KEPT_COUNT ? kept[is_64_bit][index] : X86_UNKNOWN;
}

struct x86_value x86_value_plus(struct x86_value value, int64_t distance)
{
    return value.base == X86_UNKNOWN || __builtin_add_overflow(value.offsets[value.loads], distance,
                                                               &value.offsets[value.loads])
               ? x86_unknown
               : value;
}

struct x86_value x86_value_at(struct x86_value address)
{
    return address.base == X86_UNKNOWN || address.loads++ == X86_MAX_LOADS ? x86_unknown : address;
}

bool x86_value_distance(struct x86_value a, struct x86_value b, int64_t *distance)
{
    *distance = (int64_t)a.offsets[a.loads] - b.offsets[b.loads];
    a.offsets[a.loads] = b.offsets[b.loads] = 0;
    return x86_value_equals(a, b);
}

bool x86_value_equals(struct x86_value a, struct x86_value b)
{
    return a.base != X86_UNKNOWN && memcmp(&a, &b, sizeof a) == 0;
}

void x86_state_begin(struct x86_state *state, bool is_64_bit)
{
    for (unsigned number = 0; number < X86_REGISTER_COUNT; number++)
        state->registers[number] = x86_value_of(number);
    state->sp_at_call = x86_unknown;
    state->next_base = X86_REGISTER_COUNT;
    state->word_size = is_64_bit ? 8 : 4;
    state->stored_count = 0;
}

static size_t find_stored(const struct x86_state *state, struct x86_value address)
{
    size_t i = 0;
    while (i < state->stored_count && !x86_value_equals(state->stored[i].address, address))
        i++;
    return i;
}

struct x86_value x86_state_load(const struct x86_state *state, struct x86_value address)
{
    size_t i = find_stored(state, address);
    return i < state->stored_count ? state->stored[i].value : x86_value_at(address);
}

/* Prologues come first, so the earliest words are the ones to keep. The last slot is for the top of
 * the stack, which may be popped or returned to. */
static void store(struct x86_state *state, struct x86_value address, struct x86_value value)
{
    int64_t height;
    size_t i = find_stored(state, address);
    bool is_on_stack = x86_value_distance(address, state->registers[X86_SP], &height);
    bool is_top = is_on_stack && !height;
    bool may_be_restored = value.base != X86_UNKNOWN && (is_on_stack || address.base == X86_SP);
    if (i < state->stored_count || is_top || (may_be_restored && i < MAX_STORED_WORDS - 1)) {
        i = MIN(i, MAX_STORED_WORDS - 1);
        state->stored[i] = (struct x86_stored_word){address, value};
        state->stored_count = (uint8_t)MAX(state->stored_count, i + 1);
    }
}

static void set(struct x86_state *state, unsigned number, struct x86_value value)
{
    if (number == X86_SP && value.base == X86_UNKNOWN && state->next_base != X86_UNKNOWN)
        value = x86_value_of(state->next_base++);
    if (number != NO_REGISTER)
        state->registers[number] = value;
}

void x86_state_clobber(struct x86_state *state, unsigned number)
{
    set(state, number, x86_unknown);
}

static struct x86_value get(const struct x86_state *state, unsigned number, int32_t offset)
{
    return number == NO_REGISTER ? x86_unknown : x86_value_plus(state->registers[number], offset);
}

static void push(struct x86_state *state, struct x86_value value)
{
    set(state, X86_SP, get(state, X86_SP, -state->word_size));
    store(state, state->registers[X86_SP], value);
}

static void pop(struct x86_state *state, unsigned number)
{
    struct x86_value value = x86_state_load(state, state->registers[X86_SP]);
    set(state, X86_SP, get(state, X86_SP, state->word_size));
    set(state, number, value);
}

static void clobber_all(struct x86_state *state, unsigned mask)
{
    for (; mask; mask &= mask - 1)
        x86_state_clobber(state, (unsigned)__builtin_ctz(mask));
}

void x86_state_pass_call(struct x86_state *state)
{
    int64_t height;
    struct x86_value sp = state->registers[X86_SP];
    if (state->sp_at_call.base == X86_UNKNOWN ||
        (x86_value_distance(sp, state->sp_at_call, &height) && height > 0))
        state->sp_at_call = sp;
}

void x86_state_apply(struct x86_state *state, struct x86_instruction instruction)
{
    const unsigned volatile_32 = 0x7, volatile_64 = 0xfc7;
    uint8_t to = instruction.to, from = instruction.from;
    switch (instruction.action) {
    case DOES_MOVE:
        set(state, to, get(state, from, instruction.offset));
        break;
    case DOES_LOAD:
        set(state, to, x86_state_load(state, get(state, from, instruction.offset)));
        break;
    case DOES_STORE:
        store(state, get(state, to, instruction.offset), get(state, from, 0));
        break;
    case DOES_EXCHANGE: {
        struct x86_value old = get(state, to, 0);
        set(state, to, get(state, from, 0));
        set(state, from, old);
        break;
    }
    case DOES_PUSH:
        push(state, get(state, from, 0));
        break;
    case DOES_PUSH_MEMORY:
        push(state, x86_state_load(state, get(state, from, instruction.offset)));
        break;
    case DOES_LEAVE:
        set(state, X86_SP, get(state, X86_BP, 0));
        pop(state, X86_BP);
        break;
    case DOES_POP:
        pop(state, to);
        break;
    case DOES_JUMP:
        if (to == X86_SP)
            push(state, x86_unknown);
        break;
    case DOES_CALL:
    case DOES_INDIRECT_CALL:
        x86_state_pass_call(state);
        clobber_all(state, state->word_size == 8 ? volatile_64 : volatile_32);
        break;
    default:
        clobber_all(state, instruction.clobbers);
    }
}
