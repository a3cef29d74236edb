/* A blob is one zstd frame, with a checksum, of several columns of numbers or texts. Each column
 * is compressed by its own statistics. */
#ifndef STORE_BLOB_H
#define STORE_BLOB_H

#include <symtop/cursor.h>
#include <symtop/vec.h>

struct blob {
    uint8_t *items;
    size_t count, capacity;
};

void blob_put_number(struct blob *column, uint64_t number);
void blob_put_text(struct blob *column, const char *text);
/* Frees the columns. */
struct blob blob_pack(struct blob *columns, size_t count);

/* The columns point into `room`, which the caller frees. Returns false for a damaged blob. */
bool blob_unpack(struct cursor packed, struct blob *room, struct cursor *columns, size_t count);

static inline uint64_t blob_take_number(struct cursor *column)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(column);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

static inline bool blob_is_overrun(const struct cursor *columns, size_t count)
{
    while (count && !columns[count - 1].overrun)
        count--;
    return count;
}

#endif
