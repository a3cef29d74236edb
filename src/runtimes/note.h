/* Decodes what the BPF helper wrote for one sample. */
#ifndef RUNTIMES_NOTE_H
#define RUNTIMES_NOTE_H

#include "chain.h"

/* The copies of the target's memory that a note carries. */
struct captures {
    struct remote remote;
    const uint8_t *entries;
    size_t size;
    bool has_missed; /* a read asked for something else */
};

/* Replaces the chain's frames, and returns the id of their image, or 0 for bytes that are no note.
 * The captures point into the bytes. */
uint32_t note_decode(const uint8_t *bytes, size_t size, struct chain *chain,
                     struct captures *captures);

#endif
