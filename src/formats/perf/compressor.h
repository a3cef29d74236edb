/* perf's compressed records: one zstd stream, cut into records that each end a block, so that all
 * that was written can be read. */
#ifndef FORMATS_PERF_COMPRESSOR_H
#define FORMATS_PERF_COMPRESSOR_H

#include "layout.h"

struct compressor {
    struct ZSTD_CCtx_s *context;
    int level;
    uint64_t bytes_in, bytes_out;
};

/* Appends the record that announces the compression. */
void compressor_begin(struct compressor *compressor, int level, byte_buffer *out);
/* Moves the records to `out`. */
void compressor_move(struct compressor *compressor, byte_buffer *records, byte_buffer *out);
/* The body of the feature section. */
void compressor_describe(const struct compressor *compressor, byte_buffer *out);
void compressor_free(struct compressor *compressor);

#endif
