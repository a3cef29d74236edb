/* What surrounds the records of a file being written. */
#ifndef FORMATS_PERF_ENVELOPE_H
#define FORMATS_PERF_ENVELOPE_H

#include "writer.h"

/* All that precedes the records in the pipe layout. */
void envelope_pipe_head(const struct perf_writer *writer, byte_buffer *out);

/* The same in the seekable layout. Its size never changes, so it can be written over itself. */
void envelope_head(const struct perf_writer *writer, uint64_t data_size, bool has_features,
                   byte_buffer *out);
/* The feature sections, which follow the records and repeat what tools look for there. */
void envelope_features(const struct perf_writer *writer, uint64_t data_size, byte_buffer *out);

#endif
