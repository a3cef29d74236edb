/* What x86 instructions tell of frames and functions, for code that no table describes. Values are
 * followed symbolically along the code's paths, so nothing here depends on a sample. The code is
 * untrusted: every call is bounded in time and memory, and every answer is only a claim, to be
 * checked against the stack. A reader is for one thread. */
#ifndef SYMTOP_X86_H
#define SYMTOP_X86_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define X86_MAX_INSTRUCTION_SIZE 15

/* Numbered as instructions encode them. */
enum x86_register {
    X86_AX,
    X86_CX,
    X86_DX,
    X86_BX,
    X86_SP,
    X86_BP,
    X86_SI,
    X86_DI,
    X86_R11 = 11,
    X86_R12,
    X86_REGISTER_COUNT = 16,
};

#define X86_UNKNOWN UINT16_MAX
#define X86_MAX_LOADS 2

/* Register `base` plus offsets[0]; then, for each load, the word there plus the next offset. */
struct x86_value {
    uint16_t base; /* or X86_UNKNOWN */
    uint16_t loads;
    int32_t offsets[X86_MAX_LOADS + 1];
};

enum x86_evidence {
    X86_NO_EVIDENCE,
    X86_DOUBTFUL, /* it rests on a jump being a tail call, a call returning, or a guessed start */
    X86_LIKELY,   /* a path leads to a return, past calls */
    X86_CERTAIN,  /* and past none */
};

#define X86_KEPT_COUNT 6

/* The caller's registers, in terms of those at some instruction. */
struct x86_frame {
    enum x86_evidence evidence;
    struct x86_value sp, pc;
    struct x86_value kept[X86_KEPT_COUNT]; /* see x86_kept_register() */
};

struct x86_source {
    uint32_t id; /* the same for as long as the code is */
    bool is_64_bit;
    /* Returns the number of bytes, which may be fewer than asked for. */
    size_t (*read)(void *context, uint64_t address, void *into, size_t size);
    void *context;
};

struct x86_reader;

struct x86_reader *x86_reader_new(void);
void x86_reader_free(struct x86_reader *reader);
/* Sets the code that the functions below read. */
void x86_reader_select(struct x86_reader *reader, const struct x86_source *source);

/* The registers that a function preserves; X86_UNKNOWN past the last. */
unsigned x86_kept_register(bool is_64_bit, size_t index);

/* Follows the code from `address` to a return. */
struct x86_frame x86_frame_by_return(struct x86_reader *reader, uint64_t address,
                                     bool follows_call);
/* Follows the code of the function from `start` to `end` until it is at `address`. */
struct x86_frame x86_frame_by_start(struct x86_reader *reader, uint64_t start, uint64_t end,
                                    uint64_t address, bool follows_call);

/* The bytes from the stack pointer at `address` up to the return address, on one path from the
 * function's start; 0 where unknown. `is_fixed` tells that no path allocates or realigns. */
uint64_t x86_frame_height(struct x86_reader *reader, uint64_t start, uint64_t end, uint64_t address,
                          bool follows_call, bool *is_fixed);

/* False only if no path from `entry`, tail calls included, can come to `address`. */
bool x86_may_lead_to(struct x86_reader *reader, uint64_t entry, uint64_t address,
                     bool follows_call);

/* Whether a path from `entry` has a direct call to `target`. */
bool x86_calls(struct x86_reader *reader, uint64_t entry, uint64_t target);
/* The target of the first direct jump out of a function, or 0. */
uint64_t x86_tail_call(struct x86_reader *reader, uint64_t start, uint64_t end);

/* Whether the address lies in the code at a program's entry point, which has no caller. */
bool x86_is_entry_code(struct x86_reader *reader, uint64_t entry, uint64_t address,
                       bool follows_call);

enum x86_clone_side {
    X86_NOT_IN_CLONE,
    X86_CLONE_EITHER, /* the child has 0 in %eax */
    X86_CLONE_CHILD,
};

/* Which thread can be at an address that follows a clone system call with a new stack. */
enum x86_clone_side x86_clone_side_at(struct x86_reader *reader, uint64_t address,
                                      bool follows_call);
/* Whether the code comes straight to a trap or a call, and never returns. */
bool x86_ends_thread(struct x86_reader *reader, uint64_t address);
/* Whether the call before `address` is that of a stub which begins a coroutine. `start` is an
 * instruction not far before the stub. */
bool x86_starts_coroutine(struct x86_reader *reader, uint64_t start, uint64_t address);

/* Calls `found`, in ascending order, for each function that starts in a range. One starts at `from`
 * only if that is known to lie between functions. */
void x86_find_functions(struct x86_reader *reader, uint64_t from, uint64_t to, bool is_between,
                        void (*found)(void *context, uint64_t start), void *context);

/* The size of a VEX or EVEX instruction, many of which capstone lacks; 0 for any other. */
size_t x86_vector_size(const uint8_t code[X86_MAX_INSTRUCTION_SIZE]);

#endif
