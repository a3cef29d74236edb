#include "bystander_filter.h"

#include "filter_protocol.h"

#include <symtop/bpf_loader.h>
#include <symtop/small_file.h>

#include <unistd.h>

/* More than a target starts in the tenth of a second that symtop takes to learn of one. */
#define MAX_NEW_TASKS 8192

enum filter_map {
    MAP_TARGET_PIDS,
    MAP_NEW_TASKS,
    MAP_AFTER_FILTER,
    FILTER_MAP_COUNT,
};

struct bystander_filter {
    struct plan *plan;
    struct capture *capture;
    struct bpf_loader *loader;
    int maps[FILTER_MAP_COUNT];
    int forks_fd;
    uint64_t *target_pids; /* the map's own memory */
    uint32_t word_count;
    bool is_attached[MAX_RING_SETS];
};

static int load_program(struct bystander_filter *filter, const char *name, size_t ring_set)
{
    const struct stat *namespace = &filter->plan->pid_namespace;
    struct filter_settings settings = {namespace->st_dev, namespace->st_ino, ring_set};
    struct error ignored;
    return bpf_loader_load(filter->loader, name, &settings, sizeof settings, &ignored);
}

static bool watch_forks(struct bystander_filter *filter)
{
    uint32_t words = (uint32_t)small_file_number("/proc/sys/kernel/pid_max", 0) / PIDS_PER_WORD + 1;
    const struct bpf_map_shape shapes[] = {
        {"target_pids", BPF_MAP_TYPE_ARRAY, 4, 8, words, BPF_F_MMAPABLE},
        {"new_tasks", BPF_MAP_TYPE_LRU_HASH, 8, 4, MAX_NEW_TASKS, 0},
        {"next_programs", BPF_MAP_TYPE_PROG_ARRAY, 4, 4, MAX_RING_SETS, 0},
    };
    struct error ignored;
    if (bpf_loader_new(&filter->loader, &ignored) < 0 ||
        bpf_loader_add_maps(filter->loader, shapes, FILTER_MAP_COUNT, filter->maps, &ignored) < 0)
        return false;
    filter->target_pids = bpf_loader_share(filter->loader, filter->maps[MAP_TARGET_PIDS],
                                           words * sizeof *filter->target_pids);
    int fd = filter->target_pids ? load_program(filter, "forks", 0) : -1;
    if (fd < 0 ||
        (filter->forks_fd = bpf_loader_trace(filter->loader, fd, "task_newtask", &ignored)) < 0)
        return false;
    filter->word_count = words;
    return true;
}

struct bystander_filter *bystander_filter_new(struct plan *plan, struct capture *capture,
                                              bool is_wanted)
{
    struct bystander_filter *filter = mem_zalloc(1, sizeof *filter);
    *filter = (struct bystander_filter){.plan = plan, .capture = capture, .forks_fd = -1};
    if (!is_wanted || !watch_forks(filter))
        return filter;
    bool filters_all = true;
    for (size_t i = 0; i < plan->event_count; i++) {
        int fd = load_program(filter, "filter", i);
        filter->is_attached[i] = fd >= 0 && capture_set_program(capture, &plan->sets[i], fd) == 0;
        filters_all &= filter->is_attached[i];
    }
    plan->filters_bystanders = filters_all;
    return filter;
}

void bystander_filter_free(struct bystander_filter *filter)
{
    if (filter->forks_fd >= 0)
        close(filter->forks_fd);
    bpf_loader_free(filter->loader);
    free(filter);
}

void bystander_filter_set_target(struct bystander_filter *filter, int32_t pid, bool is_target)
{
    uint32_t index = (uint32_t)pid / PIDS_PER_WORD;
    uint64_t bit = UINT64_C(1) << (uint32_t)pid % PIDS_PER_WORD;
    if (index < filter->word_count)
        filter->target_pids[index] = (filter->target_pids[index] & ~bit) | (is_target ? bit : 0);
}

int bystander_filter_chain(struct bystander_filter *filter, size_t ring_set, int program_fd)
{
    if (!filter->is_attached[ring_set])
        return capture_set_program(filter->capture, &filter->plan->sets[ring_set], program_fd);
    return bpf_loader_put(filter->loader, filter->maps[MAP_AFTER_FILTER],
                          &(uint32_t){(uint32_t)ring_set}, &program_fd);
}
