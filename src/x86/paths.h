/* Visits the instructions that can follow one, with the state before each. A path falls through its
 * branches, since compilers put the usual case there, and their targets are visited afterwards. */
#ifndef X86_PATHS_H
#define X86_PATHS_H

#include "state.h"

#include <symtop/map.h>

#define MAX_PENDING_PATHS 256

struct x86_path {
    uint64_t address;
    struct x86_state state;
};

struct x86_reader {
    struct x86_decoder *decoder;
    struct x86_path path;
    struct x86_instruction instruction; /* at path.address */
    bool is_on_path;
    bool is_complete; /* no path was dropped */
    uint64_t low, high;
    size_t steps_left;
    struct map visited; /* the instructions that change the flow */
    size_t first_pending, pending_end;
    struct x86_path pending[MAX_PENDING_PATHS];
};

/* Paths end where they leave the range from `low` to `high`. */
void x86_paths_begin(struct x86_reader *reader, uint64_t address, uint64_t low, uint64_t high,
                     size_t max_steps);
/* Moves to the first instruction, or the next. Returns whether there is one. */
bool x86_paths_next(struct x86_reader *reader);

/* With `follows_call`, whether the instruction is the call before `address`. */
static inline bool x86_paths_is_at(const struct x86_reader *reader, uint64_t address,
                                   bool follows_call)
{
    return follows_call ? reader->path.address + reader->instruction.size == address &&
                              x86_is_call(reader->instruction)
                        : reader->path.address == address;
}

#endif
