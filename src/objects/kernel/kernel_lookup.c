#include "kernel_lookup.h"

#include "lookup_protocol.h"

#include <symtop/bpf_loader.h>
#include <symtop/memory.h>

#include <fnmatch.h>
#include <string.h>

/* Of several names for one function, the kernel prints the first. These are such second names. */
#define EARLY_BOOT_PREFIX "__pi_"
#define COMPAT_CALL_PREFIX "__ia32_sys_"

struct kernel_lookup {
    struct bpf_loader *loader;
    int program_fd;
    struct lookup_exchange *exchange; /* the map's own memory */
};

struct kernel_lookup *kernel_lookup_new(void)
{
    static const struct bpf_map_shape shape = {
        "exchanges", BPF_MAP_TYPE_ARRAY, 4, sizeof(struct lookup_exchange), 1, BPF_F_MMAPABLE};
    struct kernel_lookup *lookup = mem_zalloc(1, sizeof *lookup);
    struct error ignored;
    int map_fd;
    if (bpf_loader_new(&lookup->loader, &ignored) == 0 &&
        bpf_loader_add_maps(lookup->loader, &shape, 1, &map_fd, &ignored) == 0 &&
        (lookup->exchange = bpf_loader_share(lookup->loader, map_fd, shape.value_size)) &&
        (lookup->program_fd = bpf_loader_load(lookup->loader, "lookup", NULL, 0, &ignored)) >= 0)
        return lookup;
    kernel_lookup_free(lookup);
    return NULL;
}

void kernel_lookup_free(struct kernel_lookup *lookup)
{
    if (lookup)
        bpf_loader_free(lookup->loader);
    free(lookup);
}

/* The kernel prints no module for these, where its list has one. */
static bool is_bpf_program(const char *name)
{
    return fnmatch("bpf_trampoline_[0-9]*", name, 0) == 0 ||
           (strncmp(name, "bpf_prog_", 9) == 0 && strspn(name + 9, "0123456789abcdef") == 16);
}

bool kernel_lookup_find(struct kernel_lookup *lookup, uint64_t address, struct symbol *symbol)
{
    char *name = lookup->exchange->text;
    lookup->exchange->address = address;
    if (bpf_loader_run(lookup->loader, lookup->program_fd) < 0)
        return false;
    /* A system call without arguments is one function for both kinds of program. */
    if (strncmp(name, COMPAT_CALL_PREFIX, strlen(COMPAT_CALL_PREFIX)) == 0)
        return false;
    char *rest = strchr(name, '+');
    if (!rest)
        return true;
    *rest = '\0';
    symbol->start = address - strtoull(rest + 1, &rest, 16);
    symbol->size = strtoull(rest + 1, &rest, 16);
    bool is_prefixed = strncmp(name, EARLY_BOOT_PREFIX, strlen(EARLY_BOOT_PREFIX)) == 0;
    symbol->name = name + (is_prefixed ? strlen(EARLY_BOOT_PREFIX) : 0);
    symbol->module = *rest ? rest + 1 : is_bpf_program(name) ? "[bpf]" : NULL;
    return true;
}
