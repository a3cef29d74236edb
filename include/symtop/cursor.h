/* Outside bytes are read through a cursor. A read past the end yields zeros and sets `overrun`,
 * which sticks, so a parser checks once after a group of reads. Values are in host byte order. */
#ifndef SYMTOP_CURSOR_H
#define SYMTOP_CURSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at;
    size_t left;
    bool overrun;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.at = bytes, .left = size};
}

/* Returns the next `size` bytes, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
    if (size > cursor->left) {
        cursor->left = 0;
        cursor->overrun = true;
        return NULL;
    }
    const uint8_t *start = cursor->at;
    cursor->at += size;
    cursor->left -= size;
    return start;
}

static inline const void *cursor_take_array(struct cursor *cursor, uint64_t count, size_t size)
{
    uint64_t total;
    return cursor_take(cursor, __builtin_mul_overflow(count, size, &total) ? UINT64_MAX : total);
}

static inline void cursor_copy(struct cursor *cursor, void *into, size_t size)
{
    const void *bytes = cursor_take(cursor, size);
    if (bytes)
        memcpy(into, bytes, size);
    else
        memset(into, 0, size);
}

#define CURSOR_READER(name, type)                                                                  \
    static inline type name(struct cursor *cursor)                                                 \
    {                                                                                              \
        type value;                                                                                \
        cursor_copy(cursor, &value, sizeof value);                                                 \
        return value;                                                                              \
    }
CURSOR_READER(cursor_u8, uint8_t)
CURSOR_READER(cursor_u16, uint16_t)
CURSOR_READER(cursor_u32, uint32_t)
CURSOR_READER(cursor_u64, uint64_t)
#undef CURSOR_READER

/* Returns a string that ends within the bytes, or "". */
static inline const char *cursor_string(struct cursor *cursor)
{
    size_t length = cursor->at ? strnlen((const char *)cursor->at, cursor->left) : 0;
    const char *text = cursor_take(cursor, length + 1);
    return text ? text : "";
}

#endif
