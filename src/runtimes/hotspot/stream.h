/* The VM's compressed integers, in which it writes scopes and line tables. */
#ifndef RUNTIMES_HOTSPOT_STREAM_H
#define RUNTIMES_HOTSPOT_STREAM_H

#include "layout.h"

struct vm_stream {
    const struct hotspot_layout *layout;
    struct remote *memory;
    uint64_t address;
    bool has_failed; /* then it gives zeros */
};

static inline uint8_t vm_stream_byte(struct vm_stream *stream)
{
    uint8_t byte = 0;
    stream->has_failed |= !remote_read(stream->memory, &byte, stream->address++, 1);
    return stream->has_failed ? 0 : byte;
}

/* Up to five bytes, each worth 64 times the last; one below 192 ends the number. From version 20
 * no byte is 0, so each counts one less. */
static inline uint32_t vm_stream_number(struct vm_stream *stream)
{
    uint32_t excluded = stream->layout->major >= 20, sum = 0;
    for (unsigned i = 0; i < 5; i++) {
        uint32_t byte = vm_stream_byte(stream);
        stream->has_failed |= byte < excluded;
        sum += (byte - excluded) << 6 * i;
        if (byte < 192)
            break;
    }
    return stream->has_failed ? 0 : sum;
}

/* In two's complement. */
static inline uint32_t vm_stream_signed(struct vm_stream *stream)
{
    uint32_t number = vm_stream_number(stream);
    return number >> 1 ^ (0 - (number & 1));
}

#endif
