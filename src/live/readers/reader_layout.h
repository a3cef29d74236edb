/* How the sampled CPUs are shared out among the reader threads. */
#ifndef LIVE_READERS_READER_LAYOUT_H
#define LIVE_READERS_READER_LAYOUT_H

#include <symtop/cpus.h>
#include <symtop/error.h>
#include <symtop/vec.h>

struct reader_place {
    struct cpus cpus;
    struct cpus affinity; /* empty for anywhere */
    bool insists;         /* the user gave the affinity, so failing to take it is an error */
};

struct reader_layout {
    VEC(struct reader_place) places;
};

/* Gives each sampled CPU to exactly one reader. `choice` is the value of --threads; without one,
 * there are as few readers as keep up with `cpu_rate` samples a second from each CPU. */
int reader_layout_make(struct reader_layout *layout, const char *choice, const struct cpus *sampled,
                       uint64_t cpu_rate, struct error *error);

#endif
