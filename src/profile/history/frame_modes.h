/* What each frame mode leaves of a stack with script frames. Whether a frame is seen depends on
 * those around it, so each stack is mapped to another one of the trie, once, and queries then work
 * on that as on any other. The rule needs only the stack and its names, so it holds for a recording
 * whose interpreter is gone. The same step applies wait_rules.h to a blocked stack. Zeroed, it
 * knows nothing yet. */
#ifndef PROFILE_HISTORY_FRAME_MODES_H
#define PROFILE_HISTORY_FRAME_MODES_H

#include "stack_trie.h"
#include "symbolizer.h"

struct frame_modes {
    VEC(uint32_t) shown[FRAMES_ALL + 1]; /* by mode and node; 0 until asked */
    VEC(bool) is_idle;                   /* by node, once it is mapped */
    VEC(uint8_t) traits, wait_rules;     /* by location */
    uint32_t epoch;                      /* the symbolizer's, when the traits were last checked */
    size_t added_nodes;
    struct stack_parts parts;
    VEC(struct object *) interpreters; /* of the stack at hand */
};

void frame_modes_clear(struct frame_modes *modes);
uint64_t frame_modes_memory(const struct frame_modes *modes);
/* Before each query that maps stacks, and after symbolizer_refresh(). */
void frame_modes_refresh(struct frame_modes *modes, struct symbolizer *symbolizer,
                         enum frame_mode mode);
/* Fills in shown[mode][stack], which may add nodes to the trie. */
void frame_modes_map(struct frame_modes *modes, struct stack_trie *trie,
                     struct symbolizer *symbolizer, enum frame_mode mode, uint32_t stack);

#endif
