/* Where batches go: into the history, and into the files of -o.
 *
 * A segment is the stretch of the run that one set of files will hold. Without dumps, the whole run
 * is one segment. */
#ifndef LIVE_OUTPUT_OUTPUTS_H
#define LIVE_OUTPUT_OUTPUTS_H

#include <symtop/engine.h>
#include <symtop/engine_source.h>

#include <symtop/live_options.h>

struct outputs;
struct segment;

/* Checks that the files can be written. */
struct outputs *outputs_new(struct engine *engine, const struct live_options *options,
                            struct error *error);
void outputs_free(struct outputs *outputs);
int outputs_begin(struct outputs *outputs, uint64_t origin, const struct event_info *events,
                  size_t event_count, struct error *error);

/* Where samples are held until they are written. */
enum sample_holding {
    HELD_IN_SEGMENT,
    HELD_IN_HISTORY, /* --last */
    HELD_IN_RINGS,   /* --overwrite */
};

enum sample_holding outputs_holding(const struct outputs *outputs);
/* Whether a write is waiting for names to load, rather than for its file. Thread-safe. */
bool outputs_await_names(const struct outputs *outputs);

/* These three are thread-safe, and quick enough for a round. */
void outputs_add(struct outputs *outputs, const struct batch *batch);
void outputs_advance(struct outputs *outputs, uint64_t time);
/* With ALL_EVENTS, the whole run is paused. */
void outputs_set_paused(struct outputs *outputs, size_t event, bool paused, uint64_t time);

/* The rest is for one thread. */
bool outputs_stream(const struct outputs *outputs);
int outputs_flush(struct outputs *outputs, struct error *error);
/* The size of the current segment's recording, or what it would be. */
uint64_t outputs_size(struct outputs *outputs);

struct segment *outputs_open_segment(struct outputs *outputs, uint64_t from, struct error *error);
/* For pauses that began before the segment became the current one. */
void outputs_pause_segment(struct outputs *outputs, struct segment *segment, size_t event,
                           bool paused, uint64_t time);
/* Returns the one before; either may be NULL. No batch may be on its way meanwhile. */
struct segment *outputs_swap_segment(struct outputs *outputs, struct segment *next);
/* Writes the segment's files, with the time in their names if `stamped`, and frees it. `readers`
 * has their counts at the swap. */
int outputs_close_segment(struct outputs *outputs, struct segment *segment, uint64_t end,
                          const struct reader_counts readers[MAX_READERS], bool stamped,
                          struct error *error);

/* Writes the last stretch of the history, for --last. */
int outputs_write_last(struct outputs *outputs, bool stamped, struct error *error);

#endif
