#include "stack_trie.h"

#include <stdatomic.h>

static uint64_t frame_bits(struct frame frame)
{
    return frame.address + (uintptr_t)frame.object * 0xd6e8feb86659fd93ULL;
}

static bool same_frame(struct frame a, struct frame b)
{
    return a.address == b.address && a.object == b.object;
}

static uint64_t root_hash(uint32_t mark)
{
    return hash_step(1, mark);
}

void stack_trie_init(struct stack_trie *trie)
{
    static _Atomic uint64_t last_numbering;
    *trie = (struct stack_trie){.numbering = ++last_numbering};
    for (uint32_t mark = 0; mark < MARK_COUNT; mark++) {
        vec_push(&trie->locations, (struct frame){NULL, mark});
        vec_push(&trie->nodes, (struct stack_node){.location = mark});
    }
}

void stack_trie_free(struct stack_trie *trie)
{
    vec_each (frame, &trie->locations)
        object_unref(frame->object);
    vec_free(&trie->nodes);
    vec_free(&trie->locations);
    vec_free(&trie->last_path);
    id_index_free(&trie->node_index);
    id_index_free(&trie->location_index);
}

static uint32_t intern_location(struct stack_trie *trie, struct frame frame)
{
    uint64_t hash = hash_step(0, frame_bits(frame));
    struct id_search search = id_search(hash);
    uint32_t id;
    while ((id = id_index_next(&trie->location_index, &search)))
        if (same_frame(trie->locations.items[id], frame))
            return id;
    id = (uint32_t)trie->locations.count;
    vec_push(&trie->locations, frame);
    id_index_add(&trie->location_index, hash, id);
    object_ref(frame.object);
    trie->has_scripts |= object_kind(frame.object) == OBJECT_SCRIPT;
    return id;
}

static uint32_t add_node(struct stack_trie *trie, uint64_t hash, uint32_t parent, uint32_t location)
{
    uint32_t id = (uint32_t)trie->nodes.count;
    vec_push(&trie->nodes, (struct stack_node){.parent = parent, .location = location});
    id_index_add(&trie->node_index, hash, id);
    return id;
}

/* Whether the node ends the path up to `level`, given that the levels up to `known` have their
 * nodes. Notes the nodes in between. */
static bool is_path(const struct stack_trie *trie, uint32_t id, size_t level, size_t known)
{
    struct path_level *path = trie->last_path.items;
    for (; level > known; level--) {
        struct stack_node node = trie->nodes.items[id];
        if (!same_frame(trie->locations.items[node.location], path[level].frame))
            return false;
        path[level].node = id;
        id = node.parent;
    }
    return id == path[known].node;
}

static bool find_path(const struct stack_trie *trie, size_t level, size_t known)
{
    struct id_search search = id_search(trie->last_path.items[level].hash);
    for (uint32_t id; (id = id_index_next(&trie->node_index, &search));)
        if (is_path(trie, id, level, known))
            return true;
    return false;
}

/* Makes the stack the last path, and returns the level up to which it was that already. */
static size_t set_last_path(struct stack_trie *trie, enum mark root, const struct frame *frames,
                            size_t depth)
{
    struct path_level *path = vec_reserve(&trie->last_path, depth + 1);
    size_t before = trie->last_path.count && path[0].node == root ? trie->last_path.count - 1 : 0;
    size_t shared = 0, most = MIN(before, depth);
    while (shared < most && same_frame(path[shared + 1].frame, frames[depth - shared - 1]))
        shared++;
    path[0] = (struct path_level){.hash = root_hash(root), .node = root};
    uint64_t hash = path[shared].hash;
    for (size_t level = shared + 1; level <= depth; level++) {
        path[level].frame = frames[depth - level];
        path[level].hash = hash = hash_step(hash, frame_bits(frames[depth - level]));
    }
    trie->last_path.count = depth + 1;
    return shared;
}

static struct path_level add_child(struct stack_trie *trie, struct path_level parent,
                                   uint32_t location)
{
    struct path_level level = {
        .hash = hash_step(parent.hash, frame_bits(trie->locations.items[location]))};
    struct id_search search = id_search(level.hash);
    while ((level.node = id_index_next(&trie->node_index, &search))) {
        struct stack_node node = trie->nodes.items[level.node];
        if (node.parent == parent.node && node.location == location)
            return level;
    }
    level.node = add_node(trie, level.hash, parent.node, location);
    return level;
}

struct path_level stack_trie_root(void)
{
    return (struct path_level){.hash = root_hash(MARK_ROOT), .node = MARK_ROOT};
}

