/* Binary search for where a key belongs, which bsearch() does not tell. */
#ifndef SYMTOP_SEARCH_H
#define SYMTOP_SEARCH_H

#include <stddef.h>
#include <stdint.h>

/* The number of items whose key is at most `limit`. Keys must not decrease with the index. */
static inline size_t search_up_to(uint64_t limit, const void *items, size_t count,
                                  uint64_t (*key_at)(const void *items, size_t index))
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (key_at(items, middle) <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

#endif
