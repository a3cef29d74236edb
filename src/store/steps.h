/* The buckets of a request, merged into steps that follow one another. No step spans a gap, or the
 * end of one of the request's spans. */
#ifndef STORE_STEPS_H
#define STORE_STEPS_H

#include "index.h"

#include <symtop/store_reader.h>

struct load_step {
    struct time_span span;
    uint64_t sampled_ns[MAX_EVENTS]; /* of the buckets that could be read */
};

struct chosen_totals {
    struct bucket_totals totals;
    size_t step;
};

struct load_plan {
    VEC(struct load_step) steps;
    VEC(struct chosen_totals) chosen; /* by file and bucket */
};

struct load_plan load_plan_make(const struct store_index *index,
                                const struct store_request *request);
/* All the time that no step has sampled is a pause. */
void load_plan_send_pauses(const struct load_plan *plan, size_t event_count,
                           uint64_t realtime_offset, const struct recording_sink *sink);
void load_plan_free(struct load_plan *plan);

#endif
