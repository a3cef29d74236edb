#include "scratch.h"

#include <string.h>

#define MAX_IDLE_QUERIES 32

void *scratch_take(struct scratch *scratch, size_t count, size_t size)
{
    size_t wanted = MAX(count * size, 1);
    struct scratch_block *best = NULL;
    vec_each (block, &scratch->blocks)
        if (block->idle && block->size >= wanted && block->size / 2 <= wanted &&
            (!best || block->size < best->size))
            best = block;
    if (best) {
        best->idle = 0;
        return best->bytes;
    }
    /* The next query is likely to be a little larger. */
    wanted += wanted / 4;
    void *bytes = mem_resize(NULL, wanted, 1);
    vec_push(&scratch->blocks, (struct scratch_block){bytes, wanted, 0});
    return bytes;
}

void *scratch_zeroed(struct scratch *scratch, size_t count, size_t size)
{
    return memset(scratch_take(scratch, count, size), 0, count * size);
}

void *scratch_grow(struct scratch *scratch, void *items, size_t *capacity, size_t wanted,
                   size_t item_size)
{
    size_t before = *capacity;
    *capacity = MAX(wanted, 2 * before);
    void *grown = scratch_take(scratch, *capacity, item_size);
    return items ? memcpy(grown, items, before * item_size) : grown;
}

static int compare_idleness(const void *left, const void *right)
{
    const struct scratch_block *a = left, *b = right;
    return ORDER(a->idle, b->idle);
}

void scratch_release(struct scratch *scratch, size_t max_bytes)
{
    vec_sort(&scratch->blocks, compare_idleness);
    size_t kept = 0;
    vec_each (block, &scratch->blocks) {
        if (++block->idle > MAX_IDLE_QUERIES || block->size > max_bytes) {
            free(block->bytes);
        } else {
            max_bytes -= block->size;
            scratch->blocks.items[kept++] = *block;
        }
    }
    scratch->blocks.count = kept;
    if (!kept)
        vec_free(&scratch->blocks);
}
