#include "heap.h"

#include <symtop/memory.h>

#include <string.h>

#define MAX_STRING_PARTS 64
#define MAX_FIXED_MAPS 1024
#define MAX_TEXT_UNITS 1024

/* The low bits of a string's instance type. */
enum v8_string_bits {
    V8_SEQUENTIAL = 0,
    V8_CONS = 1,
    V8_EXTERNAL = 2,
    V8_SLICED = 3,
    V8_THIN = 5,
    V8_REPRESENTATION = 7,
    V8_ONE_BYTE = 8,
    V8_UNCACHED = 16,
};

uint32_t v8_field32(const struct v8_heap *heap, uint64_t object, int64_t offset)
{
    uint32_t value = 0;
    return v8_is_object(object) &&
                   remote_read(heap->memory, &value, object - 1 + (uint64_t)offset, sizeof value)
               ? value
               : 0;
}

/* These lie in V8's read-only space. */
static bool has_fixed_map(const struct v8_layout *layout, int32_t type)
{
    return type < layout->first_nonstring_type || type == layout->shared_type ||
           type == layout->scope_type || type == layout->script_type || type == layout->code_type ||
           type == layout->stream_type;
}

int32_t v8_type(const struct v8_heap *heap, uint64_t object)
{
    uint64_t map = v8_field(heap, object, 0), known = heap->types ? map_get(heap->types, map) : 0;
    if (known)
        return (int32_t)known - 1;
    /* Where the collector has moved an object, anything may lie. A map's map is its own map. */
    uint64_t meta_map = v8_field(heap, map, 0);
    uint16_t type;
    if (!meta_map || v8_field(heap, meta_map, 0) != meta_map ||
        !remote_read(heap->memory, &type, map - 1 + (uint64_t)heap->layout->map_type, sizeof type))
        return -1;
    if (heap->types && heap->types->count < MAX_FIXED_MAPS && has_fixed_map(heap->layout, type))
        map_put(heap->types, map, type + 1U);
    return type;
}

uint32_t v8_array_length(const struct v8_heap *heap, uint64_t array)
{
    uint64_t length = v8_field(heap, array, heap->layout->array_length);
    return (uint32_t)length ? 0 : (uint32_t)v8_integer(length);
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, int32_t index)
{
    if (index < 0 || (uint32_t)index >= v8_array_length(heap, array))
        return 0;
    return v8_field(heap, array, heap->layout->array_data + 8 * (int64_t)index) & ~UINT64_C(2);
}

uint32_t v8_string_length(const struct v8_heap *heap, uint64_t string)
{
    int32_t type = v8_type(heap, string);
    return type >= 0 && type < heap->layout->first_nonstring_type
               ? v8_field32(heap, string, heap->layout->string_length)
               : 0;
}

static bool read_units(const struct v8_heap *heap, uint64_t chars, bool is_one_byte, uint32_t from,
                       uint32_t count, uint16_t *units)
{
    if (!is_one_byte)
        return remote_read(heap->memory, units, chars + 2 * (uint64_t)from, 2 * (size_t)count);
    if (!remote_read(heap->memory, units, chars + from, count))
        return false;
    for (uint32_t i = count; i--;)
        units[i] = ((const uint8_t *)units)[i];
    return true;
}

/* Reads as many of the units as lie in one flat string, and returns their number. */
static uint32_t read_part(const struct v8_heap *heap, uint64_t string, uint32_t from,
                          uint32_t count, uint16_t *units)
{
    const struct v8_layout *layout = heap->layout;
    for (int depth = 0; depth < MAX_STRING_PARTS; depth++) {
        uint32_t length = v8_string_length(heap, string);
        if (from >= length)
            return 0;
        count = MIN(count, length - from);
        int32_t type = v8_type(heap, string);
        uint64_t chars = string - 1 + (uint64_t)layout->string_chars;
        switch (type & V8_REPRESENTATION) {
        case V8_CONS: {
            uint64_t first = v8_field(heap, string, layout->cons_first);
            length = v8_string_length(heap, first);
            string = from < length ? first : v8_field(heap, string, layout->cons_second);
            from -= from < length ? 0 : length;
            continue;
        }
        case V8_SLICED:
            from += (uint32_t)v8_integer(v8_field(heap, string, layout->sliced_offset));
            string = v8_field(heap, string, layout->sliced_parent);
            continue;
        case V8_THIN:
            string = v8_field(heap, string, layout->thin_actual);
            continue;
        case V8_EXTERNAL:
            if (type & V8_UNCACHED)
                return 0;
            chars = v8_field(heap, string, layout->string_resource + 8);
            break;
        case V8_SEQUENTIAL:
            break;
        default:
            return 0;
        }
        return read_units(heap, chars, type & V8_ONE_BYTE, from, count, units) ? count : 0;
    }
    return 0;
}

bool v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t from, uint32_t count,
                    uint16_t *units)
{
    uint32_t done = 0;
    for (int parts = 0; done < count && parts < MAX_STRING_PARTS; parts++) {
        uint32_t part = read_part(heap, string, from + done, count - done, units + done);
        if (!part)
            return false;
        done += part;
    }
    return done == count;
}

static size_t encode_utf8(uint32_t point, char bytes[4])
{
    static const uint8_t leads[] = {0, 0, 0xc0, 0xe0, 0xf0};
    size_t size = 1U + (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
    for (size_t i = size; --i; point >>= 6)
        bytes[i] = (char)(0x80 | (point & 0x3f));
    bytes[0] = (char)(leads[size] | point);
    return size;
}

bool v8_string_text(const struct v8_heap *heap, uint64_t string, char *text, size_t size)
{
    uint16_t units[MAX_TEXT_UNITS];
    uint32_t count = v8_string_length(heap, string);
    count = MIN(count, MAX_TEXT_UNITS);
    *text = 0;
    if (!v8_string_read(heap, string, 0, count, units))
        return false;
    size_t used = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t point = units[i];
        if ((point & 0xfc00) == 0xd800 && i + 1 < count && (units[i + 1] & 0xfc00) == 0xdc00)
            point = 0x10000 + ((point & 0x3ff) << 10) + (units[++i] & 0x3ffU);
        else if ((point & 0xf800) == 0xd800 || !point)
            point = 0xfffd;
        char bytes[4];
        size_t length = encode_utf8(point, bytes);
        if (used + length >= size)
            break;
        memcpy(text + used, bytes, length);
        used += length;
    }
    text[used] = 0;
    return true;
}
