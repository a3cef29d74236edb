/* Every stack of the history, in a tree of shared callers. A stack is the id of its last node, and
 * a parent's id is below its children's. A location is an interned frame, or a mark. Each
 * holds a reference to its object, which keeps the name of its address.
 *
 * A node is indexed by the hash of its whole path, so a known stack takes one look-up however deep
 * it is, and a new one takes one for each node that it adds. */
#ifndef PROFILE_HISTORY_STACK_TRIE_H
#define PROFILE_HISTORY_STACK_TRIE_H

#include "id_index.h"

#include <symtop/batch.h>

/* These are the first locations, the first functions and, at the root, the first nodes. */
enum mark {
    MARK_ROOT,
    MARK_TRUNCATED,
    MARK_EVICTED,
    MARK_UNKNOWN,
    MARK_RUNNABLE,
    MARK_BLOCKED, /* plus an enum wait_reason, it is that reason's mark */
    MARK_COUNT = MARK_BLOCKED + WAIT_REASON_COUNT,
};

static inline bool mark_is_reason(uint32_t location)
{
    return location > MARK_BLOCKED && location < MARK_COUNT;
}

struct stack_node {
    uint32_t parent, location;
    uint32_t note; /* for whoever holds the profile's lock; stale values stay in it */
};

struct path_level {
    struct frame frame;
    uint64_t hash; /* of the path up to here */
    uint32_t node;
};

struct stack_trie {
    VEC(struct stack_node) nodes;
    VEC(struct frame) locations;
    struct id_index node_index, location_index;
    uint64_t numbering; /* differs wherever the same id may be another stack */
    bool has_scripts;   /* some location is a script frame */
    /* The stack added last, from its root mark. The next one mostly shares its callers. */
    VEC(struct path_level) last_path;
};

void stack_trie_init(struct stack_trie *trie);
void stack_trie_free(struct stack_trie *trie);

/* A waiting stack ends in the marks of its reason, if it has one, and its state. */
struct stack_marks {
    enum mark root;
    enum thread_state state;
    enum wait_reason reason;
};

/* The frames are leaf first. */
uint32_t stack_trie_add(struct stack_trie *trie, struct stack_marks marks,
                        const struct frame *frames, size_t depth);

/* The same, a frame at a time from the root. The prefetch returns the callee's hash. */
struct path_level stack_trie_root(void);
uint64_t stack_trie_prefetch(const struct stack_trie *trie, uint64_t parent_hash,
                             struct frame frame);
struct path_level stack_trie_add_callee(struct stack_trie *trie, struct path_level parent,
                                        struct frame frame);
uint32_t stack_trie_add_marks(struct stack_trie *trie, struct path_level end,
                              struct stack_marks marks);

/* The most that a node and a location cost here. */
#define STACK_NODE_BYTES (sizeof(struct stack_node) + ID_INDEX_BYTES)
#define LOCATION_BYTES (sizeof(struct frame) + ID_INDEX_BYTES)

/* A stack taken apart, as stack_trie_add() takes it. Zeroed, it is ready to be filled. */
struct stack_parts {
    struct stack_marks marks;
    VEC(struct frame) frames; /* leaf first */
    VEC(uint32_t) locations;  /* of the frames */
};

void stack_trie_get(const struct stack_trie *trie, uint32_t stack, struct stack_parts *parts);
void stack_parts_free(struct stack_parts *parts);

/* Sets the notes of the callers of all nodes whose note is set. */
void stack_trie_mark_callers(struct stack_trie *trie);
/* Keeps the nodes whose note is set, with their callers, and returns each old node's new id, to be
 * freed. Locations get new ids too. */
uint32_t *stack_trie_compact(struct stack_trie *trie);

#endif
