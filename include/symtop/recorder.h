/* Streams batches into a perf.data file. What has been flushed opens, whatever happens next. */
#ifndef SYMTOP_RECORDER_H
#define SYMTOP_RECORDER_H

#include <symtop/batch.h>
#include <symtop/error.h>
#include <symtop/run.h>

struct recorder;

/* "-" is stdout, which gets the pipe layout, as do FIFOs and devices. */
struct recorder *recorder_open(const char *path, struct error *error);
/* Once, before the first batch. Only now does an existing file become FILE.old. The next flush
 * tells of a failure. The store must outlive the recorder. */
void recorder_begin(struct recorder *recorder, struct object_store *store, uint64_t origin,
                    const struct event_info *events, size_t event_count,
                    const struct run_facts *facts);

/* These two are thread-safe and touch only memory, so a round may call them. */
void recorder_add(struct recorder *recorder, const struct batch *batch);
void recorder_set_paused(struct recorder *recorder, bool paused, uint64_t time);

/* Writes what was added, without holding up recorder_add(). A failure is final. */
int recorder_flush(struct recorder *recorder, struct error *error);
uint64_t recorder_size(struct recorder *recorder);

/* Completes the file and frees the recorder, even on failure. */
int recorder_close(struct recorder *recorder, uint64_t end, const struct run_facts *facts,
                   struct error *error);

#endif
