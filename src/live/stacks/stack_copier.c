#include "stack_copier.h"

#include <symtop/bpf_loader.h>
#include <symtop/map.h>

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

/* The outermost frame needs few bytes above its stack pointer. */
#define ROOT_FRAME_BYTES 256
/* In the list of threads, as 0 stands for no entry. */
#define TOP_UNKNOWN 1

#ifdef __aarch64__
#define STACK_POINTER_OFFSET (31 * 8)
#else
#define STACK_POINTER_OFFSET (19 * 8)
#endif

enum copier_state {
    COPIER_IDLE,
    COPIER_WANTED,
    COPIER_RUNNING,
    COPIER_UNAVAILABLE,
};

enum copier_map {
    MAP_DEEP_THREADS,
    MAP_CHUNKS,
    MAP_BUDGETS,
    MAP_COPIER_OUTPUTS,
    MAP_NEXT_PROGRAMS,
    COPIER_MAP_COUNT,
};

struct stack_copier {
    struct stack_copier_setup run;
    _Atomic enum copier_state state;
    uint32_t cpu_limit, kernel_copy;

    pthread_mutex_t load_lock; /* guards these until the state is COPIER_RUNNING */
    struct bpf_loader *loader;
    int maps[COPIER_MAP_COUNT];
    bool is_attached[MAX_RING_SETS];
    struct copy_budget *budgets; /* the map's own memory */

    pthread_mutex_t lock; /* guards the list, and changes of state */
    struct map tops;      /* tid -> the top of its stack */
};

struct stack_copier *stack_copier_new(const struct stack_copier_setup *setup)
{
    const struct plan *plan = setup->plan;
    bool can_run = setup->may_use_bpf && plan->may_copy_more && plan->permissions.kernel;
    struct stack_copier *copier = mem_zalloc(1, sizeof *copier);
    *copier = (struct stack_copier){.run = *setup,
                                    .state = can_run ? COPIER_IDLE : COPIER_UNAVAILABLE,
                                    .kernel_copy = plan_stack_bytes(plan),
                                    .load_lock = PTHREAD_MUTEX_INITIALIZER,
                                    .lock = PTHREAD_MUTEX_INITIALIZER};
    cpus_each (cpu, &plan->online)
        copier->cpu_limit = (uint32_t)cpu + 1;
    return copier;
}

static uint32_t ring_count(const struct stack_copier *copier)
{
    return (uint32_t)copier->run.plan->event_count * copier->cpu_limit;
}

void stack_copier_free(struct stack_copier *copier)
{
    bpf_loader_free(copier->loader);
    map_free(&copier->tops);
    free(copier);
}

static int make_maps(struct stack_copier *copier, struct error *error)
{
    uint32_t rings = ring_count(copier);
    const struct bpf_map_shape shapes[] = {
        {"deep_threads", BPF_MAP_TYPE_HASH, 4, 8, MAX_DEEP_THREADS, BPF_F_NO_PREALLOC},
        {"chunks", BPF_MAP_TYPE_ARRAY, 4, sizeof(struct stack_chunk), copier->cpu_limit, 0},
        {"budgets", BPF_MAP_TYPE_ARRAY, 4, sizeof(struct copy_budget), rings, BPF_F_MMAPABLE},
        {"outputs", BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, rings, 0},
        {"next_programs", BPF_MAP_TYPE_PROG_ARRAY, 4, 4, MAX_RING_SETS, 0},
    };
    int result = bpf_loader_add_maps(copier->loader, shapes, COPIER_MAP_COUNT, copier->maps, error);
    if (result < 0)
        return result;
    copier->budgets = bpf_loader_share(copier->loader, copier->maps[MAP_BUDGETS],
                                       rings * sizeof *copier->budgets);
    return copier->budgets ? 0 : -errno;
}

static int attach_to(struct stack_copier *copier, size_t event, struct error *error)
{
    const struct plan *plan = copier->run.plan;
    const struct ring_set *set = &plan->sets[event];
    struct copier_settings settings = {.pid_namespace_device = plan->pid_namespace.st_dev,
                                       .pid_namespace_inode = plan->pid_namespace.st_ino,
                                       /* The samples themselves need the other half. */
                                       .most_unread = set->ring.size / 2,
                                       .ring_set = (uint32_t)event,
                                       .first_output = (uint32_t)event * copier->cpu_limit,
                                       .kernel_copy = copier->kernel_copy,
                                       .stack_pointer_offset = STACK_POINTER_OFFSET};
    int fd = bpf_loader_load(copier->loader, "copier", &settings, sizeof settings, error);
    if (fd < 0)
        return fd;
    int result = bpf_loader_add_outputs(copier->loader, copier->maps[MAP_COPIER_OUTPUTS],
                                        settings.first_output, &set->attr, set->rings.items,
                                        set->rings.count, error);
    return result < 0 ? result : copier->run.attach(copier->run.context, event, fd);
}

