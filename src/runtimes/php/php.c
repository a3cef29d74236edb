/* Finds the engine's globals, its loop and its JIT's code in a process. */
#include "php.h"

#include "../cold_part.h"
#include "frames.h"
#include "late_read.h"
#include "names.h"
#include "place.h"
#include "version.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* With fixed registers, execute_ex holds the instructions' code itself and takes about 40 KB.
 * Without, it is a short loop that calls them. */
#define MIN_SIZE_WITH_VM_REGISTERS 8192
#define MAX_PUSHED_BY_JIT 64
#define MAX_SHARED_REGIONS 16

/* The JIT writes into opcache's shared memory. PCRE's JIT, whose code has frames of its own, writes
 * into private memory. */
struct php_shared_memory {
    struct code_range regions[MAX_SHARED_REGIONS];
    size_t count;
};

static bool is_anonymous(const char *path)
{
    static const char *const names[] = {"/dev/zero", "/anon_hugepage", "/SYSV"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strncmp(path, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

/* Executable or not: the JIT's part is made writable instead while it compiles. */
static int read_shared_memory(int32_t pid, struct php_shared_memory *shared)
{
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return -EAGAIN;
    bool is_empty = true;
    while (fgets(line, sizeof line, maps) && shared->count < MAX_SHARED_REGIONS) {
        struct code_range range;
        char sharing;
        int path = 0;
        is_empty = false;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*3c%c %*s %*s %*s %n", &range.start, &range.end,
                   &sharing, &path) == 3 &&
            sharing == 's' && is_anonymous(line + path))
            shared->regions[shared->count++] = range;
    }
    fclose(maps);
    return is_empty ? -EAGAIN : 0;
}

static bool find_jit_rule(void *context, uint64_t address, struct jit_rule *rule)
{
    const struct interpreter *interpreter = context;
    const struct php_shared_memory *shared = interpreter->state;
    if (!php_engine_of(interpreter->layout)->has_vm_registers)
        return false;
    for (size_t i = 0; i < shared->count; i++)
        if (address >= shared->regions[i].start && address < shared->regions[i].end) {
            *rule = (struct jit_rule){.host_function = interpreter->loops[0].start,
                                      .max_pushed = MAX_PUSHED_BY_JIT};
            return true;
        }
    return false;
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
    uint64_t address = globals.address + interpreter->bias;
    struct php_shared_memory shared = {0};
    if (!remote_word(thread->memory, address + engine->layout.vm_stack) ||
        read_shared_memory(thread->pid, &shared))
        return -EAGAIN;
    interpreter->state = memcpy(mem_zalloc(1, sizeof shared), &shared, sizeof shared);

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
    .symbols = {"executor_globals", "executor_globals_offset"},
    .supported = "8.0, 8.1, 8.2, 8.4 and 8.5, built without ZTS or debugging",
    .open = open_engine,
    .walk_start = php_start_late_walk,
    .walk_step = php_walk_step,
    .describe = php_describe,
    .place = php_place,
    .witnesses = php_witnesses,
    .agrees = php_agrees,
    .running_anchor = php_running_anchor,
    .jit_rule = find_jit_rule,
};
