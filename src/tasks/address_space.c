#include <symtop/address_space.h>
#include <symtop/clock.h>
#include <symtop/procfs.h>
#include <symtop/search.h>
#include <symtop/vec.h>

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

/* Segments that are aligned for huge pages leave holes of up to this size between them. */
#define MAX_SEGMENT_GAP (UINT64_C(4) << 20)
/* No record tells of munmap(), so procfs is asked whenever this many mappings have doubled. */
#define MANY_MAPPINGS 1024

/* The mappings that hold now, sorted and disjoint. A forked child shares its parent's until either
 * changes them, which most children never do before they exec or exit. */
struct mapping_list {
    size_t users;
    VEC(struct mapping) mappings;
};

struct address_space {
    struct object_store *store;
    int32_t pid;
    int32_t anonymous_code_pid;  /* the process, this or an ancestor, that last mapped any */
    struct mapping_list *layout; /* may be NULL */
    VEC(struct mapping) ended;
    size_t checked_count; /* of mappings, after procfs was last asked which are left */
    bool procfs_timed_out;
    struct object *_Atomic jit;
    struct object_source *jitdump;  /* or NULL */
    struct address_space *snapshot; /* or NULL */
    atomic_size_t other_owners;     /* of a snapshot */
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
    if (parent->jitdump)
        space->jitdump = object_source_copy(parent->jitdump);
    space->layout = parent->layout;
    if (space->layout)
        space->layout->users++;
    return space;
}

static void drop_mappings(struct address_space *space)
{
    if (space->layout && --space->layout->users == 0) {
        vec_each (mapping, &space->layout->mappings)
            object_unuse(mapping->object);
        vec_free(&space->layout->mappings);
        free(space->layout);
    }
    space->layout = NULL;
    vec_each (mapping, &space->ended)
        object_unuse(mapping->object);
    vec_free(&space->ended);
    object_unuse(atomic_exchange(&space->jit, NULL));
}

void address_space_free(struct address_space *space)
{
    while (space && !space->other_owners--) {
        struct address_space *snapshot = space->snapshot;
        drop_mappings(space);
        free(space->jitdump);
        free(space);
        space = snapshot;
    }
}

static void drop_snapshot(struct address_space *space)
{
    address_space_free(space->snapshot);
    space->snapshot = NULL;
}

void address_space_clear(struct address_space *space)
{
    drop_snapshot(space);
    drop_mappings(space);
}

/* Each stored mapping has a use of its object. */
static struct mapping used(struct mapping mapping)
{
    object_use(mapping.object);
    return mapping;
}

static struct mapping_list *own_layout(struct address_space *space)
{
    struct mapping_list *shared = space->layout;
    drop_snapshot(space);
    if (shared && shared->users == 1)
        return shared;
    space->layout = mem_zalloc(1, sizeof *space->layout);
    space->layout->users = 1;
    if (shared) {
        shared->users--;
        vec_reserve(&space->layout->mappings, shared->mappings.count + 1);
        vec_each (mapping, &shared->mappings)
            vec_push(&space->layout->mappings, used(*mapping));
    }
    return space->layout;
}

static uint64_t end_at(const void *mappings, size_t index)
{
    return ((const struct mapping *)mappings)[index].end;
}

/* The index of the first mapping that ends after the address. */
static size_t first_after(const struct mapping_list *layout, uint64_t address)
{
    return search_up_to(address, layout->mappings.items, layout->mappings.count, end_at);
}

/* The first mapping that holds now and overlaps the range. */
static const struct mapping *find_overlap(const struct mapping_list *layout, uint64_t start,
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
    struct mapping_list *layout = own_layout(space);
    size_t first = first_after(layout, added.start), after = first, count = 0;
    for (; after < layout->mappings.count && layout->mappings.items[after].start < added.end;
         after++) {
        struct mapping covered = clipped(layout->mappings.items[after], added.start, added.end);
        covered.until = added.since;
        if (covered.since < covered.until)
            vec_push(&space->ended, used(covered));
    }
    vec_reserve(&layout->mappings, layout->mappings.count + 2);
    struct mapping pieces[3], *items = layout->mappings.items;
    if (first < after && items[first].start < added.start)
        pieces[count++] = used(clipped(items[first], 0, added.start));
    pieces[count++] = used(added);
    if (first < after && items[after - 1].end > added.end)
        pieces[count++] = used(clipped(items[after - 1], added.end, UINT64_MAX));
    for (size_t i = first; i < after; i++)
        object_unuse(items[i].object);
    memmove(items + first + count, items + after, (layout->mappings.count - after) * sizeof *items);
    memcpy(items + first, pieces, count * sizeof *items);
    layout->mappings.count += count - (after - first);
}

