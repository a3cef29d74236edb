/* Finds a thread's state in the interpreters' lists, and follows its frames. The lists are used
 * because the thread-local pointer is NULL while the GIL is released, and because they look the
 * same under every C library. */
#include "objects.h"

/* A thread's id is the address of the C library's struct for it, which the thread pointer points
 * to, into, or just past. */
#define MAX_THREAD_STRUCT_SIZE 4096
#define THREADS_PER_STEP 4
#define CODE_TAG_BITS 3

struct python_cursor {
    uint64_t interpreter, thread; /* while the search goes on */
    uint64_t frame;
    uint64_t cframe, outer_cframe, outer_frame; /* in 3.11 */
    uint64_t file, file_hash;                   /* neighbouring frames mostly share them */
    bool has_callee;
};

_Static_assert(sizeof(struct python_image) <= sizeof(((struct walk *)0)->layout), "too large");
_Static_assert(sizeof(struct python_cursor) <= sizeof(((struct walk *)0)->cursor), "too large");

WALKER_INLINE struct python_cursor *cursor_of(struct walk *walk)
{
    return (struct python_cursor *)walk->cursor;
}

WALKER_INLINE uint64_t *hinted_thread(struct walk *walk)
{
    return walk_hint(walk, walk_mix(walk->process, walk->thread_pointer));
}

WALKER_INLINE bool is_sampled_thread(struct walk *walk, uint64_t thread)
{
    const struct python_layout *layout = python_layout_of(walk);
    if (!walk->thread_pointer) /* the main thread is the eldest, and so the last */
        return !walk_word(walk, thread + layout->thread_next);
    return walk->thread_pointer - walk_word(walk, thread + layout->thread_id) <
           MAX_THREAD_STRUCT_SIZE;
}

WALKER_INLINE void enter_cframe(struct walk *walk, uint64_t cframe)
{
    const struct python_layout *layout = python_layout_of(walk);
    struct python_cursor *cursor = cursor_of(walk);
    cursor->cframe = cframe;
    cursor->outer_cframe = walk_word(walk, cframe + layout->cframe_previous);
    cursor->outer_frame = walk_word(walk, cursor->outer_cframe + layout->cframe_frame);
}

/* A thread has a state in each interpreter that it has entered. Returns whether this one runs. */
WALKER_INLINE bool enter_thread(struct walk *walk, uint64_t thread)
{
    const struct python_layout *layout = python_layout_of(walk);
    struct python_cursor *cursor = cursor_of(walk);
    uint64_t top = walk_word(walk, thread + layout->thread_frame);
    cursor->frame = layout->cframe_previous ? walk_word(walk, top + layout->cframe_frame) : top;
    if (layout->cframe_previous && !layout->owner_shim)
        enter_cframe(walk, top);
    return cursor->frame != 0;
}

/* A state that has been freed keeps its id for a while, but is in no list. */
WALKER_INLINE bool is_listed(struct walk *walk, uint64_t thread)
{
    const struct python_layout *layout = python_layout_of(walk);
    uint64_t previous = walk_word(walk, thread + layout->thread_previous);
    return walk_word(walk, thread + layout->thread_interpreter) == cursor_of(walk)->interpreter &&
           (previous ? walk_word(walk, previous + layout->thread_next) : cursor_of(walk)->thread) ==
               thread;
}

WALKER bool python_walk_start(struct walk *walk)
{
    const struct python_image *image = python_image_of(walk->layout);
    const struct python_layout *layout = &image->layout;
    struct python_cursor *cursor = cursor_of(walk);
    if ((!walk->thread_pointer && !walk->is_main_thread) ||
        !walk_read(walk, &cursor->interpreter, image->runtime + layout->runtime_interpreters, 8))
        return walk_break(walk);
    if (!cursor->interpreter)
        return false;
    cursor->thread = walk_word(walk, cursor->interpreter + layout->interpreter_threads);
    uint64_t hint = *hinted_thread(walk);
    if (hint && is_sampled_thread(walk, hint) && is_listed(walk, hint) && enter_thread(walk, hint))
        cursor->interpreter = 0;
    return true;
}

WALKER_INLINE bool search_threads(struct walk *walk)
{
    const struct python_layout *layout = python_layout_of(walk);
    struct python_cursor *cursor = cursor_of(walk);
    for (int i = 0; i < THREADS_PER_STEP && cursor->thread; i++) {
        if (is_sampled_thread(walk, cursor->thread) && enter_thread(walk, cursor->thread)) {
            *hinted_thread(walk) = cursor->thread;
            cursor->interpreter = 0;
            return true;
        }
        cursor->thread = walk_word(walk, cursor->thread + layout->thread_next);
    }
    if (!cursor->thread) {
        cursor->interpreter = walk_word(walk, cursor->interpreter + layout->interpreter_next);
        cursor->thread = walk_word(walk, cursor->interpreter + layout->interpreter_threads);
    }
    return cursor->interpreter != 0;
}

WALKER_INLINE void capture_function(struct walk *walk, struct python_code *code)
{
    const struct python_layout *layout = python_layout_of(walk);
    struct python_text text;
    uint64_t key, module;
    python_read_code(walk, walk->frame.function, code, true);
    python_find_text(walk, code->name, &text, true);
    python_find_text(walk, code->file, &text, true);
    if (python_first_entry(walk, walk->frame.extra[PYTHON_EXTRA_GLOBALS], &key, &module, true)) {
        python_find_text(walk, key, &text, true);
        python_find_text(walk, module, &text, true);
    }
    walk_capture(walk, code->lines + layout->bytes_data,
                 (uint32_t)python_word(walk, code->lines + layout->object_size, true));
}

