#include "v8.h"

#include "frames.h"

#include <symtop/clock.h>
#include <symtop/memory.h>

#include <elf.h>
#include <errno.h>
#include <stdio.h>

static bool find_constant(void *object, const char *symbol, int32_t *value)
{
    struct object_export found;
    /* One whose value is 0 may lie in .bss. */
    *value = 0;
    if (!object_find_export(object, symbol, &found) || found.size != sizeof *value)
        return false;
    object_read_code(object, found.address, value, sizeof *value);
    return true;
}

static int open_v8(struct interpreter *interpreter, const struct runtime_thread *thread)
{
    (void)thread;
    struct object *object = interpreter->object;
    int32_t major, minor, build;
    if (!find_constant(object, "_ZN2v88internal7Version6major_E", &major) ||
        !find_constant(object, "_ZN2v88internal7Version6minor_E", &minor) ||
        !find_constant(object, "_ZN2v88internal7Version6build_E", &build))
        return -ENOTSUP;
    snprintf(interpreter->version, sizeof interpreter->version, "%hu.%hu.%hu", (uint16_t)major,
             (uint16_t)minor, (uint16_t)build);
    struct v8_layout layout;
    if (object_machine(object) != EM_X86_64 ||
        !v8_layout_read(&layout, (uint16_t)major * 100 + (uint16_t)minor, find_constant, object))
        return -ENOTSUP;
    interpreter->state = mem_zalloc(1, sizeof layout);
    *(struct v8_layout *)interpreter->state = layout;
    return 0;
}

static void *new_process(const struct interpreter *interpreter)
{
    return v8_process_new(interpreter->state, interpreter->object);
}

const struct runtime v8_runtime = {
    .name = "v8",
    .language = SCRIPT_JS,
    .symbols = {"v8dbg_SmiTagMask"},
    .supported = "10.1 to 13.6 (Node 18 to 24) on x86-64",
    .open = open_v8,
    .stack = &(const struct stack_runtime){.round_ns = 20 * NS_PER_MS,
                                           .process_new = new_process,
                                           .process_free = v8_process_free,
                                           .step = v8_process_step},
};