/* A mapping that `is_found`, not seen being made, has always been there unless it replaces one. */
static void insert(struct address_space *space, struct mapping mapping, bool is_found)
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

/* The file is opened now, since it may be gone by the time that code is seen to run. */
static void note_jitdump(struct address_space *space, const struct object_source *source)
{
    if (space->jitdump && space->jitdump->inode == source->inode)
        return;
    free(space->jitdump);
    space->jitdump = object_source_copy(source);
    if (space->jit)
        object_add_jitdump(space->jit, source);
    else
        address_space_jit(space);
}

/* The caller gets a use of the mapping's object. */
static struct mapping open_mapping(struct address_space *space, struct object_source *source,
                                   uint64_t time)
{
    struct mapping mapping = {.start = source->start, .end = source->end, .since = time};
    source->pid = space->pid;
    if (object_source_is_jitdump(source))
        note_jitdump(space, source);
    else
        mapping.object = object_store_open_file(space->store, source, &mapping.bias);
    return mapping;
}

/* Gives anonymous code to its neighbour's object if it is that object's text on huge pages. */
static bool adopt_text(struct mapping *anonymous, const struct object_source *source,
                       const struct mapping *neighbour)
{
    if (!neighbour->object || !object_is_remapped_at(neighbour->object, neighbour->bias, source))
        return false;
    anonymous->object = used(*neighbour).object;
    anonymous->bias = neighbour->bias;
    return true;
}

static uint64_t listed_end_at(const void *mappings, size_t index)
{
    return ((const struct procfs_mapping *)mappings)[index].end;
}

static bool is_listed(const struct procfs_maps *maps, const struct mapping *mapping)
{
    size_t index =
        search_up_to(mapping->start, maps->mappings.items, maps->mappings.count, listed_end_at);
    return index < maps->mappings.count && maps->mappings.items[index].start < mapping->end;
}

static void end_unmapped(struct address_space *space)
{
    struct mapping_list *layout = own_layout(space);
    struct procfs_maps maps;
    if (procfs_maps_read(space->pid, &maps) == 0) {
        size_t kept = 0;
        uint64_t now = clock_now();
        vec_each (mapping, &layout->mappings) {
            if (is_listed(&maps, mapping)) {
                layout->mappings.items[kept++] = *mapping;
            } else {
                mapping->until = now;
                vec_push(&space->ended, *mapping);
            }
        }
        layout->mappings.count = kept;
    }
    procfs_maps_free(&maps);
    space->checked_count = layout->mappings.count;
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
    struct mapping mapping = open_mapping(space, &source, time);
    const struct mapping *old = find_overlap(space->layout, source.start, source.end - 1);
    if (!mapping.object && old)
        adopt_text(&mapping, &source, old);
    insert(space, mapping, false);
    object_unuse(mapping.object);
    if (space->layout->mappings.count > 2 * MAX(space->checked_count, MANY_MAPPINGS) &&
        !object_store_is_recorded(space->store))
        end_unmapped(space);
}

static struct object_source source_of(const struct procfs_mapping *listed)
{
    return (struct object_source){.start = listed->start,
                                  .end = listed->end,
                                  .file_offset = listed->file_offset,
                                  .path = listed->path,
                                  .major = listed->major,
                                  .minor = listed->minor,
                                  .inode = listed->inode,
                                  .is_data = !listed->executable};
}

static bool adopt_from(struct address_space *space, struct mapping *anonymous,
                       const struct object_source *source, const struct procfs_mapping *neighbour)
{
    if (!neighbour->inode || neighbour->end + MAX_SEGMENT_GAP < source->start ||
        neighbour->start > source->end + MAX_SEGMENT_GAP)
        return false;
    struct object_source other = source_of(neighbour);
    struct mapping beside = open_mapping(space, &other, 0);
    bool is_adopted = adopt_text(anonymous, source, &beside);
    object_unuse(beside.object);
    return is_adopted;
}

