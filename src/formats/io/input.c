#include "input.h"

#include <symtop/memory.h>

#include <string.h>

struct input_block {
    struct input *owner;
    size_t holders;
    uint8_t bytes[INPUT_BLOCK_SIZE];
};

/* Moves the unread bytes to the front of a block that no one else holds. */
static void make_room(struct input *input)
{
    struct input_block *old = input->block;
    if (!old || old->holders > 1) {
        input->block = mem_resize(NULL, 1, sizeof *input->block);
        input->block->owner = input;
        input->block->holders = 1;
        input->live_blocks++;
    }
    if (old) {
        memmove(input->block->bytes, old->bytes + input->at, input_buffered(input));
        old->holders -= old != input->block;
    }
    input->end -= input->at;
    input->at = 0;
}

const uint8_t *input_peek(struct input *input, size_t size)
{
    if (!input->block ||
        (input_buffered(input) < size && input->at + size + INPUT_LEAST_READ > INPUT_BLOCK_SIZE))
        make_room(input);
    while (input_buffered(input) < size) {
        size_t got = input->read(input->source, input->block->bytes + input->end,
                                 INPUT_BLOCK_SIZE - input->end);
        if (!got)
            return NULL;
        input->end += got;
    }
    return input->block->bytes + input->at;
}

size_t input_buffered(const struct input *input)
{
    return input->end - input->at;
}

uint64_t input_skip(struct input *input, uint64_t size)
{
    uint64_t done = 0;
    while (done < size && (input_buffered(input) || input_peek(input, 1))) {
        size_t step = MIN(size - done, input_buffered(input));
        input->at += step;
        done += step;
    }
    input->offset += done;
    return done;
}

struct input_block *input_hold(struct input *input)
{
    input->block->holders++;
    return input->block;
}

void input_release(struct input_block *block)
{
    if (--block->holders)
        return;
    block->owner->live_blocks--;
    free(block);
}

void input_free(struct input *input)
{
    if (input->block)
        input_release(input->block);
    input->block = NULL;
}
