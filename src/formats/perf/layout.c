#include "layout.h"

#include <string.h>

static uint8_t *extend(byte_buffer *out, size_t size)
{
    vec_reserve(out, out->count + size);
    out->count += size;
    return out->items + out->count - size;
}

void put_bytes(byte_buffer *out, const void *bytes, size_t size)
{
    if (size)
        memcpy(extend(out, size), bytes, size);
}

void put_zeros(byte_buffer *out, size_t size)
{
    memset(extend(out, size), 0, size);
}

void put_u32(byte_buffer *out, uint32_t value)
{
    put_bytes(out, &value, sizeof value);
}

void put_u64(byte_buffer *out, uint64_t value)
{
    put_bytes(out, &value, sizeof value);
}

void put_text(byte_buffer *out, const char *text)
{
    put_bytes(out, text, strnlen(text, MAX_STORED_TEXT));
    put_zeros(out, 1);
}

void put_build_id(byte_buffer *out, const uint8_t *id, size_t size, bool size_first)
{
    uint8_t field[BUILD_ID_MAX + 4] = {0};
    size = MIN(size, BUILD_ID_MAX);
    field[size_first ? 0 : BUILD_ID_MAX] = (uint8_t)size;
    if (size)
        memcpy(field + (size_first ? 4 : 0), id, size);
    put_bytes(out, field, sizeof field);
}

size_t record_start(byte_buffer *out, uint32_t type, uint16_t misc)
{
    struct perf_event_header header = {.type = type, .misc = misc};
    put_bytes(out, &header, sizeof header);
    return out->count - sizeof header;
}

void record_align(byte_buffer *out, size_t start)
{
    put_zeros(out, (start - out->count) % 8);
}

void record_finish(byte_buffer *out, size_t start)
{
    record_align(out, start);
    uint16_t size = (uint16_t)(out->count - start);
    memcpy(out->items + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}

size_t whole_records_size(const uint8_t *records, size_t size)
{
    size_t whole = 0;
    struct perf_event_header header;
    while (size - whole >= sizeof header) {
        memcpy(&header, records + whole, sizeof header);
        if (header.size > size - whole)
            break;
        whole += header.size;
    }
    return whole;
}
