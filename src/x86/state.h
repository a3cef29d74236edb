/* The registers and the stack along one path, in terms of the registers where it began. A value
 * that cannot be told so, such as a realigned stack pointer, gets a base of its own. */
#ifndef X86_STATE_H
#define X86_STATE_H

#include "decode.h"

#define MAX_STORED_WORDS 20

struct x86_stored_word {
    struct x86_value address, value;
};

struct x86_state {
    struct x86_value registers[X86_REGISTER_COUNT];
    struct x86_value sp_at_call; /* the highest; unknown until a call is passed */
    uint16_t next_base;
    uint8_t word_size, stored_count;
    struct x86_stored_word stored[MAX_STORED_WORDS];
};

static const struct x86_value x86_unknown = {.base = X86_UNKNOWN};

static inline struct x86_value x86_value_of(unsigned base)
{
    return (struct x86_value){.base = (uint16_t)base};
}

struct x86_value x86_value_plus(struct x86_value value, int64_t distance);
struct x86_value x86_value_at(struct x86_value address);
/* Whether the two differ by a constant, which `a` is then above `b`. */
bool x86_value_distance(struct x86_value a, struct x86_value b, int64_t *distance);
bool x86_value_equals(struct x86_value a, struct x86_value b);

void x86_state_begin(struct x86_state *state, bool is_64_bit);
struct x86_value x86_state_load(const struct x86_state *state, struct x86_value address);
/* Gives the register a value that is not followed. */
void x86_state_clobber(struct x86_state *state, unsigned number);
void x86_state_pass_call(struct x86_state *state);
void x86_state_apply(struct x86_state *state, struct x86_instruction instruction);

#endif
