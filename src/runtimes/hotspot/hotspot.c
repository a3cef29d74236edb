#include "hotspot.h"

#include "frames.h"
#include "layout.h"

#include <symtop/clock.h>

#include <elf.h>
#include <errno.h>
#include <stdio.h>

static uint64_t find_export(void *context, const char *name)
{
    const struct interpreter *interpreter = context;
    struct object_export found;
    return object_find_export(interpreter->object, name, &found) ? found.address + interpreter->bias
                                                                 : 0;
}

static int open_vm(struct interpreter *interpreter, const struct runtime_thread *thread)
{
    struct hotspot_layout *layout = mem_zalloc(1, sizeof *layout);
    int result = hotspot_layout_read(layout, thread->memory, find_export, interpreter);
    snprintf(interpreter->version, sizeof interpreter->version, "%s", layout->version);
    interpreter->state = layout;
    return result == 0 && object_machine(interpreter->object) != EM_X86_64 ? -ENOTSUP : result;
}

static void *new_process(const struct interpreter *interpreter)
{
    return hotspot_process_new(interpreter->state);
}

static void free_process(void *process)
{
    hotspot_process_free(process);
}

static enum owned_result take_step(void *process, struct stack_step *step)
{
    return hotspot_step(process, step);
}

/* Each round checks all the code that its samples met, so fewer rounds cost less. */
static const struct stack_runtime stack = {.round_ns = 25 * NS_PER_MS,
                                           .process_new = new_process,
                                           .process_free = free_process,
                                           .step = take_step};

const struct runtime hotspot_runtime = {.name = "java",
                                        .language = SCRIPT_JAVA,
                                        .symbols = {"gHotSpotVMStructs"},
                                        .supported = "HotSpot 11 to 25 on x86-64",
                                        .open = open_vm,
                                        .stack = &stack};
