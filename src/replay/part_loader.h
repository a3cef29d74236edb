/* Puts the contents of one part after another into the history: cut to the slice, and with the
 * history's times, events and serials. Zeroed and given its first fields, it is ready. */
#ifndef REPLAY_PART_LOADER_H
#define REPLAY_PART_LOADER_H

#include "part.h"
#include "replay_samples.h"
#include "stale_objects.h"
#include "thread_serials.h"

#include <symtop/profile.h>

struct part_loader {
    struct profile *profile;
    enum unwind_method unwinder;
    bool is_comparison;

    const struct part *part; /* NULL until it is placed; its contents are dropped till then */
    uint64_t host;
    struct replay_samples raw;
    struct thread_serials serials;
    struct stale_objects stale;
    struct batch converted; /* owns all but its frames and objects */

    unsigned sampled_events; /* a bit for each shown event */
    bool has_baseline_samples;
    uint64_t raw_weight[MAX_EVENTS], idle_weight[MAX_EVENTS];
};

void part_loader_open(struct part_loader *loader);
/* The part must stay in place until part_loader_close(). */
void part_loader_place(struct part_loader *loader, const struct part *part, const char *host);
void part_loader_close(struct part_loader *loader);
void part_loader_free(struct part_loader *loader);

/* These take what a recording's sink is given. */
void part_loader_add(struct part_loader *loader, const struct batch *batch);
void part_loader_advance(struct part_loader *loader, uint64_t time);
void part_loader_side_band(struct part_loader *loader, const struct record *record);
void part_loader_sample(struct part_loader *loader, const struct record *record, size_t event,
                        uint64_t weight);

#endif
