#include "side_band.h"

#include <symtop/text.h>

#include <stdio.h>
#include <sys/mman.h>

/* Past this many, all are forgotten and told again, so that churn costs no memory. */
#define MAX_TOLD_THREADS 65536
#define MAX_TOLD_MAPPINGS 65536
#define FIRST_EVENT_ID 1

void put_stamp(byte_buffer *out, const struct record_stamp *stamp)
{
    struct {
        int32_t pid, tid;
        uint64_t time;
        uint32_t cpu, reserved;
    } fields = {stamp->pid, stamp->tid, stamp->time, stamp->cpu, 0};
    put_bytes(out, &fields, sizeof fields);
}

static void finish_stamped(byte_buffer *out, size_t start, const struct record_stamp *stamp)
{
    record_align(out, start);
    put_stamp(out, stamp);
    put_u64(out, FIRST_EVENT_ID);
    record_finish(out, start);
}

static size_t start_task_record(byte_buffer *out, uint32_t type, uint16_t misc,
                                const struct record_stamp *stamp)
{
    size_t start = record_start(out, type, misc);
    put_u32(out, (uint32_t)stamp->pid);
    put_u32(out, (uint32_t)stamp->tid);
    return start;
}

/* Makes perf drop whatever it knew under this tid. A process inherits no mappings. */
static void write_fork(const struct record_stamp *stamp, byte_buffer *out)
{
    uint32_t parent = stamp->pid == stamp->tid ? 0 : (uint32_t)stamp->pid;
    uint32_t ids[] = {(uint32_t)stamp->pid, parent, (uint32_t)stamp->tid, parent};
    size_t start = record_start(out, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC);
    put_bytes(out, ids, sizeof ids);
    put_u64(out, stamp->time);
    finish_stamped(out, start, stamp);
}

/* The index of the thread's entry, which is new unless it has this pid and this leader. */
static uint32_t tell_task(struct side_band *side_band, const struct record_stamp *stamp,
                          const uint32_t *leader, byte_buffer *out)
{
    uint32_t known = (uint32_t)map_get(&side_band->by_tid, (uint32_t)stamp->tid);
    const struct told_thread *thread = known ? &side_band->threads.items[known - 1] : NULL;
    if (thread && thread->pid == stamp->pid && (!leader || thread->leader == *leader))
        return known - 1;
    uint32_t index = (uint32_t)side_band->threads.count;
    /* No name starts with a terminator and goes on, so the first is always told. */
    struct told_thread told = {stamp->pid, leader ? *leader : index, "\0?"};
    vec_push(&side_band->threads, told);
    map_put(&side_band->by_tid, (uint32_t)stamp->tid, index + 1);
    if (stamp->tid > 0)
        write_fork(stamp, out);
    return index;
}

uint32_t side_band_tell_thread(struct side_band *side_band, const struct record_stamp *stamp,
                               const char *name, byte_buffer *out)
{
    if (side_band->threads.count >= MAX_TOLD_THREADS ||
        side_band->mappings.count >= MAX_TOLD_MAPPINGS) {
        side_band->threads.count = 0;
        map_clear(&side_band->by_tid);
        map_clear(&side_band->mappings);
    }
    struct record_stamp of_leader = *stamp;
    of_leader.tid = stamp->pid;
    uint32_t leader = tell_task(side_band, &of_leader, NULL, out);
    uint32_t index = stamp->tid == stamp->pid ? leader : tell_task(side_band, stamp, &leader, out);

    char padded[THREAD_NAME_SIZE] = "";
    text_copy(padded, sizeof padded, name);
    char *told = side_band->threads.items[index].name;
    if (memcmp(told, padded, sizeof padded) != 0) {
        memcpy(told, padded, sizeof padded);
        size_t start = start_task_record(out, PERF_RECORD_COMM, 0, stamp);
        put_text(out, padded);
        finish_stamped(out, start, stamp);
    }
    return leader;
}

static void write_mapping(const struct record_stamp *stamp, uint16_t mode,
                          const struct object_source *file, byte_buffer *out)
{
    uint16_t misc = mode | (file->build_id_size ? MISC_HAS_BUILD_ID : 0);
    size_t start = start_task_record(out, PERF_RECORD_MMAP2, misc, stamp);
    put_u64(out, file->start);
    put_u64(out, file->end - file->start);
    put_u64(out, file->file_offset);
    if (file->build_id_size) {
        put_build_id(out, file->build_id, file->build_id_size, true);
    } else {
        put_u32(out, file->major);
        put_u32(out, file->minor);
        put_u64(out, file->inode);
        put_u64(out, file->inode_generation);
    }
    put_u32(out, PROT_READ | PROT_EXEC);
    put_u32(out, MAP_PRIVATE);
    put_text(out, file->path);
    finish_stamped(out, start, stamp);
}

void side_band_tell_region(struct side_band *side_band, const struct record_stamp *stamp,
                           uint32_t process, const struct regions *regions,
                           const struct region *region, byte_buffer *out)
{
    bool is_kernel = region->source == REGION_KERNEL;
    /* A runtime's functions share one mapping. No region has so high a number. */
    struct script_function function;
    bool is_script =
        region->source == REGION_SCRIPT && object_script_function(region->object, &function);
    uint64_t key =
        (uint64_t)process << 32 | (is_script ? UINT32_MAX - function.runtime : region->number);
    if (is_kernel ? side_band->told_kernel : map_get(&side_band->mappings, key) != 0)
        return;
    side_band->told_kernel |= is_kernel;
    map_put(&side_band->mappings, key, 1);
    if (region->source == REGION_UNKNOWN || (region->in_kernel && !is_kernel))
        return;
    struct object_source file = region_identity(regions, region);
    if (!is_kernel) {
        write_mapping(stamp, PERF_RECORD_MISC_USER, &file, out);
    } else if (file.start) {
        char path[sizeof KERNEL_PATH + sizeof regions->kernel.symbol];
        snprintf(path, sizeof path, KERNEL_PATH "%s", regions->kernel.symbol);
        file.path = path;
        write_mapping(&(struct record_stamp){.pid = -1, .time = stamp->time},
                      PERF_RECORD_MISC_KERNEL, &file, out);
    }
}

void side_band_tell_loss(const struct record_stamp *stamp, uint64_t count, byte_buffer *out)
{
    size_t start = record_start(out, PERF_RECORD_LOST, 0);
    put_u64(out, FIRST_EVENT_ID);
    put_u64(out, count);
    finish_stamped(out, start, stamp);
}

void side_band_free(struct side_band *side_band)
{
    vec_free(&side_band->threads);
    map_free(&side_band->by_tid);
    map_free(&side_band->mappings);
}
