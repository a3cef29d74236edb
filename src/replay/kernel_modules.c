#include "kernel_modules.h"

#include <symtop/search.h>
#include <symtop/text.h>

#include <stdio.h>
#include <string.h>

#define MAX_MODULES 8192

/* The path is "[ext4]", or that of a file such as "snd-hda-core.ko.zst". */
static bool name_module(const char *path, char *name, size_t size)
{
    const char *file = text_file_name(path), *ending = strstr(file, ".ko");
    if (*path == '[' && !strchr(path, '.'))
        text_copy(name, size, path);
    else if (ending && (!ending[3] || ending[3] == '.'))
        snprintf(name, size, "[%.*s]", (int)(ending - file), file);
    else
        return false;
    for (char *dash = name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return true;
}

void kernel_modules_add(struct kernel_modules *modules, const struct record *record)
{
    if (record->type != PERF_RECORD_MMAP2 || record->pid >= 0 ||
        (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_KERNEL ||
        modules->all.count == MAX_MODULES)
        return;
    struct kernel_module module = {.start = record->mmap.start, .size = record->mmap.size};
    if (name_module(record->mmap.path, module.name, sizeof module.name)) {
        vec_push(&modules->all, module);
        modules->is_sorted = false;
    }
}

static uint64_t module_start(const void *modules, size_t index)
{
    return ((const struct kernel_module *)modules)[index].start;
}

static int compare_modules(const void *left, const void *right)
{
    return ORDER(module_start(left, 0), module_start(right, 0));
}

bool kernel_modules_claim(struct kernel_modules *modules, struct object_store *store,
                          struct frame *frames, size_t depth)
{
    if (!modules->is_sorted)
        vec_sort(&modules->all, compare_modules);
    modules->is_sorted = true;
    bool moved = false;
    const struct object *kernel = object_store_kernel(store);
    for (size_t i = 0; i < depth && frames[i].object == kernel; i++) {
        size_t below =
            search_up_to(frames[i].address, modules->all.items, modules->all.count, module_start);
        struct kernel_module *module = below ? &modules->all.items[below - 1] : NULL;
        if (!module || frames[i].address - module->start >= module->size)
            continue;
        if (!module->object)
            module->object = object_store_new_named(store, OBJECT_KERNEL, module->name);
        frames[i].object = module->object;
        moved = true;
    }
    return moved;
}

void kernel_modules_free(struct kernel_modules *modules)
{
    vec_each (module, &modules->all)
        object_unuse(module->object);
    vec_free(&modules->all);
}