WALKER_INLINE void identify(struct walk *walk, struct python_code *code)
{
    struct python_cursor *cursor = cursor_of(walk);
    struct script_frame *frame = &walk->frame;
    /* From 3.13 a frame of this made-up code checks what __init__ returns. */
    if (!code->first_line && code->name == code->file) {
        frame->flags |= FRAME_HIDDEN;
        return;
    }
    if (code->file != cursor->file) {
        cursor->file = code->file;
        cursor->file_hash = python_hash_string(walk, code->file);
    }
    uint64_t name_hash = python_hash_string(walk, code->name);
    if (!name_hash || !cursor->file_hash) {
        frame->flags |= FRAME_UNKNOWN;
        return;
    }
    frame->identity = python_identity(code, name_hash, cursor->file_hash);
    if (walk_is_new(walk, frame->identity))
        capture_function(walk, code);
}

/* Of the instruction that lies so many bytes past the frame's own; 0 where it cannot be read. */
WALKER_INLINE uint8_t opcode_at(struct walk *walk, uint32_t distance)
{
    uint8_t opcode = 0;
    return walk_read(walk, &opcode, walk->frame.code + walk->frame.offset + distance, 1) ? opcode
                                                                                         : 0;
}

/* A frame that has returned stays in memory, and points to whatever took its caller's place. */
WALKER_INLINE void check_for_return(struct walk *walk)
{
    const struct python_layout *layout = python_layout_of(walk);
    uint8_t opcode = opcode_at(walk, 0);
    if (opcode == layout->return_value || opcode == layout->return_constant)
        walk->frame.flags |= FRAME_RETURNED;
}

/* The frame's struct is in the buffer. */
WALKER_INLINE void note_function(struct walk *walk)
{
    const struct python_layout *layout = python_layout_of(walk);
    struct script_frame *frame = &walk->frame;
    frame->function = python_member(walk, layout->frame_code) & ~(uint64_t)CODE_TAG_BITS;
    frame->extra[PYTHON_EXTRA_GLOBALS] = python_member(walk, layout->frame_globals);
    uint64_t position = python_member(walk, layout->frame_instruction);
    int64_t index = (int32_t)python_member32(walk, layout->frame_instruction);
    uint64_t copy = layout->frame_copy ? python_member32(walk, layout->frame_copy) : 0;

    struct python_code code;
    if (!python_read_code(walk, frame->function, &code, false)) {
        frame->flags |= FRAME_UNKNOWN;
        return;
    }
    frame->code =
        copy ? walk_word(walk, code.copies + layout->copies_entries + copy * 8) : code.instructions;
    frame->code_size = code.size;
    if (layout->minor >= PYTHON_PLAIN_FRAMES)
        position -= frame->code;
    else
        position = (uint64_t)(layout->minor == 9 ? index : index * PYTHON_INSTRUCTION_SIZE);
    /* Before its first instruction a frame points just below it. */
    if (position < code.size)
        frame->offset = (uint32_t)position;
    else if (-position <= PYTHON_INSTRUCTION_SIZE)
        frame->offset = 0;
    if (walk->is_late && frame->offset != NO_OFFSET)
        check_for_return(walk);
    identify(walk, &code);
}

WALKER bool python_walk_step(struct walk *walk)
{
    const struct python_layout *layout = python_layout_of(walk);
    struct python_cursor *cursor = cursor_of(walk);
    struct script_frame *frame = &walk->frame;
    if (cursor->interpreter)
        return search_threads(walk);

    uint64_t address = cursor->frame;
    if (address % sizeof(uint64_t) || !python_read_struct(walk, address, layout->frame_size, false))
        return walk_break(walk);
    cursor->frame = python_member(walk, layout->frame_previous);
    uint8_t owner = python_member8(walk, layout->frame_owner);
    bool is_running = python_member8(walk, layout->frame_state) == layout->state_running;
    frame->offset = NO_OFFSET;
    frame->extra[PYTHON_EXTRA_FRAME] = address;
    if (layout->minor < PYTHON_PLAIN_FRAMES) {
        frame->flags = FRAME_ENDS_RUN;
    } else if (layout->owner_shim && owner >= layout->owner_shim) {
        frame->flags = FRAME_ENDS_RUN | FRAME_HIDDEN;
        frame->anchor = address;
    } else if (owner == layout->owner_thread) {
        frame->flags = PYTHON_FRAME_STACKED;
    }
    if (!(frame->flags & FRAME_HIDDEN))
        note_function(walk);
    /* throw() links the generators that delegate, without running them. */
    if (layout->yield_from && !is_running && cursor->has_callee &&
        opcode_at(walk, PYTHON_INSTRUCTION_SIZE) == layout->yield_from)
        frame->flags &= ~(uint32_t)FRAME_ENDS_RUN;
    cursor->has_callee = true;
    /* For the same reason, 3.11's is_entry would mislead. */
    if (cursor->cframe && cursor->frame == cursor->outer_frame) {
        frame->flags |= FRAME_ENDS_RUN;
        frame->anchor = cursor->cframe;
        enter_cframe(walk, cursor->outer_cframe);
    }
    bool may_end = frame->flags & FRAME_ENDS_RUN;
    if (!walk_add(walk))
        return false;
    if (cursor->frame == address || (!cursor->frame && !may_end))
        return walk_break(walk);
    return cursor->frame != 0;
}
