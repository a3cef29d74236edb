/* What the BPF programs and symtop agree on. */
#ifndef RUNTIMES_BPF_PROTOCOL_H
#define RUNTIMES_BPF_PROTOCOL_H

#include "../walk.h"

#define MAX_IMAGES 4096
#define MAX_WALKERS 8

/* Where exec put a program. A fork keeps all of it, and pid namespaces do not matter. */
struct image_key {
    uint64_t start_code, end_code, start_stack, start_brk;
};

struct image_entry {
    uint32_t id, walker;
    uint64_t layout[LAYOUT_WORDS];
};

/* A note is the raw data of a sample: this magic number, a header and entries. With the data's size
 * the number forms a word that is neither a period nor the length of a call chain. */
#define NOTE_MAGIC 0xfeedc0deU

struct note_header {
    uint32_t image; /* its id */
    uint32_t end;   /* enum walk_end */
    uint64_t process;
};

/* An entry opens with a word: 0 before a struct script_frame, or else the size of a capture, whose
 * address and bytes follow, padded to whole words. */
#define NOTE_FRAME_SIZE (8 + sizeof(struct script_frame))
#define NOTE_CAPACITY (MAX_SCRIPT_FRAMES * NOTE_FRAME_SIZE)
#define SEEN_SLOTS 2048

/* One for each CPU. The kernel runs one program of a sampling event at a time on each. */
struct cpu_scratch {
    struct walk walk;
    uint64_t hashed[MAX_HASHED_BYTES / 8 + 1];
    uint64_t seen[SEEN_SLOTS]; /* identities whose captures have been sent, mixed with `epoch` */
    uint64_t hints[HINT_SLOTS];
    uint64_t epoch, notes, failures;
    uint32_t output, used;
    uint32_t unused, magic;
    struct note_header header;
    uint8_t entries[NOTE_CAPACITY + 16 + MAX_CAPTURED_BYTES];
};

struct dispatch_settings {
    uint32_t first_output; /* the index of CPU 0's event in the map of outputs */
    uint32_t overwrites;
};

#endif
