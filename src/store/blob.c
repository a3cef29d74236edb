#include "blob.h"

#include <zstd.h>

#define LEVEL 6
/* Sixteen times what a thousand busy cores give in one bucket. */
#define MAX_UNPACKED_SIZE (UINT64_C(256) << 20)
/* A shorter column is not worth the tables of a block of its own. */
#define OWN_BLOCK_SIZE 128
#define BLOCK_OVERHEAD 64

void blob_put_number(struct blob *column, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        vec_push(column, (uint8_t)(number | 0x80));
    vec_push(column, (uint8_t)number);
}

void blob_put_text(struct blob *column, const char *text)
{
    size_t size = strlen(text) + 1;
    memcpy(vec_reserve(column, column->count + size) + column->count, text, size);
    column->count += size;
}

static void compress(ZSTD_CCtx *context, const struct blob *column, ZSTD_outBuffer *out,
                     bool is_last)
{
    ZSTD_inBuffer in = {column->items, column->count, 0};
    ZSTD_EndDirective end = is_last                           ? ZSTD_e_end
                            : column->count >= OWN_BLOCK_SIZE ? ZSTD_e_flush
                                                              : ZSTD_e_continue;
    /* With room for all, only an allocation can fail. */
    if (ZSTD_isError(ZSTD_compressStream2(context, out, &in, end)))
        mem_checked(NULL);
}

struct blob blob_pack(struct blob *columns, size_t count)
{
    struct blob sizes = {0}, packed = {0};
    size_t total = 0;
    for (size_t i = 0; i < count; i++) {
        blob_put_number(&sizes, columns[i].count);
        total += columns[i].count;
    }
    total += sizes.count;
    if (total > count) {
        ZSTD_CCtx *context = mem_checked(ZSTD_createCCtx());
        ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, LEVEL);
        ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
        ZSTD_CCtx_setPledgedSrcSize(context, total);
        size_t room = ZSTD_compressBound(total) + count * BLOCK_OVERHEAD;
        ZSTD_outBuffer out = {vec_reserve(&packed, room), room, 0};
        compress(context, &sizes, &out, false);
        for (size_t i = 0; i < count; i++)
            compress(context, &columns[i], &out, i + 1 == count);
        packed.count = out.pos;
        ZSTD_freeCCtx(context);
    }
    for (size_t i = 0; i < count; i++)
        vec_free(&columns[i]);
    vec_free(&sizes);
    return packed;
}

bool blob_unpack(struct cursor packed, struct blob *room, struct cursor *columns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        columns[i] = (struct cursor){0};
    if (!packed.left)
        return true;
    unsigned long long size = ZSTD_getFrameContentSize(packed.at, packed.left);
    if (size > MAX_UNPACKED_SIZE ||
        ZSTD_decompress(vec_reserve(room, size + 1), size, packed.at, packed.left) != size)
        return false;
    struct cursor all = cursor_over(room->items, size);
    for (size_t i = 0; i < count; i++)
        columns[i].left = blob_take_number(&all);
    for (size_t i = 0; i < count; i++)
        columns[i].at = cursor_take(&all, columns[i].left);
    return !all.overrun;
}
