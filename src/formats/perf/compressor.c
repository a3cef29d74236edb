#include "compressor.h"

#include <string.h>
#include <zstd.h>

/* Fits in a record's 16-bit size even if it does not shrink. */
#define CHUNK_SIZE ((size_t)60000)
#define COMPRESSION_ZSTD 1
/* Stacks recur over seconds, far beyond the window of the fast levels. */
#define WINDOW_LOG 22

void compressor_describe(const struct compressor *compressor, byte_buffer *out)
{
    put_u32(out, 0); /* the version */
    put_u32(out, COMPRESSION_ZSTD);
    put_u32(out, (uint32_t)compressor->level);
    put_u32(out, (uint32_t)(compressor->bytes_in / MAX(compressor->bytes_out, 1)));
    put_u32(out, (uint32_t)(2 * CHUNK_SIZE)); /* the room that a reader needs for one record */
}

void compressor_begin(struct compressor *compressor, int level, byte_buffer *out)
{
    *compressor = (struct compressor){.context = mem_checked(ZSTD_createCCtx()), .level = level};
    ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_windowLog, WINDOW_LOG);
    /* A file that is cut short has no feature sections, and perf cannot unpack without this one. */
    size_t start = record_start(out, TOOL_FEATURE, 0);
    put_u64(out, FEATURE_COMPRESSED);
    compressor_describe(compressor, out);
    record_finish(out, start);
}

/* These records alone are not aligned: padding would become part of the stream. */
static void put_compressed(struct compressor *compressor, ZSTD_inBuffer chunk, byte_buffer *out)
{
    struct perf_event_header header = {.type = TOOL_COMPRESSED};
    uint8_t *record = vec_reserve(out, out->count + UINT16_MAX) + out->count;
    ZSTD_outBuffer packed = {record, UINT16_MAX, sizeof header};
    /* With room for the whole chunk, only an allocation can fail. */
    if (ZSTD_compressStream2(compressor->context, &packed, &chunk, ZSTD_e_flush) != 0)
        mem_checked(NULL);
    header.size = (uint16_t)packed.pos;
    memcpy(record, &header, sizeof header);
    out->count += packed.pos;
    compressor->bytes_in += chunk.size;
    compressor->bytes_out += packed.pos;
}

void compressor_move(struct compressor *compressor, byte_buffer *records, byte_buffer *out)
{
    for (size_t done = 0; done < records->count; done += CHUNK_SIZE)
        put_compressed(
            compressor,
            (ZSTD_inBuffer){records->items + done, MIN(records->count - done, CHUNK_SIZE), 0}, out);
    records->count = 0;
}

void compressor_free(struct compressor *compressor)
{
    ZSTD_freeCCtx(compressor->context);
}
