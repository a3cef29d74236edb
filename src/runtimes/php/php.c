/* Finds the engine's globals, its loop and its JIT's code in a process. */
#include "php.h"

#include "../cold_part.h"
#include "frames.h"
#include "jit.h"
#include "late_read.h"
#include "names.h"
#include "place.h"
#include "version.h"

#include <errno.h>

/* With fixed registers, execute_ex holds the instructions' code itself and takes about 40 KB.
 * Without, it is a short loop that calls them. */
#define MIN_SIZE_WITH_VM_REGISTERS 8192

/* A program that embeds libphp usually holds the globals itself. */
static uint64_t find_globals(const struct interpreter *interpreter, struct remote *memory,
                             const struct object_export *globals)
{
    uint64_t slot = object_export_slot(interpreter->object, "executor_globals");
    return slot ? remote_word(memory, slot + interpreter->bias)
                : globals->address + interpreter->bias;
}

static int open_engine(struct interpreter *interpreter, const struct runtime_thread *thread)
{
    struct php_engine *engine = (struct php_engine *)interpreter->layout;
    struct object_export registry, globals, loop;
    if (!object_find_export(interpreter->object, "module_registry", &registry))
        return -ENOTSUP;
    int result =
        php_read_version(thread->memory, registry.address + interpreter->bias, interpreter->version,
                         sizeof interpreter->version, &engine->layout);
    if (result)
        return result;
    if (!object_find_export(interpreter->object, "executor_globals", &globals) ||
        !object_find_export(interpreter->object, "execute_ex", &loop))
        return -ENOTSUP;

    /* By the first request, opcache has mapped its memory. */
    uint64_t address = find_globals(interpreter, thread->memory, &globals);
    if (!remote_word(thread->memory, address + engine->layout.vm_stack) ||
        php_find_jit_memory(interpreter, thread->pid))
        return -EAGAIN;

    engine->current_frame = address + engine->layout.current_frame;
    engine->has_vm_registers = loop.size >= MIN_SIZE_WITH_VM_REGISTERS;
    interpreter->loops[0].start = loop.address + interpreter->bias;
    interpreter->loops[0].end = interpreter->loops[0].start + loop.size;
    interpreter->loops[1] = find_cold_part(interpreter, loop.address);
    return 0;
}

const struct runtime php_runtime = {
    .name = "php",
    .language = SCRIPT_PHP,
    .symbols = {"zend_execute"},
    .supported = "8.0 to 8.5, built without ZTS or debugging",
    .open = open_engine,
    .walk_start = php_start_late_walk,
    .walk_step = php_walk_step,
    .describe = php_describe,
    .place = php_place,
    .witnesses = php_witnesses,
    .agrees = php_agrees,
    .running_anchor = php_running_anchor,
    .jit_rule = php_find_jit_rule,
};
