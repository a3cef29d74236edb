#include "stack_trie.h"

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
    *trie = (struct stack_trie){0};
    for (uint32_t mark = 0; mark < MARK_COUNT; mark++) {
        vec_push(&trie->locations, (struct frame){NULL, mark});
        vec_push(&trie->nodes, (struct stack_node){.location = mark});
    }
}

void stack_trie_free(struct stack_trie *trie)
{
    vec_free(&trie->nodes);
    vec_free(&trie->locations);
    vec_free(&trie->path_hashes);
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
    return id;
}

static uint32_t add_node(struct stack_trie *trie, uint64_t hash, uint32_t parent, uint32_t location)
{
    uint32_t id = (uint32_t)trie->nodes.count;
    vec_push(&trie->nodes, (struct stack_node){.parent = parent, .location = location});
    id_index_add(&trie->node_index, hash, id);
    return id;
}

static bool is_path(const struct stack_trie *trie, uint32_t id, enum mark root,
                    const struct frame *frames, size_t depth)
{
    for (size_t i = 0; i < depth; i++) {
        struct stack_node node = trie->nodes.items[id];
        if (!same_frame(trie->locations.items[node.location], frames[i]))
            return false;
        id = node.parent;
    }
    return id == root;
}

static uint32_t find_path(const struct stack_trie *trie, uint64_t hash, enum mark root,
                          const struct frame *frames, size_t depth)
{
    struct id_search search = id_search(hash);
    uint32_t id;
    while ((id = id_index_next(&trie->node_index, &search)))
        if (is_path(trie, id, root, frames, depth))
            break;
    return id;
}

static uint32_t add_mark(struct stack_trie *trie, uint64_t parent_hash, uint32_t parent,
                         enum mark mark)
{
    uint64_t hash = hash_step(parent_hash, frame_bits(trie->locations.items[mark]));
    struct id_search search = id_search(hash);
    for (uint32_t id; (id = id_index_next(&trie->node_index, &search));)
        if (trie->nodes.items[id].parent == parent && trie->nodes.items[id].location == mark)
            return id;
    return add_node(trie, hash, parent, mark);
}

uint32_t stack_trie_add(struct stack_trie *trie, enum mark root, const struct frame *frames,
                        size_t depth, enum thread_state state)
{
    uint64_t *hashes = vec_reserve(&trie->path_hashes, depth + 1), hash = root_hash(root);
    for (size_t i = depth; i--;)
        hashes[i] = hash = hash_step(hash, frame_bits(frames[i]));

    size_t missing = 0;
    uint32_t id = 0;
    while (missing < depth &&
           !(id = find_path(trie, hashes[missing], root, frames + missing, depth - missing)))
        missing++;
    if (!id)
        id = root;
    while (missing--)
        id = add_node(trie, hashes[missing], id, intern_location(trie, frames[missing]));
    if (state == STATE_RUNNING)
        return id;
    return add_mark(trie, hash, id, state == STATE_BLOCKED ? MARK_BLOCKED : MARK_RUNNABLE);
}

uint32_t *stack_trie_compact(struct stack_trie *trie)
{
    id_index_free(&trie->node_index);
    id_index_free(&trie->location_index);
    struct stack_trie old = *trie;
    size_t kept = MARK_COUNT;
    for (size_t id = old.nodes.count; id-- > MARK_COUNT;) {
        if (old.nodes.items[id].note) {
            old.nodes.items[old.nodes.items[id].parent].note = 1;
            kept++;
        }
    }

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
