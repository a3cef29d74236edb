/* Sets of CPUs, written as the kernel writes them: "0,2-3". */
#ifndef SYMTOP_CPUS_H
#define SYMTOP_CPUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_CPUS 8192

/* Laid out as sched_setaffinity() wants it. */
struct cpus {
    unsigned long bits[MAX_CPUS / (8 * sizeof(unsigned long))];
};

void cpus_add(struct cpus *cpus, int cpu);
bool cpus_has(const struct cpus *cpus, int cpu);
size_t cpus_count(const struct cpus *cpus);
/* The first member from `cpu` on, or -1. */
int cpus_next(const struct cpus *cpus, int cpu);

struct cpus cpus_both(const struct cpus *a, const struct cpus *b);
struct cpus cpus_either(const struct cpus *a, const struct cpus *b);
struct cpus cpus_without(const struct cpus *a, const struct cpus *b);

bool cpus_parse(const char *text, struct cpus *cpus);
/* Returns `text`, which is cut short if it is too small. */
char *cpus_format(const struct cpus *cpus, char *text, size_t size);
/* From a sysfs file that holds such a list. */
bool cpus_read(const char *path, struct cpus *cpus);
bool cpus_online(struct cpus *cpus);

/* NOLINTBEGIN(bugprone-macro-parentheses): a declared name takes none. */
#define cpus_each(cpu, cpus)                                                                       \
    for (int cpu = cpus_next(cpus, 0); cpu >= 0; cpu = cpus_next(cpus, cpu + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
