/* Another process's memory, or in tests a made-up one. It is untrusted, and changes between reads.
 */
#ifndef SYMTOP_REMOTE_H
#define SYMTOP_REMOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct remote {
    /* Reads all of the bytes. Returns 0 or a negative errno. */
    int (*read)(struct remote *remote, void *into, uint64_t address, size_t size);
};

static inline bool remote_read(struct remote *remote, void *into, uint64_t address, size_t size)
{
    return address + size >= address && remote->read(remote, into, address, size) == 0;
}

/* Returns 0 where the word cannot be read. */
static inline uint64_t remote_word(struct remote *remote, uint64_t address)
{
    uint64_t word = 0;
    return remote_read(remote, &word, address, sizeof word) ? word : 0;
}

#endif
