/* One file of the store: an SQLite database that holds all that its buckets need. A bucket, with
 * its definitions and totals, is one transaction. docs/daemon.md has the format.
 *
 * Every release must open every earlier file. Add tables and columns freely; any other change needs
 * a new version. */
#ifndef STORE_FILE_H
#define STORE_FILE_H

#include "blob.h"

#include <symtop/batch.h>
#include <symtop/error.h>
#include <symtop/run.h>
#include <symtop/when.h>

#define STORE_VERSION 1

struct store_file;

/* What holds for the whole file. */
struct file_head {
    unsigned coarseness; /* how often it was coarsened */
    size_t event_count;
    struct event_info events[MAX_EVENTS];
};

/* Of one event in one bucket. Times are kept to the millisecond. */
struct bucket_totals {
    uint32_t file, bucket; /* `file` is for the caller's use; buckets count from 1 */
    size_t event;
    struct time_span span; /* of the day */
    uint64_t sampled_ns, samples, weights[THREAD_STATE_COUNT], lost;
};

struct totals_list {
    struct bucket_totals *items;
    size_t count, capacity;
};

/* Each fails with -ENOSPC on a full disk, with -ENOTSUP for a later version, with -EBADMSG for a
 * damaged file, and with -ENOENT for one that is gone or has no bucket yet. */

/* The file must not exist. A draft is written faster, but is whole only once it is closed. */
int store_file_create(const char *path, const struct file_head *head, bool is_draft,
                      struct store_file **file, struct error *error);
/* `totals` has one for each event. `facts` may be NULL where they have not changed. */
int store_file_append(struct store_file *file, const struct bucket_totals *totals,
                      const struct blob *definitions, const struct blob *counts,
                      const struct run_facts *facts, struct error *error);
/* Moves what a killed daemon left in the log into the file. */
void store_file_recover(const char *path);

int store_file_open(const char *path, struct store_file **file, struct error *error);
const struct file_head *store_file_head(const struct store_file *file);
int store_file_read_facts(struct store_file *file, struct run_facts *facts, struct error *error);
/* Appends those of the buckets after `after`. */
int store_file_read_totals(struct store_file *file, uint32_t after, struct totals_list *list,
                           struct error *error);
/* The blobs last until the next call. */
int store_file_read_bucket(struct store_file *file, uint32_t bucket, struct cursor *definitions,
                           struct cursor *counts, struct error *error);
int store_file_refuse_bucket(const struct store_file *file, uint32_t bucket, struct error *error);

/* Accepts NULL. */
void store_file_close(struct store_file *file);

#endif
