#include "jit.h"

#include "frames.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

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

int php_find_jit_memory(struct interpreter *interpreter, int32_t pid)
{
    struct php_shared_memory shared = {0};
    int result = read_shared_memory(pid, &shared);
    if (result == 0)
        interpreter->state = memcpy(mem_zalloc(1, sizeof shared), &shared, sizeof shared);
    return result;
}

bool php_is_jit_code(const struct interpreter *interpreter, uint64_t address)
{
    const struct php_shared_memory *shared = interpreter->state;
    if (!shared || !php_engine_of(interpreter->layout)->has_vm_registers)
        return false;
    for (size_t i = 0; i < shared->count; i++)
        if (address >= shared->regions[i].start && address < shared->regions[i].end)
            return true;
    return false;
}

bool php_find_jit_rule(void *context, uint64_t address, struct jit_rule *rule)
{
    const struct interpreter *interpreter = context;
    if (!php_is_jit_code(interpreter, address))
        return false;
    *rule = (struct jit_rule){.host_function = interpreter->loops[0].start,
                              .max_pushed = MAX_PUSHED_BY_JIT};
    return true;
}
