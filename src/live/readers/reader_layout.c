#include "reader_layout.h"

#include <symtop/run.h>
#include <symtop/text.h>
#include <symtop/units.h>

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* A small part of what one can unwind, which leaves room for cold caches and for bursts. */
#define SAMPLES_PER_READER 50000

static void share_evenly(struct reader_layout *layout, const struct cpus *sampled, size_t readers)
{
    size_t cpus = cpus_count(sampled), given = 0;
    readers = MIN(readers, MIN(cpus, MAX_READERS));
    cpus_each (cpu, sampled) {
        if (given++ * readers / cpus == layout->places.count)
            vec_push(&layout->places, (struct reader_place){0});
        cpus_add(&layout->places.items[layout->places.count - 1].cpus, cpu);
    }
}

/* The CPUs that the file under the CPU's sysfs folder lists, or the CPU alone. */
static struct cpus neighbours_of(int cpu, const char *file)
{
    struct cpus neighbours = {0};
    if (file) {
        char *pattern = mem_printf("/sys/devices/system/cpu/cpu%d/%s", cpu, file);
        glob_t found = {0};
        if (glob(pattern, 0, NULL, &found) == 0)
            cpus_read(found.gl_pathv[0], &neighbours);
        globfree(&found);
        free(pattern);
    }
    cpus_add(&neighbours, cpu);
    return neighbours;
}

static void share_by_topology(struct reader_layout *layout, const struct cpus *sampled,
                              const char *file)
{
    struct cpus left = *sampled;
    size_t groups = 0;
    cpus_each (cpu, &left) {
        struct cpus neighbours = neighbours_of(cpu, file), group = cpus_both(&neighbours, &left);
        left = cpus_without(&left, &group);
        if (groups < MAX_READERS)
            vec_push(&layout->places, (struct reader_place){0});
        struct reader_place *place = &layout->places.items[groups++ % MAX_READERS];
        place->cpus = cpus_either(&place->cpus, &group);
        place->affinity = cpus_either(&place->affinity, &neighbours);
    }
}

static int share_as_listed(struct reader_layout *layout, char *list, const struct cpus *sampled,
                           struct error *error)
{
    struct cpus taken = {0};
    char text[64];
    while (list) {
        char *affinity = strsep(&list, ":"), *cpus = strsep(&affinity, "/");
        struct reader_place place = {.insists = true};
        if (!affinity || !cpus_parse(cpus, &place.cpus) || !cpus_parse(affinity, &place.affinity))
            return error_set(error, EINVAL,
                             "--threads takes a number, cpu, core, package, numa, or "
                             "CPUS/AFFINITY:... as in 0-3/0:4-7/4");
        struct cpus twice = cpus_both(&taken, &place.cpus);
        if (cpus_count(&twice))
            return error_set(error, EINVAL, "--threads gives CPU %s to two readers; each has one",
                             cpus_format(&twice, text, sizeof text));
        taken = cpus_either(&taken, &place.cpus);
        place.cpus = cpus_both(&place.cpus, sampled);
        if (cpus_count(&place.cpus))
            vec_push(&layout->places, place);
    }
    struct reader_place rest = {.cpus = cpus_without(sampled, &taken)};
    if (cpus_count(&rest.cpus))
        vec_push(&layout->places, rest);
    if (layout->places.count > MAX_READERS)
        return error_set(error, EINVAL, "--threads lists more than %d readers", MAX_READERS);
    return 0;
}

static int share_as_chosen(struct reader_layout *layout, char *choice, const struct cpus *sampled,
                           struct error *error)
{
    static const char *const topologies[][2] = {{"cpu", NULL},
                                                {"core", "topology/thread_siblings_list"},
                                                {"package", "topology/core_siblings_list"},
                                                {"numa", "node[0-9]*/cpulist"}};
    for (size_t i = 0; i < COUNT_OF(topologies); i++)
        if (strcasecmp(choice, topologies[i][0]) == 0) {
            share_by_topology(layout, sampled, topologies[i][1]);
            return 0;
        }
    uint64_t readers;
    if (!parse_count(choice, MAX_CPUS, &readers) || !readers)
        return share_as_listed(layout, choice, sampled, error);
    share_evenly(layout, sampled, readers);
    return 0;
}

int reader_layout_make(struct reader_layout *layout, const char *choice, const struct cpus *sampled,
                       uint64_t cpu_rate, struct error *error)
{
    if (!choice) {
        share_evenly(layout, sampled, 1 + cpus_count(sampled) * cpu_rate / SAMPLES_PER_READER);
        return 0;
    }
    char *copy = mem_strdup(choice);
    int result = share_as_chosen(layout, text_trim(copy), sampled, error);
    free(copy);
    return result;
}
