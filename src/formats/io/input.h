/* Bytes from a file, a pipe or a decompressor, read ahead in blocks. A block can be held, so that
 * records wait for their turn where they were read. Files are not mapped: one that shrank meanwhile
 * would end the program. */
#ifndef FORMATS_IO_INPUT_H
#define FORMATS_IO_INPUT_H

#include <stddef.h>
#include <stdint.h>

#define INPUT_BLOCK_SIZE ((size_t)256 << 10)
/* `read` gets room for at least this much, such as one whole character. */
#define INPUT_LEAST_READ 16
#define INPUT_MAX_PEEK (INPUT_BLOCK_SIZE - INPUT_LEAST_READ)

struct input_block;

struct input {
    /* Returns the number of bytes; 0 when there are none, for now or for good. */
    size_t (*read)(void *source, void *into, size_t size);
    void *source;
    uint64_t offset; /* of the next byte */
    size_t live_blocks;

    struct input_block *block;
    size_t at, end;
};

/* The next `size` bytes, or NULL where there are fewer. Unless they are buffered, `size` is at most
 * INPUT_MAX_PEEK. They stay valid until the next call of this or input_skip(). */
const uint8_t *input_peek(struct input *input, size_t size);
/* How many bytes can be had without reading. */
size_t input_buffered(const struct input *input);
/* Returns the number of bytes that there were. */
uint64_t input_skip(struct input *input, uint64_t size);

/* Keeps the bytes last peeked at valid until their release, which must precede input_free(). */
struct input_block *input_hold(struct input *input);
void input_release(struct input_block *block);

void input_free(struct input *input);

#endif
