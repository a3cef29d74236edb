/* The kernel's records in one of perf's recordings, put in time order.
 *
 * perf copies one CPU's ring after another, and ends each pass with a FINISHED_ROUND. A record is
 * later than all that were written two rounds before it, so only two rounds wait at a time. */
#ifndef FORMATS_PERF_RAW_H
#define FORMATS_PERF_RAW_H

#include "header.h"

struct raw_reader;

struct raw_reader *raw_reader_new(struct recording_file *recording, struct perf_header *header);
/* `bytes` are the last that `input` gave. Returns false for a damaged record. */
bool raw_reader_take(struct raw_reader *reader, struct input *input, const uint8_t *bytes,
                     const struct perf_event_header *head);
void raw_reader_end_round(struct raw_reader *reader);
/* Returns false if the recording has no events. */
bool raw_reader_finish(struct raw_reader *reader);
void raw_reader_free(struct raw_reader *reader);

#endif
