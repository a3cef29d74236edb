/* What a walker sees. A walker follows one runtime's chain of frames, leaf first, and is compiled
 * twice from RUNTIME/walk.c: into a BPF program that runs at the sample's instant, and into symtop,
 * which reads from outside. It defines
 *
 *     WALKER bool RUNTIME_walk_start(struct walk *walk);   finds the thread's top frame
 *     WALKER bool RUNTIME_walk_step(struct walk *walk);    adds at most a few frames
 *
 * and each returns whether a step should follow. The verifier checks each of the two once, so they
 * may be long, but their loops need small constant bounds, their locals must fit in 400 bytes, and
 * their helpers must be WALKER_INLINE. They use no libc. */
#ifndef RUNTIMES_WALK_H
#define RUNTIMES_WALK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_SCRIPT_FRAMES 760
#define MAX_WALK_STEPS 1024
#define MAX_HASHED_BYTES 256
#define MAX_CAPTURED_BYTES 4096
#define LAYOUT_WORDS 48
#define HINT_SLOTS 1024

#define NO_OFFSET UINT32_MAX

enum script_frame_flag {
    FRAME_ENDS_RUN = 1,      /* the outermost of the frames that one call of the interpreter runs */
    FRAME_HIDDEN = 2,        /* it is not shown, and only carries flags or an anchor */
    FRAME_UNKNOWN = 4,       /* it could not be read, and is shown as a gap */
    FRAME_RETURNED = 8,      /* read late: it has returned, so it and its callees are dropped */
    FRAME_OWN_FLAGS = 0x100, /* this bit and those above are the runtime's */
};

struct script_frame {
    /* A hash of whatever the function's name and lines depend on. The names are cached under it for
     * a process and all its forks, so hash contents, or else mix in the walk's `process`. */
    uint64_t identity;
    uint64_t function; /* the address from which describe() starts */
    uint64_t code;     /* the address of its first instruction, or 0 */
    uint64_t anchor;   /* in the native frame that runs it, or as for running_anchor(); or 0 */
    uint64_t extra[3]; /* the runtime's */
    uint32_t offset;   /* of the running instruction, in bytes from `code`; or NO_OFFSET */
    uint32_t line;     /* if 0, the line is looked up by `offset` */
    uint32_t flags;
    uint32_t code_size; /* in bytes, or 0 */
};

enum walk_end {
    WALK_WHOLE,
    WALK_BROKEN, /* a read or a check failed, so outer frames are missing */
    WALK_TOO_DEEP,
};

struct walk {
    uint64_t layout[LAYOUT_WORDS]; /* the runtime's own struct, as its open() filled it in */
    uint64_t cursor[32];           /* the walker's own struct; zeroed before the start */
    uint8_t buffer[512];           /* for reads that are too large for the BPF stack */
    uint64_t thread_pointer;       /* as in struct runtime_thread */
    uint64_t process;              /* differs between the processes of one image */
    uint64_t registers[2];     /* x86-64's R14 and R15 where BPF interrupted user code, else 0 */
    struct script_frame frame; /* what walk_add() adds */
    uint32_t end;              /* enum walk_end; the walker sets WALK_BROKEN */
    bool is_main_thread;
    bool is_late; /* it runs from outside, and the thread goes on meanwhile */
};

#define WALKER_INLINE static inline __attribute__((always_inline, unused))
#ifdef __bpf__
#define WALKER WALKER_INLINE
#define WALK_SERVICE WALKER_INLINE
#else
#define WALKER
#define WALK_SERVICE
#endif

/* Reads all of the bytes, or returns false. For BPF, `size` must be a constant or plainly bounded.
 */
WALK_SERVICE bool walk_read(struct walk *walk, void *into, uint64_t address, uint32_t size);
/* Hashes up to MAX_HASHED_BYTES of the target's memory. Returns 0 if they cannot be read. */
WALK_SERVICE uint64_t walk_hash(struct walk *walk, uint64_t seed, uint64_t address, uint32_t size);
/* Adds `walk->frame` to the chain, and zeroes it. Returns false when the chain is full. */
WALK_SERVICE bool walk_add(struct walk *walk);

/* A word that an earlier walk may have left under this key, or under another one. */
WALK_SERVICE uint64_t *walk_hint(struct walk *walk, uint64_t key);

/* A function can be freed, and its process gone, before the sample is read. So when BPF first meets
 * an identity, the walker captures whatever describe() will read, which then reads those copies.
 * From outside, no function is new and nothing is captured. */
WALK_SERVICE bool walk_is_new(struct walk *walk, uint64_t identity);
/* Captures up to MAX_CAPTURED_BYTES. Each of describe()'s reads must lie within one capture. */
WALK_SERVICE void walk_capture(struct walk *walk, uint64_t address, uint32_t size);

WALKER_INLINE uint64_t walk_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15ULL;
    return hash ^ (hash >> 31);
}

/* Returns 0 where the word cannot be read. */
WALKER_INLINE uint64_t walk_word(struct walk *walk, uint64_t address)
{
    uint64_t word = 0;
    return walk_read(walk, &word, address, sizeof word) ? word : 0;
}

/* For `return walk_break(walk);` where the chain cannot be followed. */
WALKER_INLINE bool walk_break(struct walk *walk)
{
    walk->end = WALK_BROKEN;
    return false;
}

#endif
