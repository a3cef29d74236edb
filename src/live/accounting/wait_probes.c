#include "wait_probes.h"

#include <symtop/bpf_loader.h>
#include <symtop/memory.h>

#include <unistd.h>

#ifdef __aarch64__
#define FRAME_POINTER_OFFSET (29 * 8)
#define CALL_NUMBER_OFFSET (35 * 8)
#else
#define FRAME_POINTER_OFFSET (4 * 8)
#define CALL_NUMBER_OFFSET (15 * 8)
#endif

enum wait_map {
    MAP_TRACED_THREADS,
    MAP_WAKEUP_NOTES,
    MAP_WAKER_STACKS,
    WAIT_MAP_COUNT,
};

struct wait_probes {
    struct bpf_loader *loader;
    int maps[WAIT_MAP_COUNT];
    int wakeups, sleeper, link; /* descriptors; the last two may be negative */
};

bool wakeup_decode(const struct record_layout *layout, const struct perf_event_header *record,
                   struct wakeup_note *note)
{
    int32_t tid;
    struct cursor data;
    if (!bpf_output_decode(layout, record, WAKEUP_MAGIC, &tid, &data))
        return false;
    cursor_copy(&data, note, sizeof *note);
    note->name[sizeof note->name - 1] = '\0';
    return !data.overrun;
}

static int load(struct wait_probes *probes, const struct plan *plan, struct error *error)
{
    uint32_t cpu_limit = 0;
    cpus_each (cpu, &plan->online)
        cpu_limit = (uint32_t)cpu + 1;
    const struct bpf_map_shape shapes[] = {
        {"traced_threads", BPF_MAP_TYPE_HASH, 4, sizeof(struct traced_thread), MAX_TRACED_THREADS,
         BPF_F_NO_PREALLOC},
        {"notes", BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, cpu_limit, 0},
        {"stacks", BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, cpu_limit, 0},
    };
    struct wait_settings settings = {plan->pid_namespace.st_ino, FRAME_POINTER_OFFSET,
                                     CALL_NUMBER_OFFSET};
    const struct ring_set *notes = plan->switches, *stacks = plan->wait_stacks;
    int result = bpf_loader_new(&probes->loader, error);
    if (result == 0)
        result = bpf_loader_add_maps(probes->loader, shapes, WAIT_MAP_COUNT, probes->maps, error);
    if (result == 0)
        result =
            bpf_loader_add_outputs(probes->loader, probes->maps[MAP_WAKEUP_NOTES], 0, &notes->attr,
                                   notes->rings.items, notes->rings.count, error);
    if (result == 0)
        result =
            bpf_loader_add_samplers(probes->loader, probes->maps[MAP_WAKER_STACKS], &stacks->attr,
                                    stacks->rings.items, stacks->rings.count, error);
    if (result == 0)
        result = probes->wakeups =
            bpf_loader_load(probes->loader, "wakeups", &settings, sizeof settings, error);
    if (result >= 0)
        result = probes->link = bpf_loader_trace(probes->loader, probes->wakeups, NULL, error);
    /* Snapshots do without it. */
    if (result >= 0)
        probes->sleeper =
            bpf_loader_load(probes->loader, "sleeper", &settings, sizeof settings, error);
    return result;
}

struct wait_probes *wait_probes_new(const struct plan *plan, struct error *error)
{
    struct wait_probes *probes = mem_zalloc(1, sizeof *probes);
    probes->link = -1;
    if (load(probes, plan, error) >= 0)
        return probes;
    wait_probes_free(probes);
    return NULL;
}

void wait_probes_free(struct wait_probes *probes)
{
    if (!probes)
        return;
    wait_probes_set_tracing(probes, false);
    bpf_loader_free(probes->loader);
    free(probes);
}

void wait_probes_set_tracing(struct wait_probes *probes, bool is_on)
{
    if (!probes || is_on == (probes->link >= 0))
        return;
    if (!is_on)
        close(probes->link);
    struct error ignored; /* the same call has worked before */
    probes->link = is_on ? bpf_loader_trace(probes->loader, probes->wakeups, NULL, &ignored) : -1;
}

void wait_probes_add_thread(struct wait_probes *probes, int32_t tid)
{
    if (probes && tid > 0)
        bpf_loader_put(probes->loader, probes->maps[MAP_TRACED_THREADS], &tid,
                       &(struct traced_thread){0});
}

void wait_probes_remove_thread(struct wait_probes *probes, int32_t tid)
{
    if (probes)
        bpf_loader_remove(probes->loader, probes->maps[MAP_TRACED_THREADS], &tid);
}

void wait_probes_read_sleeper(struct wait_probes *probes, int32_t tid, struct sleeper_note *note)
{
    struct sleeper_note notes[2];
    ssize_t size =
        probes && probes->sleeper >= 0
            ? bpf_loader_iterate(probes->loader, probes->sleeper, tid, notes, sizeof notes)
            : 0;
    if (size == sizeof notes) /* this kernel cannot pick one thread */
        probes->sleeper = -1;
    *note = size == sizeof *note ? notes[0] : (struct sleeper_note){0};
}
