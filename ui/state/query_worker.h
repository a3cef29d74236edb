/* The thread that runs queries. A query over 100,000 stacks takes a tenth of a second, for
 * which no key should wait. */
#ifndef UI_STATE_QUERY_WORKER_H
#define UI_STATE_QUERY_WORKER_H

#include "query_job.h"

#include <symtop/error.h>

/* Each holds one job, the latest. They are served in this order. */
enum job_slot {
    SLOT_PAGE,
    SLOT_TAB,
    SLOT_TIMELINE,
    SLOT_DETAILS,
    SLOT_COUNT,
};

struct query_worker;

int query_worker_new(struct profile *profile, struct query_worker **made, struct error *error);
/* Waits for the running job, and drops the others. */
void query_worker_free(struct query_worker *worker);

/* Takes the job, in place of one that has not been started. */
void query_worker_submit(struct query_worker *worker, enum job_slot slot, struct query_job *job);
/* Fills `answered` with what is ready, or NULL. The caller frees them. */
void query_worker_collect(struct query_worker *worker, struct query_job *answered[SLOT_COUNT]);
/* Readable while there is something to collect. */
int query_worker_fd(const struct query_worker *worker);
/* Waits until the slots up to `last` are answered. Gives up at the deadline. */
void query_worker_wait(struct query_worker *worker, enum job_slot last, uint64_t deadline);

#endif
