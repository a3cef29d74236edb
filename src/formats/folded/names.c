#include "names.h"

#include <symtop/clock.h>
#include <symtop/text.h>

#include <string.h>

#define FUNCTION_SIZE 16
/* What the history keeps for a thread, and the store for a name beside its text. */
#define THREAD_COST 256
#define NAME_COST 256
#define CANDIDATE_COUNT 2048
/* A leaf is worth its name once it has one part in this many of the weight so far. */
#define HOT_LEAF_PARTS 1000

/* The names with one ending become the functions of one object. */
static const struct {
    const char *ending, *object_name;
    enum object_kind kind;
} name_kinds[] = {
    {"_[k]", "[kernel]", OBJECT_KERNEL},
    {"_[j]", "[jit]", OBJECT_JIT},
    {"", "[folded]", OBJECT_ELF},
};

/* Of the refused leaves that share a slot, the one that outweighs the others. */
struct leaf_candidate {
    uint64_t hash, lead;
};

struct folded_names {
    struct object_store *store;
    struct object *objects[COUNT_OF(name_kinds)]; /* used */
    struct map addresses, threads;                /* by the hash of a name */
    uint64_t max_threads, bytes_for_hot_leaves;
    uint64_t total, dropped;
    struct leaf_candidate candidates[CANDIDATE_COUNT];
};

struct folded_names *folded_names_new(const struct recording_sink *sink)
{
    struct folded_names *names = mem_zalloc(1, sizeof *names);
    names->store = sink->store;
    names->max_threads = sink->max_memory / 8 / THREAD_COST;
    names->bytes_for_hot_leaves = sink->max_memory / 16;
    return names;
}

void folded_names_free(struct folded_names *names)
{
    for (size_t i = 0; i < COUNT_OF(names->objects); i++)
        object_unuse(names->objects[i]);
    map_free(&names->addresses);
    map_free(&names->threads);
    free(names);
}

/* Returns whether the thread kept its name. */
static bool resolve_thread(struct folded_names *names, struct batch_sample *sample,
                           struct batch *batch)
{
    char *name = sample->thread_name;
    bool is_kept = names->threads.count < names->max_threads ||
                   map_get(&names->threads, hash_bytes(name, strlen(name)));
    if (!is_kept)
        text_copy(name, sizeof sample->thread_name, "[evicted]");
    uint64_t hash = hash_bytes(name, strlen(name));
    sample->thread = (uint32_t)map_get(&names->threads, hash);
    if (!sample->thread) {
        sample->thread = (uint32_t)names->threads.count + 1;
        map_put(&names->threads, hash, sample->thread);
        struct thread_update update = {.thread = sample->thread,
                                       .process = sample->thread,
                                       .pid = -1,
                                       .tid = -1,
                                       .ended = TIME_NEVER};
        text_copy(update.name, sizeof update.name, name);
        vec_push(&batch->threads, update);
    }
    return is_kept;
}

static bool admit_hot_leaf(struct folded_names *names, uint64_t hash, size_t length,
                           uint64_t weight)
{
    struct leaf_candidate *candidate = &names->candidates[hash_mix(hash) % CANDIDATE_COUNT];
    if (candidate->hash == hash)
        candidate->lead += weight;
    else if (candidate->lead >= weight)
        candidate->lead -= weight;
    else
        *candidate = (struct leaf_candidate){hash, weight - candidate->lead};
    if (candidate->hash != hash || candidate->lead <= names->total / HOT_LEAF_PARTS + 1 ||
        names->bytes_for_hot_leaves < 2 * length + NAME_COST)
        return false;
    names->bytes_for_hot_leaves -= 2 * length + NAME_COST;
    candidate->lead = 0;
    return true;
}

/* `leaf_weight` is 0 for a caller. The frame has no object where the name is refused. */
static struct frame frame_of(struct folded_names *names, char *name, uint64_t leaf_weight)
{
    size_t length = strlen(name), kind = 0, ending;
    while (ending = strlen(name_kinds[kind].ending),
           length <= ending || strcmp(name + length - ending, name_kinds[kind].ending) != 0)
        kind++;
    uint64_t hash = hash_bytes(name, length), address = map_get(&names->addresses, hash);
    if (!address && object_store_is_full(names->store) &&
        !(leaf_weight && admit_hot_leaf(names, hash, length, leaf_weight)))
        return (struct frame){0};

    struct object **object = &names->objects[kind];
    if (!*object)
        *object = object_store_new_named(names->store, name_kinds[kind].kind,
                                         name_kinds[kind].object_name);
    if (!address) {
        address = (names->addresses.count + 1) * FUNCTION_SIZE;
        map_put(&names->addresses, hash, address);
        name[length - ending] = '\0';
        object_add_symbol(*object, address, FUNCTION_SIZE, name);
    }
    return (struct frame){*object, address};
}

void folded_names_resolve(struct folded_names *names, char **fields, struct batch_sample *sample,
                          struct batch *batch)
{
    bool is_whole = resolve_thread(names, sample, batch);
    names->total += sample->weight;
    sample->first_frame = (uint32_t)batch->frames.count;
    for (uint32_t done = 0; done < sample->depth; done++) {
        struct frame frame =
            frame_of(names, fields[sample->depth - 1 - done], done ? 0 : sample->weight);
        if (!frame.object) {
            sample->depth = done;
            sample->cut = CUT_EVICTED;
            is_whole = false;
            break;
        }
        vec_push(&batch->frames, frame);
    }
    batch_use_frames(batch, sample->first_frame);
    names->dropped += !is_whole;
}

uint64_t folded_names_dropped(const struct folded_names *names)
{
    return names->dropped;
}
