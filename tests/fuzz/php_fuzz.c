/* The input is a header and a PHP process's memory, in which an address is an offset. */
#include "../../src/runtimes/chain.h"
#include "../../src/runtimes/php/frames.h"
#include "../../src/runtimes/php/php.h"
#include "../../src/runtimes/php/version.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#define LOOP 0x7000000
#define MAX_NATIVE_DEPTH 16

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const struct php_layout layouts[] = {
#include "../../src/runtimes/php/layouts.inc"
};

struct header {
    uint8_t layout, depth, kernel_depth, is_cut, is_exact, unused[3];
    uint16_t loops, compiled; /* a bit for each native frame */
    uint16_t registers, registry;
};

struct made_memory {
    struct remote remote;
    const uint8_t *bytes;
    size_t size;
};

static int read_made(struct remote *remote, void *into, uint64_t address, size_t size)
{
    const struct made_memory *memory = (const struct made_memory *)remote;
    if (address < sizeof(uint64_t) || address + size > memory->size)
        return -EFAULT;
    memcpy(into, memory->bytes + address, size);
    return 0;
}

static void check(bool holds)
{
    if (!holds)
        abort();
}

static void describe(const struct chain *chain, const struct script_frame *frame,
                     const struct interpreter *interpreter, struct remote *memory)
{
    struct function_description found = {0};
    /* This memory does not change, so whatever the walker could identify has a name. */
    check(chain_describe(chain, frame, &php_runtime, interpreter, memory, &found));
    check(found.name[0] && memchr(found.name, 0, sizeof found.name) &&
          memchr(found.file, 0, sizeof found.file) && memchr(found.path, 0, sizeof found.path));
    check(frame->offset == NO_OFFSET || frame->offset < frame->code_size);
    for (size_t i = 1; i < found.lines.count; i++)
        check(found.lines.items[i - 1].offset < found.lines.items[i].offset);
    vec_free(&found.lines);
}

static void place(const struct header *header, struct chain *chain, struct interpreter *interpreter)
{
    static struct object_store *store;
    static struct object *objects[2];
    if (!store) {
        store = object_store_new(&(struct object_store_options){.recorded = true});
        objects[0] = object_store_new_named(store, OBJECT_ELF, "php");
        objects[1] = object_store_new_named(store, OBJECT_JIT, "php");
    }
    interpreter->object = objects[0];
    struct frame frames[MAX_NATIVE_DEPTH];
    uint64_t addresses[MAX_NATIVE_DEPTH], stack_pointers[MAX_NATIVE_DEPTH + 1] = {0}, registers[64];
    struct unwound_stack native = {.frames = frames,
                                   .depth = header->depth % MAX_NATIVE_DEPTH + 1U,
                                   .cut = header->is_cut ? CUT_COPY_FULL : STACK_WHOLE,
                                   .addresses = addresses,
                                   .stack_pointers = stack_pointers};
    native.kernel_depth = MIN(header->kernel_depth, native.depth);
    for (size_t i = 0; i < native.depth; i++) {
        addresses[i] = header->loops >> i & 1 ? LOOP : 2 * LOOP;
        frames[i] = (struct frame){objects[header->compiled >> i & 1], addresses[i]};
    }
    for (size_t i = 0; i < COUNT_OF(registers); i++)
        registers[i] = header->registers;
    struct sample_record sample = {.registers = registers,
                                   .register_abi = PERF_SAMPLE_REGS_ABI_64,
                                   .register_mask = unwind_register_mask()};
    uint32_t places[MAX_SCRIPT_FRAMES], last = 0;
    struct splice splice = {.interpreter = interpreter,
                            .sample = header->registers ? &sample : NULL,
                            .native = &native,
                            .frames = chain->frames.items,
                            .count = chain->frames.count,
                            .end = chain->end,
                            .is_exact = header->is_exact,
                            .places = places};
    uint64_t witness;
    check(php_runtime.witnesses(&splice, 0, &witness, 1) <= 1);
    php_runtime.place(&splice);
    php_runtime.agrees(&splice, header->registers);
    for (size_t i = 0; i < splice.count; i++)
        if (places[i] != PLACE_NOWHERE) {
            check(places[i] >= last && places[i] <= native.depth);
            last = places[i];
        }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct header header;
    if (size < sizeof header)
        return 0;
    memcpy(&header, data, sizeof header);
    struct made_memory memory = {{read_made}, data + sizeof header, size - sizeof header};
    struct interpreter interpreter = {.loops = {{LOOP, LOOP + 1}}};
    struct php_engine engine = {.current_frame = sizeof(uint64_t),
                                .layout = layouts[header.layout % COUNT_OF(layouts)],
                                .has_vm_registers = true};
    php_read_version(&memory.remote, header.registry, interpreter.version,
                     sizeof interpreter.version, &engine.layout);
    memcpy(interpreter.layout, &engine, sizeof engine);

    /* BPF starts without the checks of a late read. */
    struct runtime runtime = php_runtime;
    if (header.is_exact)
        runtime.walk_start = php_walk_start;
    struct chain chain = {0};
    chain_read(&chain, &runtime, &interpreter, &(struct runtime_thread){&memory.remote, 1, 1, 0});
    vec_each (frame, &chain.frames)
        if (!(frame->flags & (FRAME_HIDDEN | FRAME_UNKNOWN)))
            describe(&chain, frame, &interpreter, &memory.remote);
    place(&header, &chain, &interpreter);
    vec_free(&chain.frames);
    return 0;
}
