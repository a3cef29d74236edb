/* Runs one runtime's walker, and writes its frames into the sample's ring. It is built once for
 * each runtime, with RUNTIME as the name and the runtime's walk.c in front of this file.
 *
 * The verifier checks a global function once, however often it is called, but such a function takes
 * no pointers. Each therefore looks up its CPU's scratch. */
#include "maps.bpf.h"

#define GLOBAL __attribute__((noinline))
#define JOIN(runtime, suffix) runtime##suffix
#define OF_RUNTIME(runtime, suffix) JOIN(runtime, suffix)

/* What remains after this is enough for a function's captures and for a deep stack's frames. */
#define CAPTURES_END 36000
/* Hides what the compiler knows of a value, so that it keeps the check that the verifier needs. */
#define OPAQUE(value) __asm__ volatile("" : "+r"(value))

struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, uint32_t);
    __type(value, uint32_t);
} outputs SEC(".maps");

/* A global function returns an int, so the hash is left in the first word that it read. */
GLOBAL int hash_memory(uint64_t seed, uint64_t address, uint64_t size)
{
    struct cpu_scratch *scratch = own_scratch();
    if (!scratch || size > MAX_HASHED_BYTES)
        return false;
    scratch->hashed[size / 8] = 0;
    if (bpf_probe_read_user(scratch->hashed, (uint32_t)size, (void *)address) < 0)
        return false;
    uint64_t hash = walk_mix(seed, size);
    for (uint64_t i = 0; i < MAX_HASHED_BYTES / 8 && i * 8 < size; i++)
        hash = walk_mix(hash, scratch->hashed[i]);
    scratch->hashed[0] = hash | 1;
    return true;
}

GLOBAL int add_frame(void)
{
    struct cpu_scratch *scratch = own_scratch();
    if (!scratch)
        return false;
    uint64_t used = scratch->used;
    OPAQUE(used);
    if (used > NOTE_CAPACITY - NOTE_FRAME_SIZE) {
        scratch->walk.end = WALK_TOO_DEEP;
        return false;
    }
    uint64_t *entry = (uint64_t *)(scratch->entries + used);
    entry[0] = 0;
    *(struct script_frame *)(entry + 1) = scratch->walk.frame;
    __builtin_memset(&scratch->walk.frame, 0, sizeof scratch->walk.frame);
    scratch->used = (uint32_t)(used + NOTE_FRAME_SIZE);
    return true;
}

GLOBAL int add_capture(uint64_t address, uint64_t size)
{
    struct cpu_scratch *scratch = own_scratch();
    if (!scratch || !size || size > MAX_CAPTURED_BYTES)
        return false;
    uint64_t used = scratch->used;
    OPAQUE(used);
    if (used > NOTE_CAPACITY - 16 - MAX_CAPTURED_BYTES)
        return false;
    uint64_t *entry = (uint64_t *)(scratch->entries + used);
    entry[0] = size;
    entry[1] = address;
    if (bpf_probe_read_user(entry + 2, (uint32_t)size, (void *)address) < 0)
        return false;
    scratch->used = (uint32_t)(used + 16 + (size + 7) / 8 * 8);
    return true;
}

WALK_SERVICE bool walk_read(struct walk *walk, void *into, uint64_t address, uint32_t size)
{
    (void)walk;
    return bpf_probe_read_user(into, size, (void *)address) == 0;
}

WALK_SERVICE uint64_t walk_hash(struct walk *walk, uint64_t seed, uint64_t address, uint32_t size)
{
    return hash_memory(seed, address, size < MAX_HASHED_BYTES ? size : MAX_HASHED_BYTES)
               ? ((struct cpu_scratch *)walk)->hashed[0]
               : 0;
}

WALK_SERVICE bool walk_add(struct walk *walk)
{
    (void)walk;
    return add_frame();
}

WALK_SERVICE uint64_t *walk_hint(struct walk *walk, uint64_t key)
{
    return &((struct cpu_scratch *)walk)->hints[key % HINT_SLOTS];
}

WALK_SERVICE bool walk_is_new(struct walk *walk, uint64_t identity)
{
    struct cpu_scratch *scratch = (struct cpu_scratch *)walk;
    uint64_t mark = walk_mix(scratch->epoch, identity);
    uint64_t *slot = &scratch->seen[mark % SEEN_SLOTS];
    if (*slot == mark || scratch->used > CAPTURES_END)
        return false;
    *slot = mark;
    return true;
}

WALK_SERVICE void walk_capture(struct walk *walk, uint64_t address, uint32_t size)
{
    (void)walk;
    add_capture(address, size < MAX_CAPTURED_BYTES ? size : MAX_CAPTURED_BYTES);
}

GLOBAL int start_walk(void)
{
    struct cpu_scratch *scratch = own_scratch();
    return scratch && OF_RUNTIME(RUNTIME, _walk_start)(&scratch->walk);
}

GLOBAL int take_step(void)
{
    struct cpu_scratch *scratch = own_scratch();
    return scratch && OF_RUNTIME(RUNTIME, _walk_step)(&scratch->walk);
}

SEC("perf_event")
int symtop_walk(void *context)
{
    int goes_on = start_walk();
    for (int steps = 0; goes_on && steps < MAX_WALK_STEPS; steps++)
        goes_on = take_step();

    struct cpu_scratch *scratch = own_scratch();
    if (!scratch)
        return KEEP_SAMPLE;
    scratch->header.end = goes_on ? WALK_TOO_DEEP : scratch->walk.end;
    uint64_t used = scratch->used;
    OPAQUE(used);
    /* A note that is lost takes its captures with it, so a new epoch begins. */
    if (used > NOTE_CAPACITY ||
        bpf_perf_event_output(context, &outputs, scratch->output, &scratch->magic,
                              sizeof scratch->magic + sizeof scratch->header + used) < 0)
        scratch->failures++;
    return KEEP_SAMPLE;
}
