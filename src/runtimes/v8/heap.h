/* V8's objects, by their tagged pointers. A value that cannot be read is 0. */
#ifndef RUNTIMES_V8_HEAP_H
#define RUNTIMES_V8_HEAP_H

#include "layout.h"

#include <symtop/map.h>
#include <symtop/remote.h>

struct v8_heap {
    const struct v8_layout *layout;
    struct remote *memory;
    struct map *types; /* plus one, by map, of the maps that never move; may be NULL */
};

static inline bool v8_is_object(uint64_t value)
{
    return (value & 7) == 1 && !(value >> 47);
}

/* Of a small integer. */
static inline int32_t v8_integer(uint64_t value)
{
    return (int32_t)(value >> 32);
}

static inline uint64_t v8_field(const struct v8_heap *heap, uint64_t object, int64_t offset)
{
    return v8_is_object(object) ? remote_word(heap->memory, object - 1 + (uint64_t)offset) : 0;
}

uint32_t v8_field32(const struct v8_heap *heap, uint64_t object, int64_t offset);
/* The instance type, or -1. */
int32_t v8_type(const struct v8_heap *heap, uint64_t object);
uint32_t v8_array_length(const struct v8_heap *heap, uint64_t array);
/* A weak reference is given as a strong one. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int32_t index);

/* 0 for what is no string. */
uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string);
bool v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t from, uint32_t count,
                    uint16_t *units);
/* As UTF-8, cut to fit; "" for what is no string. Returns false if a string cannot be read. */
bool v8_string_text(const struct v8_heap *heap, uint64_t string, char *text, size_t size);

#endif
