/* Streams batches into a perf.data file. What has been flushed opens, whatever happens next. */
#ifndef SYMTOP_RECORDER_H
#define SYMTOP_RECORDER_H

#include <symtop/batch.h>
#include <symtop/error.h>
#include <symtop/run.h>

struct recorder;

/* "-" is stdout, which gets the pipe layout, as do FIFOs and devices. Waits for a FIFO's reader.
 * Level 0 is no compression. */
struct recorder *recorder_open(const char *path, int compression_level, struct error *error);
/* Once, before the first batch. Only now does an existing file become FILE.old. The next flush
 * tells of a failure. The store must outlive the recorder. */
void recorder_begin(struct recorder *recorder, struct object_store *store, uint64_t origin,
                    const struct event_info *events, size_t event_count,
                    const struct run_facts *facts);

/* These five are thread-safe and never wait for the file, so a round may call them, even before
 * recorder_begin(). While 64 MB wait to be written, further samples are dropped, and counted as
 * lost in the file. recorder_add() returns their number, and recorder_dropped() the total. */
uint64_t recorder_add(struct recorder *recorder, const struct batch *batch);
void recorder_set_paused(struct recorder *recorder, bool paused, uint64_t time);
void recorder_set_event_paused(struct recorder *recorder, size_t event, bool paused, uint64_t time);
uint64_t recorder_dropped(struct recorder *recorder);
uint64_t recorder_size(struct recorder *recorder);

/* Writes what was added, without holding up recorder_add(). A failure is final. */
int recorder_flush(struct recorder *recorder, struct error *error);

/* Completes the file and frees the recorder, even on failure. */
int recorder_close(struct recorder *recorder, uint64_t end, const struct run_facts *facts,
                   struct error *error);

#endif
