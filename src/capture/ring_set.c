#include <symtop/ring_set.h>
#include <symtop/small_file.h>

#include <errno.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

/* Holds a few mappings with long paths, or a few samples with the smallest useful stack copy. */
#define LEAST_RING_BYTES 16384

void ring_sets_close(struct ring_set *sets, size_t count)
{
    for (struct ring_set *set = sets; set < sets + count; set++) {
        vec_each (ring, &set->rings)
            ring_close(ring);
        vec_free(&set->rings);
    }
}

static int open_rings(struct ring_set *sets, size_t count)
{
    for (struct ring_set *set = sets; set < sets + count; set++) {
        cpus_each (cpu, &set->cpus) {
            struct ring ring;
            int result = ring_open(&ring, cpu, &set->ring);
            if (result < 0) {
                ring_sets_close(sets, count);
                return result;
            }
            vec_push(&set->rings, ring);
        }
    }
    return 0;
}

static void halve(struct ring_set *set)
{
    set->ring.size /= 2;
    set->ring.watermark = MAX(set->ring.watermark / 2, 1);
}

/* Halves the largest of the rings that are above their smallest size. */
static bool shrink_largest(struct ring_set *sets, size_t count)
{
    size_t largest = 0;
    for (struct ring_set *set = sets; set < sets + count; set++)
        if (set->ring.size > set->smallest_ring)
            largest = MAX(largest, set->ring.size);
    for (struct ring_set *set = sets; set < sets + count; set++)
        if (set->ring.size == largest && largest > set->smallest_ring)
            halve(set);
    return largest != 0;
}

/* The last resort: halves every ring, and any stack copy of which it would no longer hold two. */
static bool shrink_all(struct ring_set *sets, size_t count)
{
    bool has_shrunk = false;
    for (struct ring_set *set = sets; set < sets + count; set++) {
        if (set->ring.size <= MAX(LEAST_RING_BYTES, (size_t)getpagesize()))
            continue;
        halve(set);
        while (2 * (size_t)set->attr.sample_stack_user >= set->ring.size)
            set->attr.sample_stack_user = set->attr.sample_stack_user / 16 * 8;
        has_shrunk = true;
    }
    return has_shrunk;
}

static uint64_t locked_bytes(const struct ring_set *sets, size_t count)
{
    uint64_t bytes = 0;
    for (const struct ring_set *set = sets; set < sets + count; set++)
        bytes += cpus_count(&set->cpus) * (set->ring.size + (size_t)getpagesize());
    return bytes;
}

static long allowance_kb(void)
{
    return small_file_number("/proc/sys/kernel/perf_event_mlock_kb", 0);
}

/* All of a user's profilers share an allowance, and each has its own ulimit -l beyond it. Where
 * that is too small to run on, the first profiler must not take the whole allowance. */
static void leave_room(struct ring_set *sets, size_t count, uint64_t own_limit)
{
    uint64_t shared = (uint64_t)allowance_kb() * 1024 * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    if (geteuid() == 0 || own_limit >= shared / 2)
        return;
    while (locked_bytes(sets, count) > shared * 5 / 8 && shrink_largest(sets, count))
        continue;
}

int ring_sets_open(struct ring_set *sets, size_t count, bool leaves_room, struct error *error)
{
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    if (leaves_room)
        leave_room(sets, count, limit.rlim_cur);
    int result;
    do
        result = open_rings(sets, count);
    while ((result == -EPERM || result == -ENOMEM) &&
           (shrink_largest(sets, count) || shrink_all(sets, count)));
    if (result == 0)
        return 0;
    if (result != -EPERM)
        return error_set(
            error, -result, "cannot set up the kernel's sample buffers: %s%s", strerror(-result),
            result == -EMFILE ? "; raise the limit (ulimit -Hn)" : "; try a smaller -m");
    return error_set(error, EPERM,
                     "the sample buffers do not fit the limit on locked memory (ulimit -l is %llu "
                     "KiB, kernel.perf_event_mlock_kb is %ld); raise either, or end your other "
                     "profilers",
                     (unsigned long long)limit.rlim_cur / 1024, allowance_kb());
}
