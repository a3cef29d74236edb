#include "regions.h"

#include <stdio.h>

/* Above where JIT code lies, and below the kernel. */
#define FIRST_MADE_UP_BASE (UINT64_C(1) << 48)
#define BASE_ALIGNMENT (UINT64_C(1) << 24)
#define WINDOW_BITS 32

static const enum region_source window_sources[] = {
    [OBJECT_ELF] = REGION_NAMED,
    [OBJECT_KERNEL] = REGION_KERNEL,
    [OBJECT_JIT] = REGION_JIT,
    [OBJECT_UNKNOWN] = REGION_UNKNOWN,
};

struct object_source region_identity(const struct regions *regions, const struct region *region)
{
    struct object_source identity = {.path = object_name(region->object)};
    if (region->source == REGION_FILE)
        object_identity(region->object, &identity);
    identity.start = region->address + region->bias;
    identity.end = identity.start + region->size;
    identity.file_offset = region->file_offset;
    if (region->source == REGION_JIT) {
        identity.path = "//anon";
    } else if (region->source == REGION_KERNEL) {
        /* perf tells how far the kernel has moved by one symbol's address, given as the offset. */
        identity.start = identity.file_offset = regions->kernel.address;
        identity.end = UINT64_MAX;
        identity.path = KERNEL_PATH;
        identity.build_id = regions->kernel.build_id;
        identity.build_id_size = regions->kernel.build_id_size;
    }
    return identity;
}

static void write_region(const struct regions *regions, const struct region *region,
                         byte_buffer *out)
{
    struct object_source identity = region_identity(regions, region);
    char hex[2 * BUILD_ID_MAX + 1] = "";
    for (size_t i = 0; i < MIN(identity.build_id_size, BUILD_ID_MAX); i++)
        snprintf(hex + 2 * i, 3, "%02x", identity.build_id[i]);
    bool is_kernel = region->source == REGION_KERNEL;
    struct region_note note = {
        .source = region->source,
        .object = object_id(region->object),
        .start = identity.start,
        .size = identity.end - identity.start,
        .bias = region->bias,
        .file_offset = identity.file_offset,
        .major = identity.major,
        .minor = identity.minor,
        .inode = identity.inode,
        .inode_generation = identity.inode_generation,
        .build_id = hex,
        .path = identity.path,
        .name = is_kernel ? regions->kernel.symbol : object_name(region->object),
    };
    note_write(out, NOTE_REGION, &note);
}

static struct region *add_region(struct regions *regions, const struct region *model,
                                 byte_buffer *out)
{
    struct region *region = mem_zalloc(1, sizeof *region);
    *region = *model;
    region->number = (uint32_t)regions->all.count;
    if (object_kind(region->object) == OBJECT_ELF) {
        uint64_t base = FIRST_MADE_UP_BASE + regions->made_up_size;
        region->bias = base + region->file_offset % BASE_ALIGNMENT - region->address;
        regions->made_up_size += (region->size / BASE_ALIGNMENT + 2) * BASE_ALIGNMENT;
    }
    if (region->source == REGION_KERNEL)
        object_store_get_kernel(regions->store, &regions->kernel);
    vec_push(&regions->all, region);
    write_region(regions, region, out);
    return region;
}

static struct region *find_segment(struct regions *regions, const struct frame *frame,
                                   byte_buffer *out)
{
    uint32_t id = object_id(frame->object);
    struct region *first = map_get_pointer(&regions->segments, id);
    for (struct region *region = first; region; region = region->next_segment)
        if (region_holds(region, frame))
            return region;

    struct object_segment segment;
    if (!object_segment_at(frame->object, frame->address, &segment))
        return NULL;
    struct region model = {.source = REGION_FILE,
                           .object = frame->object,
                           .address = segment.address,
                           .size = segment.size,
                           .file_offset = segment.file_offset,
                           .next_segment = first};
    struct region *region = add_region(regions, &model, out);
    map_put_pointer(&regions->segments, id, region);
    return region;
}

static struct region *find_window(struct regions *regions, const struct frame *frame,
                                  byte_buffer *out)
{
    /* Addresses in no mapping are arbitrary, and must not cost a region each. */
    enum object_kind kind = object_kind(frame->object);
    bool whole = kind == OBJECT_KERNEL || kind == OBJECT_UNKNOWN;
    uint64_t window = whole ? 0 : frame->address >> WINDOW_BITS;
    uint64_t key = (uint64_t)object_id(frame->object) << WINDOW_BITS | window;
    struct region *region = map_get_pointer(&regions->windows, key);
    if (region)
        return region;
    struct region model = {.source = window_sources[kind],
                           .object = frame->object,
                           .address = window << WINDOW_BITS,
                           .size = whole ? UINT64_MAX : UINT64_C(1) << WINDOW_BITS,
                           .file_offset = window << WINDOW_BITS};
    region = add_region(regions, &model, out);
    map_put_pointer(&regions->windows, key, region);
    return region;
}

struct region *regions_find(struct regions *regions, const struct frame *frame, byte_buffer *out)
{
    struct region *segment =
        object_kind(frame->object) == OBJECT_ELF ? find_segment(regions, frame, out) : NULL;
    return segment ? segment : find_window(regions, frame, out);
}

void region_want_name(struct region *region, uint64_t address)
{
    if (map_get(&region->sampled, address))
        return;
    map_put(&region->sampled, address, 1);
    vec_push(&region->unnamed, address);
}

/* Returns whether the address has a name. */
static bool write_name(struct regions *regions, const struct region *region, uint64_t address,
                       byte_buffer *out)
{
    struct symbol symbol;
    object_symbol(region->object, address, &symbol);
    if (!symbol.name)
        return false;
    uint64_t size = MAX(symbol.size, address - symbol.start + 1);
    uint64_t identity[] = {object_id(region->object), symbol.start, size,
                           hash_bytes(symbol.name, strlen(symbol.name))};
    uint64_t key = hash_bytes(identity, sizeof identity);
    if (!map_get(&regions->written_names, key)) {
        map_put(&regions->written_names, key, 1);
        struct name_note note = {region->number, symbol.start, size, symbol.name, symbol.module};
        note_write(out, NOTE_NAME, &note);
    }
    return true;
}

void regions_write_names(struct regions *regions, byte_buffer *out)
{
    bool awaits_jit = false;
    vec_each (item, &regions->all) {
        struct region *region = *item;
        if (!region->unnamed.count)
            continue;
        uint64_t generation = object_generation(region->object);
        size_t kept = generation == region->generation ? region->asked : 0;
        for (size_t i = kept; i < region->unnamed.count; i++)
            if (!write_name(regions, region, region->unnamed.items[i], out))
                region->unnamed.items[kept++] = region->unnamed.items[i];
        region->asked = region->unnamed.count = kept;
        region->generation = generation;
        awaits_jit |= kept && region->source == REGION_JIT;
    }
    if (awaits_jit)
        object_store_poll(regions->store);
}

void regions_settle_names(struct regions *regions, byte_buffer *out)
{
    regions_write_names(regions, out);
    object_store_settle(regions->store);
    vec_each (region, &regions->all)
        map_each (slot, &(*region)->sampled)
            write_name(regions, *region, slot->key, out);
}

void regions_free(struct regions *regions)
{
    vec_each (region, &regions->all) {
        map_free(&(*region)->sampled);
        vec_free(&(*region)->unnamed);
        free(*region);
    }
    vec_free(&regions->all);
    map_free(&regions->segments);
    map_free(&regions->windows);
    map_free(&regions->written_names);
}
