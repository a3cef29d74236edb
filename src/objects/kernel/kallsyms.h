/* The running kernel's list of symbols. */
#ifndef OBJECTS_KERNEL_KALLSYMS_H
#define OBJECTS_KERNEL_KALLSYMS_H

#include "../symbol_table.h"

#include <symtop/objects.h>

#include <stdio.h>

struct kallsyms {
    /* The kernel image's own functions. */
    struct symbol_table core;
    uint64_t core_start, core_end;
    /* Those of modules and BPF programs, each named "function\t[module]". */
    struct symbol_table loaded;
};

/* The kernel spends about 0.5 µs on each line, so unless `whole`, this stops after the core. */
void kallsyms_read(struct kallsyms *symbols, FILE *file, bool whole);
struct kallsyms kallsyms_read_host(bool whole);
/* The running kernel's core, from the user's cache where that has it. Returns false only where it
 * has not, and `only_cached` is set. */
bool kallsyms_read_core(struct kallsyms *symbols, const struct kernel_identity *host,
                        bool only_cached);
void kallsyms_free(struct kallsyms *symbols);
/* The address of a symbol, or 0. Quick for the first few, such as "_text". */
uint64_t kallsyms_address_of(const char *name);

#endif
