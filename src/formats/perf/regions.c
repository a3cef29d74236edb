#include "regions.h"

#include <stdio.h>

/* Above where JIT code lies, and below the kernel. */
#define FIRST_MADE_UP_BASE (UINT64_C(1) << 48)
#define BASE_ALIGNMENT (UINT64_C(1) << 24)
#define WINDOW_BITS 32
#define SEGMENTS_WINDOW UINT32_MAX
/* Each runtime has a range above the made-up bases, and each of its functions a part of it. */
#define RUNTIME_BITS 56
#define LINE_BITS 24

/* Between two searches for hot addresses. */
#define FEW_SAMPLES 200
#define MANY_SAMPLES 20000

#define MAX_REGIONS 8192
#define MAX_SAMPLED_ADDRESSES 131072
#define MAX_BUILD_IDS_SIZE ((size_t)1 << 20)

static const enum region_source window_sources[] = {
    [OBJECT_ELF] = REGION_NAMED,       [OBJECT_KERNEL] = REGION_KERNEL, [OBJECT_JIT] = REGION_JIT,
    [OBJECT_UNKNOWN] = REGION_UNKNOWN, [OBJECT_SCRIPT] = REGION_SCRIPT,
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
    } else if (region->source == REGION_SCRIPT) {
        identity.start = region->bias >> RUNTIME_BITS << RUNTIME_BITS;
        identity.end = identity.start + (UINT64_C(1) << RUNTIME_BITS);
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

static void list_build_id(struct regions *regions, const struct object_source *file, bool is_kernel)
{
    byte_buffer *out = &regions->build_ids;
    /* Each mapping has its file's build id too, so perf does without those past the limit. */
    if (!file->build_id_size || out->count > MAX_BUILD_IDS_SIZE)
        return;
    uint16_t mode = is_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER;
    size_t start = record_start(out, TOOL_BUILD_ID, mode | MISC_HAS_BUILD_ID_SIZE);
    put_u32(out, UINT32_MAX); /* the host, not a guest */
    put_build_id(out, file->build_id, file->build_id_size, false);
    put_text(out, file->path);
    record_finish(out, start);
    uint64_t hash = hash_bytes(out->items + start, out->count - start);
    if (map_get(&regions->listed_build_ids, hash))
        out->count = start;
    map_put(&regions->listed_build_ids, hash, 1);
}

static void write_region(struct regions *regions, const struct region *region, byte_buffer *out)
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
        .is_module = region->in_kernel && !is_kernel,
        .file = "",
        .has_names = region->source == REGION_FILE && region->stores_names,
    };
    struct script_function function;
    if (object_script_function(region->object, &function)) {
        note.runtime = function.runtime;
        note.name = function.name;
        note.file = function.file;
        note.path = function.path;
    }
    note_write(out, NOTE_REGION, &note);
    list_build_id(regions, &identity, is_kernel);
}

static struct region *add_region(struct regions *regions, const struct region *model,
                                 byte_buffer *out)
{
    struct region *region = mem_zalloc(1, sizeof *region);
    *region = *model;
    region->number = regions->next_number++;
    struct script_function function;
    if (object_kind(region->object) == OBJECT_ELF) {
        uint64_t base = FIRST_MADE_UP_BASE + regions->made_up_size;
        region->bias = base + region->file_offset % BASE_ALIGNMENT - region->address;
        regions->made_up_size += (region->size / BASE_ALIGNMENT + 2) * BASE_ALIGNMENT;
    } else if (object_script_function(region->object, &function)) {
        region->bias = (function.runtime + UINT64_C(1)) << RUNTIME_BITS | (uint64_t)region->number
                                                                              << LINE_BITS;
    }
    region->stores_names = region->source == REGION_FILE ? object_has_elf_addresses(region->object)
                                                         : region->source != REGION_SCRIPT &&
                                                               region->source != REGION_UNKNOWN;
    if (region->stores_names)
        object_ref(region->object);
    if (region->source == REGION_KERNEL)
        object_store_get_kernel(regions->store, &regions->kernel);
    vec_push(&regions->all, region);
    region->next = map_get_pointer(&regions->index, region->key);
    map_put_pointer(&regions->index, region->key, region);
    write_region(regions, region, out);
    return region;
}

static uint64_t key_of(const struct frame *frame, uint64_t window)
{
    return (uint64_t)object_id(frame->object) << WINDOW_BITS | window;
}

static struct region *look_up(const struct regions *regions, uint64_t key,
                              const struct frame *frame)
{
    struct region *region = map_get_pointer(&regions->index, key);
    while (region && !region_holds(region, frame))
        region = region->next;
    return region;
}