uint64_t stack_trie_prefetch(const struct stack_trie *trie, uint64_t parent_hash,
                             struct frame frame)
{
    uint64_t hash = hash_step(parent_hash, frame_bits(frame));
    id_index_prefetch(&trie->node_index, hash);
    return hash;
}

struct path_level stack_trie_add_callee(struct stack_trie *trie, struct path_level parent,
                                        struct frame frame)
{
    size_t old_locations = trie->locations.count;
    uint32_t location = intern_location(trie, frame);
    if (location >= old_locations)
        object_keep_name(frame.object, frame.address);
    return add_child(trie, parent, location);
}

uint32_t stack_trie_add_marks(struct stack_trie *trie, struct path_level end,
                              struct stack_marks marks)
{
    if (marks.state == STATE_BLOCKED && marks.reason)
        end = add_child(trie, end, MARK_BLOCKED + marks.reason);
    if (marks.state != STATE_RUNNING)
        end = add_child(trie, end, marks.state == STATE_BLOCKED ? MARK_BLOCKED : MARK_RUNNABLE);
    return end.node;
}

uint32_t stack_trie_add(struct stack_trie *trie, struct stack_marks marks,
                        const struct frame *frames, size_t depth)
{
    size_t known = set_last_path(trie, marks.root, frames, depth), level = depth;
    struct path_level *path = trie->last_path.items;
    size_t old_locations = trie->locations.count;
    while (level > known && !find_path(trie, level, known))
        level--;
    for (; level < depth; level++)
        path[level + 1].node = add_node(trie, path[level + 1].hash, path[level].node,
                                        intern_location(trie, path[level + 1].frame));
    for (size_t id = old_locations; id < trie->locations.count; id++)
        object_keep_name(trie->locations.items[id].object, trie->locations.items[id].address);
    return stack_trie_add_marks(trie, path[depth], marks);
}

void stack_trie_get(const struct stack_trie *trie, uint32_t stack, struct stack_parts *parts)
{
    parts->marks = (struct stack_marks){MARK_ROOT, STATE_RUNNING, WAIT_UNSTATED};
    parts->frames.count = parts->locations.count = 0;
    for (; stack; stack = trie->nodes.items[stack].parent) {
        uint32_t location = trie->nodes.items[stack].location;
        if (location >= MARK_COUNT) {
            vec_push(&parts->frames, trie->locations.items[location]);
            vec_push(&parts->locations, location);
        } else if (location > MARK_BLOCKED) {
            parts->marks.reason = (enum wait_reason)(location - MARK_BLOCKED);
        } else if (location >= MARK_RUNNABLE) {
            parts->marks.state = location == MARK_BLOCKED ? STATE_BLOCKED : STATE_RUNNABLE;
        } else {
            parts->marks.root = (enum mark)location;
        }
    }
}

void stack_parts_free(struct stack_parts *parts)
{
    vec_free(&parts->frames);
    vec_free(&parts->locations);
}

void stack_trie_mark_callers(struct stack_trie *trie)
{
    for (size_t id = trie->nodes.count; id-- > MARK_COUNT;)
        if (trie->nodes.items[id].note)
            trie->nodes.items[trie->nodes.items[id].parent].note = 1;
}

uint32_t *stack_trie_compact(struct stack_trie *trie)
{
    id_index_free(&trie->node_index);
    id_index_free(&trie->location_index);
    stack_trie_mark_callers(trie);
    struct stack_trie old = *trie;
    size_t kept = MARK_COUNT;
    for (size_t id = MARK_COUNT; id < old.nodes.count; id++)
        kept += old.nodes.items[id].note != 0;

    stack_trie_init(trie);
    vec_reserve(&trie->nodes, kept);
    id_index_reserve(&trie->node_index, kept);
    uint32_t *new_ids = mem_zalloc(old.nodes.count, sizeof *new_ids);
    uint64_t *hashes = mem_zalloc(kept, sizeof *hashes);
    for (uint32_t mark = 0; mark < MARK_COUNT; mark++) {
        new_ids[mark] = mark;
        hashes[mark] = root_hash(mark);
    }
    for (size_t id = MARK_COUNT; id < old.nodes.count; id++) {
        struct stack_node node = old.nodes.items[id];
        if (!node.note)
            continue;
        struct frame frame = old.locations.items[node.location];
        uint32_t parent = new_ids[node.parent];
        uint32_t location = frame.object ? intern_location(trie, frame) : node.location;
        uint64_t hash = hash_step(hashes[parent], frame_bits(frame));
        new_ids[id] = add_node(trie, hash, parent, location);
        hashes[new_ids[id]] = hash;
    }
    free(hashes);
    stack_trie_free(&old);
    return new_ids;
}
