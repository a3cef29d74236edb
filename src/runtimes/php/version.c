#include "version.h"

#include <symtop/memory.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define MAX_MODULES 512

static const struct php_layout layouts[] = {
#include "layouts.inc"
    /* PHP 8.3, from the declarations in its source: no Debian or conda-forge package has it. */
    {.api = 20230831,
     .current_frame = 488,
     .vm_stack = 472,
     .opcodes = 80,
     .opcode_count = 76,
     .source = 144,
     .handler = 72,
     .generator_frame = 56,
     .generator_delegates_to = 152},
};

/* Every PHP has this module, and its version is PHP's. */
static bool find_standard_module(struct remote *memory, uint64_t registry,
                                 struct php_module *module)
{
    struct php_table table;
    if (!remote_read(memory, &table, registry, sizeof table))
        return false;
    for (uint32_t i = 0; i < MIN(table.used, MAX_MODULES); i++) {
        char name[sizeof "standard"];
        uint64_t entry = remote_word(memory, table.buckets + i * sizeof(struct php_bucket));
        if (remote_read(memory, module, entry, sizeof *module) &&
            remote_read(memory, name, module->name, sizeof name) &&
            memcmp(name, "standard", sizeof name) == 0)
            return true;
    }
    return false;
}

int php_read_version(struct remote *memory, uint64_t registry, char *version, size_t size,
                     struct php_layout *layout)
{
    struct php_module module;
    char number[16] = "";
    if (!find_standard_module(memory, registry, &module) ||
        !remote_read(memory, number, module.version, sizeof number - 1))
        return -EAGAIN;
    number[strspn(number, "0123456789.")] = '\0'; /* distributions append their own revision */
    snprintf(version, size, "%s%s%s", number, module.is_thread_safe ? " ZTS" : "",
             module.is_debug ? " debug" : "");
    if (module.is_thread_safe || module.is_debug)
        return -ENOTSUP;
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        if (layouts[i].api == module.api) {
            *layout = layouts[i];
            return 0;
        }
    return -ENOTSUP;
}
