#include "address_space_internal.h"

#include <symtop/clock.h>
#include <symtop/search.h>
#include <symtop/vec.h>

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* The mappings that hold now, sorted and disjoint. A forked child shares its parent's until either
 * changes them, which most children never do before they exec or exit. */
struct layout {
    size_t users;
    VEC(struct mapping) mappings;
};

struct address_space {
    struct object_store *store;
    int32_t pid;
    int32_t anonymous_code_pid; /* the process, this or an ancestor, that last mapped any */
    struct layout *layout;      /* may be NULL */
    VEC(struct mapping) ended;
    struct object *_Atomic jit;
};

struct address_space *address_space_new(struct object_store *store, int32_t pid)
{
    struct address_space *space = mem_zalloc(1, sizeof *space);
    space->store = store;
    space->pid = space->anonymous_code_pid = pid;
    return space;
}

struct address_space *address_space_fork(const struct address_space *parent, int32_t pid)
{
    struct address_space *space = address_space_new(parent->store, pid);
    space->anonymous_code_pid = parent->anonymous_code_pid;
    space->layout = parent->layout;
    if (space->layout)
        space->layout->users++;
    return space;
}

void address_space_free(struct address_space *space)
{
    if (!space)
        return;
    if (space->layout && --space->layout->users == 0) {
        vec_free(&space->layout->mappings);
        free(space->layout);
    }
    vec_free(&space->ended);
    free(space);
}

static struct layout *own_layout(struct address_space *space)
{
    struct layout *shared = space->layout;
    if (shared && shared->users == 1)
        return shared;
    space->layout = mem_zalloc(1, sizeof *space->layout);
    space->layout->users = 1;
    if (shared) {
        shared->users--;
        vec_reserve(&space->layout->mappings, shared->mappings.count + 1);
        vec_each (mapping, &shared->mappings)
            vec_push(&space->layout->mappings, *mapping);
    }
    return space->layout;
}

static uint64_t end_at(const void *mappings, size_t index)
{
    return ((const struct mapping *)mappings)[index].end;
}

/* The index of the first mapping that ends after the address. */
static size_t first_after(const struct layout *layout, uint64_t address)
{
    return search_up_to(address, layout->mappings.items, layout->mappings.count, end_at);
}

/* The first mapping that holds now and overlaps the range. */
static const struct mapping *find_overlap(const struct layout *layout, uint64_t start,
                                          uint64_t last)
{
    size_t index = layout ? first_after(layout, start) : 0;
    if (!layout || index == layout->mappings.count || layout->mappings.items[index].start > last)
        return NULL;
    return &layout->mappings.items[index];
}

static struct mapping clipped(struct mapping mapping, uint64_t start, uint64_t end)
{
    mapping.start = MAX(mapping.start, start);
    mapping.end = MIN(mapping.end, end);
    return mapping;
}

static void replace_range(struct address_space *space, struct mapping added)
{
    struct layout *layout = own_layout(space);
    size_t first = first_after(layout, added.start), after = first, count = 0;
    for (; after < layout->mappings.count && layout->mappings.items[after].start < added.end;
         after++) {
        struct mapping covered = clipped(layout->mappings.items[after], added.start, added.end);
        covered.until = added.since;
        if (covered.since < covered.until)
            vec_push(&space->ended, covered);
    }
    vec_reserve(&layout->mappings, layout->mappings.count + 2);
    struct mapping pieces[3], *items = layout->mappings.items;
    if (first < after && items[first].start < added.start)
        pieces[count++] = clipped(items[first], 0, added.start);
    pieces[count++] = added;
    if (first < after && items[after - 1].end > added.end)
        pieces[count++] = clipped(items[after - 1], added.end, UINT64_MAX);
    memmove(items + first + count, items + after, (layout->mappings.count - after) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    layout->mappings.count += count - (after - first);
}

void address_space_insert(struct address_space *space, struct mapping mapping, bool is_found)
{
    const struct mapping *old = find_overlap(space->layout, mapping.start, mapping.end - 1);
    if (old && old->start <= mapping.start && old->end >= mapping.end &&
        old->object == mapping.object && old->bias == mapping.bias)
        return;
    if (is_found && !old)
        mapping.since = 0;
    if (!mapping.object)
        space->anonymous_code_pid = space->pid;
    mapping.until = TIME_NEVER;
    replace_range(space, mapping);
}

struct mapping address_space_open(struct address_space *space, struct object_source *source,
                                  uint64_t time)
{
    struct mapping mapping = {.start = source->start, .end = source->end, .since = time};
    source->pid = space->pid;
    mapping.object = object_store_open_file(space->store, source, &mapping.bias);
    return mapping;
}

bool mapping_adopt_text(struct mapping *anonymous, const struct object_source *source,
                        const struct mapping *neighbour)
{
    if (!neighbour->object || !object_is_remapped_at(neighbour->object, neighbour->bias, source))
        return false;
    anonymous->object = neighbour->object;
    anonymous->bias = neighbour->bias;
    return true;
}

void address_space_add(struct address_space *space, const struct mmap_record *mmap, uint64_t time)
{
    struct object_source source = {
        .start = mmap->start,
        .end = mmap->start + mmap->size,
        .file_offset = mmap->file_offset,
        .path = mmap->path,
        .major = mmap->major,
        .minor = mmap->minor,
        .inode = mmap->inode,
        .inode_generation = mmap->inode_generation,
        .build_id = mmap->build_id,
        .build_id_size = MIN(mmap->build_id_size, sizeof mmap->build_id),
    };
    if (!mmap->executable || source.end <= source.start)
        return;
    struct mapping mapping = address_space_open(space, &source, time);
    const struct mapping *old = find_overlap(space->layout, source.start, source.end - 1);
    if (!mapping.object && old)
        mapping_adopt_text(&mapping, &source, old);
    address_space_insert(space, mapping, false);
}

void address_space_prune(struct address_space *space, uint64_t time)
{
    size_t kept = 0;
    vec_each (mapping, &space->ended)
        if (mapping->until >= time)
            space->ended.items[kept++] = *mapping;
    space->ended.count = kept;
}

bool address_space_is_empty(const struct address_space *space)
{
    return !space->layout;
}

int32_t address_space_pid(const struct address_space *space)
{
    return space->pid;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address,
                                         uint64_t time)
{
    const struct mapping *mapping = find_overlap(space->layout, address, address);
    /* A mapping ends only by being replaced, so where none is now, none ever was. */
    if (!mapping || mapping->since <= time)
        return mapping;
    for (size_t i = space->ended.count; i--;) {
        mapping = &space->ended.items[i];
        if (mapping->start <= address && address < mapping->end && mapping->since <= time &&
            time < mapping->until)
            return mapping;
    }
    return NULL;
}

struct object *address_space_jit(const struct address_space *space)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!space->jit) {
        pthread_mutex_lock(&lock);
        if (!space->jit)
            ((struct address_space *)space)->jit =
                object_store_jit(space->store, space->pid, space->anonymous_code_pid);
        pthread_mutex_unlock(&lock);
    }
    return space->jit;
}

struct frame address_space_frame(const struct address_space *space, uint64_t address, uint64_t time)
{
    const struct mapping *mapping = address_space_find(space, address, time);
    if (!mapping)
        return (struct frame){object_store_unknown(space->store), address};
    return (struct frame){mapping->object ? mapping->object : address_space_jit(space),
                          address - mapping->bias};
}
