/* The records of one of symtop's own recordings, turned back into the batches that were written. */
#ifndef FORMATS_PERF_UNWOUND_H
#define FORMATS_PERF_UNWOUND_H

#include "header.h"

struct unwound_reader;

struct unwound_reader *unwound_reader_new(struct recording_file *recording);
/* Returns false for a damaged record. */
bool unwound_reader_take(struct unwound_reader *reader, const struct perf_header *header,
                         const uint8_t *bytes, const struct perf_event_header *head);
bool unwound_reader_saw_end(const struct unwound_reader *reader);
/* Returns false if the recording never began. */
bool unwound_reader_finish(struct unwound_reader *reader);
void unwound_reader_free(struct unwound_reader *reader);

#endif