static struct region *find_segment(struct regions *regions, const struct frame *frame,
                                   byte_buffer *out)
{
    uint64_t key = key_of(frame, SEGMENTS_WINDOW);
    struct region *region = look_up(regions, key, frame);
    struct object_segment segment;
    if (region || !object_segment_at(frame->object, frame->address, &segment))
        return region;
    struct region model = {.source = REGION_FILE,
                           .object = frame->object,
                           .key = key,
                           .address = segment.address,
                           .size = segment.size,
                           .file_offset = segment.file_offset};
    return add_region(regions, &model, out);
}

static struct region *find_window(struct regions *regions, const struct frame *frame,
                                  byte_buffer *out)
{
    /* Addresses in no mapping are arbitrary, and must not cost a region each. */
    enum object_kind kind = object_kind(frame->object);
    bool whole = kind != OBJECT_ELF && kind != OBJECT_JIT;
    uint64_t window = whole ? 0 : frame->address >> WINDOW_BITS, key = key_of(frame, window);
    struct region *region =
        whole ? map_get_pointer(&regions->index, key) : look_up(regions, key, frame);
    if (region)
        return region;
    struct region model = {.source = window_sources[kind],
                           .in_kernel = kind == OBJECT_KERNEL,
                           .object = frame->object,
                           .key = key,
                           .address = window << WINDOW_BITS,
                           .size = whole ? UINT64_MAX : UINT64_C(1) << WINDOW_BITS,
                           .file_offset = window << WINDOW_BITS};
    if (model.in_kernel && frame->object != object_store_kernel(regions->store))
        model.source = REGION_NAMED;
    return add_region(regions, &model, out);
}

struct region *regions_find(struct regions *regions, const struct frame *frame, byte_buffer *out)
{
    struct region *region =
        object_kind(frame->object) == OBJECT_ELF ? find_segment(regions, frame, out) : NULL;
    if (!region)
        region = find_window(regions, frame, out);
    region->last_round = regions->round;
    return region;
}

static void find_hot_addresses(struct regions *regions)
{
    regions->samples_at_last_search = regions->samples;
    vec_each (region, &regions->all)
        region_find_hot_addresses(*region, regions->samples);
}

void regions_write_names(struct regions *regions, byte_buffer *out)
{
    uint64_t searched = regions->samples_at_last_search;
    if (regions->samples - searched >= MIN(FEW_SAMPLES + searched / 4, MANY_SAMPLES))
        find_hot_addresses(regions);
    bool awaits_jit = false;
    vec_each (item, &regions->all) {
        struct region *region = *item;
        region_write_new_names(region, out);
        region_write_lines(region, out);
        awaits_jit |= region->unnamed.count && region->source == REGION_JIT;
    }
    if (awaits_jit)
        object_store_poll(regions->store);
}

void regions_settle_names(struct regions *regions, byte_buffer *out)
{
    find_hot_addresses(regions);
    regions_write_names(regions, out);
    object_store_settle(regions->store);
    vec_each (region, &regions->all) {
        region_write_all_names(*region, out);
        region_write_lines(*region, out);
    }
}

static int compare_newest_first(const void *left, const void *right)
{
    const struct region *a = *(struct region *const *)left, *b = *(struct region *const *)right;
    return a->last_round != b->last_round ? ORDER(b->last_round, a->last_round)
                                          : ORDER(b->number, a->number);
}

void regions_prune(struct regions *regions, byte_buffer *out)
{
    regions->round++;
    size_t addresses = 0, kept = 0;
    vec_each (region, &regions->all)
        addresses += (*region)->sampled.count;
    if (regions->all.count <= MAX_REGIONS && addresses <= MAX_SAMPLED_ADDRESSES)
        return;
    vec_sort(&regions->all, compare_newest_first);
    map_clear(&regions->index);
    addresses = 0;
    vec_each (item, &regions->all) {
        struct region *region = *item;
        if (region->sampled.count > MAX_SAMPLED_ADDRESSES / 4)
            region_forget_named_addresses(region, MAX_SAMPLED_ADDRESSES / 4, out);
        if (kept < MAX_REGIONS / 2 &&
            addresses + region->sampled.count <= MAX_SAMPLED_ADDRESSES / 2) {
            addresses += region->sampled.count;
            regions->all.items[kept++] = region;
            region->next = map_get_pointer(&regions->index, region->key);
            map_put_pointer(&regions->index, region->key, region);
        } else {
            region_write_all_names(region, out);
            note_write(out, NOTE_REGION_END, &(uint64_t){region->number});
            region_free(region);
        }
    }
    regions->all.count = kept;
}

void regions_free(struct regions *regions)
{
    vec_each (region, &regions->all)
        region_free(*region);
    vec_free(&regions->all);
    map_free(&regions->index);
    vec_free(&regions->build_ids);
    map_free(&regions->listed_build_ids);
}
