/* Reads the daemon's store, also while the daemon writes it. Opening reads only the totals; stacks
 * are read for the spans that are loaded. A file that cannot be read costs its own time, and gets
 * a notice. Times are of the day. For one thread at a time. */
#ifndef SYMTOP_STORE_READER_H
#define SYMTOP_STORE_READER_H

#include <symtop/query.h>
#include <symtop/recording_sink.h>
#include <symtop/when.h>

struct store_reader;

/* The store may be empty. Free the reader before the object store that it has loaded into. */
struct store_reader *store_reader_open(const char *folder, struct error *error);
void store_reader_close(struct store_reader *reader);
/* Takes in what the daemon has written, coarsened and removed since. */
void store_reader_refresh(struct store_reader *reader);

/* Fails, and says why, where it holds nothing. */
int store_reader_coverage(const struct store_reader *reader, struct coverage *coverage,
                          struct error *error);
/* Those of the newest file come first, and an event keeps its index. */
const struct event_info *store_reader_events(const struct store_reader *reader, size_t *count);

/* A span selects the buckets whose middle it holds or, if there are none, those that it touches.
 * Returns what those cover, which is empty where there are none. */
struct time_span store_reader_round(const struct store_reader *reader, struct time_span span);
/* As query_timeline(), of all samples of the query's event and states. */
void store_reader_timeline(const struct store_reader *reader, const struct query *query,
                           uint64_t from, uint64_t column_ns, struct timeline_column *columns,
                           size_t count);

/* A bucket, in the order of writing. */
struct store_position {
    uint32_t file;
    struct time_span span;
};

/* Moves on to the next bucket, if there is one. */
bool store_reader_next(const struct store_reader *reader, struct store_position *position);
struct store_position store_reader_last(const struct store_reader *reader);

struct store_request {
    struct time_span spans[2]; /* the second may be empty */
    unsigned steps;            /* that a span's buckets are merged into; 0 to keep them all */
    uint32_t file;             /* 0 for all */
    uint64_t realtime_offset;  /* of the clock that the sink is given */
    const _Atomic bool *is_abandoned; /* once it is set, the load ends soon; may be NULL */
};

void store_reader_load(struct store_reader *reader, const struct store_request *request,
                       const struct recording_sink *sink);

/* The same in place of what the profile holds, which must have begun with the reader's events. The
 * facts get the run's, and the notices. */
void store_reader_fill(struct store_reader *reader, const struct store_request *request,
                       struct profile *profile, struct run_facts *facts);

#endif