static void add_listed(struct address_space *space, const struct procfs_maps *maps, size_t index,
                       uint64_t time)
{
    const struct procfs_mapping *listed = &maps->mappings.items[index];
    if (!listed->executable || strcmp(listed->path, "[vsyscall]") == 0)
        return;
    struct object_source source = source_of(listed);
    struct mapping mapping = open_mapping(space, &source, time);
    if (!mapping.object && index > 0)
        adopt_from(space, &mapping, &source, listed - 1);
    if (!mapping.object && index + 1 < maps->mappings.count)
        adopt_from(space, &mapping, &source, listed + 1);
    insert(space, mapping, true);
    object_unuse(mapping.object);
}

int address_space_read_procfs(struct address_space *space, uint64_t time)
{
    struct procfs_maps maps;
    int result = procfs_maps_read(space->pid, &maps);
    for (size_t i = 0; i < maps.mappings.count; i++)
        add_listed(space, &maps, i, time);
    procfs_maps_free(&maps);
    space->procfs_timed_out = result == -ETIMEDOUT;
    if (!space->procfs_timed_out)
        return result;
    object_store_raise(space->store, notice_make(NOTICE_MAPS_NOT_ANSWERING, space->pid));
    return 0;
}

void address_space_retry(struct address_space *space)
{
    if (space->procfs_timed_out)
        address_space_read_procfs(space, clock_now());
    if (!space->layout)
        return;
    /* The code is the same as before, so the change holds for all times and all who share it. */
    vec_each (mapping, &space->layout->mappings) {
        struct object *found = object_reopen(mapping->object, space->pid, mapping->start,
                                             mapping->end, &mapping->bias);
        if (found) {
            object_unuse(mapping->object);
            mapping->object = found;
            drop_snapshot(space);
        }
    }
}

bool address_space_prune(struct address_space *space, uint64_t time)
{
    size_t kept = 0;
    vec_each (mapping, &space->ended) {
        if (mapping->until >= time)
            space->ended.items[kept++] = *mapping;
        else
            object_unuse(mapping->object);
    }
    if (kept < space->ended.count)
        drop_snapshot(space);
    space->ended.count = kept;
    return kept;
}

const struct mapping *address_space_mappings(const struct address_space *space, size_t *count)
{
    *count = space->layout ? space->layout->mappings.count : 0;
    return space->layout ? space->layout->mappings.items : NULL;
}

bool address_space_is_empty(const struct address_space *space)
{
    return !space->layout;
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address,
                                         uint64_t time)
{
    const struct mapping *mapping = find_overlap(space->layout, address, address);
    if (mapping && mapping->since <= time)
        return mapping;
    for (size_t i = space->ended.count; i--;) {
        mapping = &space->ended.items[i];
        if (mapping->start <= address && address < mapping->end && mapping->since <= time &&
            time < mapping->until)
            return mapping;
    }
    return NULL;
}

static struct object *new_jit(const struct address_space *space)
{
    struct object *jit = object_store_jit(space->store, space->pid, space->anonymous_code_pid);
    if (space->jitdump) {
        struct object_source inherited = *space->jitdump;
        inherited.pid = space->pid;
        object_add_jitdump(jit, &inherited);
    }
    return jit;
}

struct object *address_space_jit(const struct address_space *space)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    if (!space->jit) {
        pthread_mutex_lock(&lock);
        if (!space->jit)
            ((struct address_space *)space)->jit = new_jit(space);
        pthread_mutex_unlock(&lock);
    }
    return space->jit;
}

static struct address_space *new_snapshot(const struct address_space *space)
{
    struct address_space *copy = address_space_new(space->store, space->pid);
    struct mapping_list *layout = own_layout(copy);
    size_t count;
    const struct mapping *mappings = address_space_mappings(space, &count);
    for (size_t i = 0; i < count; i++)
        vec_push(&layout->mappings, used(mappings[i]));
    vec_each (mapping, &space->ended)
        vec_push(&copy->ended, used(*mapping));
    copy->jit = address_space_jit(space);
    object_use(copy->jit);
    return copy;
}

struct address_space *address_space_snapshot(const struct address_space *space)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    if (!space->snapshot)
        ((struct address_space *)space)->snapshot = new_snapshot(space);
    space->snapshot->other_owners++;
    pthread_mutex_unlock(&lock);
    return space->snapshot;
}

struct frame address_space_frame(const struct address_space *space, uint64_t address, uint64_t time)
{
    const struct mapping *mapping = address_space_find(space, address, time);
    if (!mapping)
        return (struct frame){object_store_unknown(space->store), address};
    return (struct frame){mapping->object ? mapping->object : address_space_jit(space),
                          address - mapping->bias};
}
