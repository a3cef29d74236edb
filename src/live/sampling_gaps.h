/* Measures what the samples miss, and says so. One thread updates it, and any may describe it. */
#ifndef LIVE_SAMPLING_GAPS_H
#define LIVE_SAMPLING_GAPS_H

#include "readers/readers.h"

struct sampling_gaps;

/* Call it just before the run's origin. It reports what the plan already leaves out. */
struct sampling_gaps *sampling_gaps_new(struct engine *engine, const struct live_options *options,
                                        const struct plan *plan, struct monitor *monitor,
                                        struct readers *readers);
void sampling_gaps_free(struct sampling_gaps *gaps);

/* The final one comes after the readers' last round, and before the counters close. */
void sampling_gaps_update(struct sampling_gaps *gaps, bool is_final);
void sampling_gaps_describe(const struct sampling_gaps *gaps, struct run_facts *facts);

#endif
