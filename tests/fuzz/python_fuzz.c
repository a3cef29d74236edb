/* The input damages a made-up CPython process, and says on which native stack its frames go. */
#include "../../src/runtimes/known_code.h"
#include "../../src/runtimes/python/python.h"
#include "../../src/runtimes/splice.h"
#include "../support/made_up_python.h"

#include <symtop/cursor.h>

#define THREAD 0x7f0000000000
#define LOOP 0x7000000
#define MAX_NATIVE_DEPTH 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(bool holds)
{
    if (!holds)
        abort();
}

/* Each change is a place, a size and the bytes. */
static struct made_python *make_process(struct cursor *in)
{
    struct made_python *made = made_python_new(cursor_u8(in) % MADE_PYTHON_VERSIONS);
    uint64_t start = made->state + made->layout->interpreter_next;
    made_python_add_thread(made, THREAD);
    uint64_t globals = made_python_globals(made, U"a.b");
    for (size_t i = 0; i < 3; i++)
        made_python_call(made, made_python_code(made, i ? U"f" : U"函", U"/lib/a/b.py"), globals, 2,
                         i != 1);
    made_python_add_thread(made, 2 * THREAD);
    made->used += 512;
    while (in->left) {
        uint64_t address = start + cursor_u16(in) % (made->used - start), size = cursor_u8(in);
        cursor_copy(in, made->bytes + address, size);
    }
    return made;
}

static void describe(struct made_python *made, const struct chain *chain,
                     const struct script_frame *frame)
{
    struct function_description found = {0};
    chain_describe(chain, frame, &python_runtime, &made->interpreter, &made->remote, &found);
    check(memchr(found.name, 0, sizeof found.name) && memchr(found.file, 0, sizeof found.file) &&
          memchr(found.path, 0, sizeof found.path));
    check(frame->offset == NO_OFFSET || frame->offset < frame->code_size);
    for (size_t i = 1; i < found.lines.count; i++)
        check(found.lines.items[i - 1].offset < found.lines.items[i].offset);
    vec_free(&found.lines);
}

/* Whatever the script's frames, every native frame must come out, in its order. */
static void splice(struct made_python *made, struct chain *chain, uint32_t shape)
{
    static uint32_t places[MAX_SCRIPT_FRAMES];
    static struct frame names[MAX_SCRIPT_FRAMES], merged[MAX_SCRIPT_FRAMES + MAX_NATIVE_DEPTH + 1];
    struct frame frames[MAX_NATIVE_DEPTH];
    uint64_t addresses[MAX_NATIVE_DEPTH], pointers[MAX_NATIVE_DEPTH + 1] = {0};
    struct unwound_stack native = {.frames = frames,
                                   .depth = (shape >> 16 & 15) + 1,
                                   .cut = shape >> 20 & 1 ? CUT_COPY_FULL : STACK_WHOLE,
                                   .kernel_depth = shape >> 21 & 1,
                                   .stack_pointers = pointers,
                                   .addresses = addresses};
    for (size_t i = 0; i < native.depth; i++) {
        addresses[i] = shape >> i & 1 ? LOOP : 2 * LOOP;
        frames[i] = (struct frame){NULL, i + 1};
        pointers[i] = made->used / MAX_NATIVE_DEPTH * i * (shape >> 22 & 1);
    }
    made->interpreter.loops[0] = (struct code_range){LOOP, LOOP + 1};
    struct splice splice = {.interpreter = &made->interpreter,
                            .native = &native,
                            .frames = chain->frames.items,
                            .count = chain->frames.count,
                            .end = chain->end,
                            .is_exact = shape >> 23 & 1,
                            .places = places};
    python_runtime.place(&splice);
    uint32_t last = 0;
    for (size_t i = 0; i < splice.count; i++) {
        check(places[i] == PLACE_NOWHERE || (places[i] >= last && places[i] <= native.depth));
        last = places[i] == PLACE_NOWHERE ? last : places[i];
    }
    size_t depth = splice_merge(&splice, names, (struct frame){(struct object *)names, 0}, merged),
           taken = 0;
    check(depth <= native.depth + splice.count + 1);
    for (size_t i = 0; i < depth; i++)
        check(!merged[i].address || merged[i].address == ++taken);
    check(taken == native.depth);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cursor in = cursor_over(data, size);
    uint32_t shape = cursor_u32(&in);
    struct made_python *made = make_process(&in);
    struct chain chain = {0};
    made_python_read(made, THREAD, &chain);
    vec_each (frame, &chain.frames)
        if (!(frame->flags & (FRAME_HIDDEN | FRAME_UNKNOWN)))
            describe(made, &chain, frame);
    struct known_code *known = known_code_new();
    known_code_add(known, 1, &chain, 0, 1, false);
    known_code_free(known);
    splice(made, &chain, shape);
    vec_free(&chain.frames);
    free(made);
    return 0;
}