static void put_thread(struct stack_copier *copier, uint32_t tid, uint64_t top)
{
    bpf_loader_put(copier->loader, copier->maps[MAP_DEEP_THREADS], &tid, &top);
}

/* A failure needs no notice: the kernel's copy grows instead, and what is still cut is marked. */
static void load(struct stack_copier *copier)
{
    pthread_mutex_lock(&copier->load_lock);
    if (copier->state == COPIER_IDLE || copier->state == COPIER_WANTED) {
        struct error ignored;
        bool has_maps =
            bpf_loader_new(&copier->loader, &ignored) == 0 && make_maps(copier, &ignored) == 0;
        bool runs = false;
        for (size_t i = 0; has_maps && i < copier->run.plan->event_count; i++)
            runs |= copier->is_attached[i] = attach_to(copier, i, &ignored) == 0;
        pthread_mutex_lock(&copier->lock);
        copier->state = runs ? COPIER_RUNNING : COPIER_UNAVAILABLE;
        map_each (slot, &copier->tops)
            if (runs)
                put_thread(copier, (uint32_t)slot->key, slot->value);
        pthread_mutex_unlock(&copier->lock);
    }
    pthread_mutex_unlock(&copier->load_lock);
}

bool stack_copier_start(struct stack_copier *copier)
{
    if (copier->state == COPIER_WANTED)
        load(copier);
    return copier->state != COPIER_UNAVAILABLE;
}

int stack_copier_chain(struct stack_copier *copier, size_t ring_set, int program_fd)
{
    load(copier);
    if (!copier->is_attached[ring_set])
        return copier->run.attach(copier->run.context, ring_set, program_fd);
    return bpf_loader_put(copier->loader, copier->maps[MAP_NEXT_PROGRAMS],
                          &(uint32_t){(uint32_t)ring_set}, &program_fd);
}

/* Returns whether the thread is on the list. */
static bool list_thread(struct stack_copier *copier, int32_t tid, uint64_t top)
{
    pthread_mutex_lock(&copier->lock);
    uint64_t known = map_get(&copier->tops, (uint32_t)tid);
    bool fits = known || copier->tops.count < MAX_DEEP_THREADS;
    if (fits && known != top) {
        map_put(&copier->tops, (uint32_t)tid, top);
        if (copier->state == COPIER_RUNNING)
            put_thread(copier, (uint32_t)tid, top);
    }
    if (copier->state == COPIER_IDLE) {
        copier->state = COPIER_WANTED;
        eventfd_write(copier->run.wake_fd, 1);
    }
    pthread_mutex_unlock(&copier->lock);
    return fits;
}

enum stack_cut stack_copier_observe(struct stack_copier *copier, int32_t tid, uint32_t copy_end,
                                    uint64_t root, enum stack_cut cut)
{
    /* What lies above the root is never needed, and is often readable. */
    if (copy_end != COPY_NOT_EXTENDED && cut == STACK_WHOLE && root)
        list_thread(copier, tid, root + ROOT_FRAME_BYTES);
    if (cut != CUT_COPY_FULL || copier->state == COPIER_UNAVAILABLE || tid <= 0)
        return cut;
    if (copy_end == CHUNK_AT_LIMIT)
        return CUT_COPY_LIMIT;
    if (copy_end != COPY_NOT_EXTENDED && copy_end != CHUNK_AT_TOP)
        return CUT_COPY_BUDGET;
    return list_thread(copier, tid, TOP_UNKNOWN) ? CUT_COPY_LATE : cut;
}

void stack_copier_note_drained(struct stack_copier *copier, size_t ring_set, int cpu)
{
    if (copier->state == COPIER_RUNNING)
        __atomic_store_n(&copier->budgets[ring_set * copier->cpu_limit + (size_t)cpu].unread, 0,
                         __ATOMIC_RELAXED);
}

void stack_copier_forget(struct stack_copier *copier, int32_t tid)
{
    pthread_mutex_lock(&copier->lock);
    if (map_get(&copier->tops, (uint32_t)tid) && copier->state == COPIER_RUNNING)
        bpf_loader_remove(copier->loader, copier->maps[MAP_DEEP_THREADS], &tid);
    map_remove(&copier->tops, (uint32_t)tid);
    pthread_mutex_unlock(&copier->lock);
}
