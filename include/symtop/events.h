/* Events by the names that perf gives them, and what this kernel lets this user do with them. */
#ifndef SYMTOP_EVENTS_H
#define SYMTOP_EVENTS_H

#include <symtop/error.h>

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct event {
    char name[64]; /* with its modifiers */
    uint32_t type;
    uint64_t config;
    bool user_only, kernel_only;
    bool host_only; /* set by event_probe() where the processor can tell guests apart */
    unsigned precision;
};

/* Fails with -EINVAL for a name that means nothing, and otherwise for a tracepoint out of reach. */
int event_parse(const char *text, struct event *event, struct error *error);

/* Calls `visit` with each name that event_parse() knows, tracepoints last. Returns 0, or why
 * tracepoints cannot be listed. */
int events_each(void (*visit)(void *context, const char *name, const char *alias, uint32_t type),
                void *context, struct error *error);

/* Returns false, and leaves the name alone, for an event that is no generic one. */
bool event_name_of(uint32_t type, uint64_t config, char name[32]);

bool event_is_clock(const struct event *event);
bool event_type_is_hardware(uint32_t type);
/* On a hybrid processor, each kind of core has a PMU of its own, whose type a raw event needs. */
uint32_t event_raw_type_on(int cpu);

/* The attributes that say what to count, and none that say how. */
struct perf_event_attr event_attr(const struct event *event);

/* An event that counts nothing, on the clock that all rings must share. */
struct perf_event_attr event_dummy_attr(void);
/* Asks for build ids in MMAP2 records, which kernels before 5.12 refuse. */
void event_ask_build_ids(struct perf_event_attr *attr);

struct permissions {
    bool kernel;                 /* may sample kernel code */
    bool machine;                /* may open counters on whole CPUs */
    bool bpf;                    /* may make BPF maps, and sample kernel code */
    bool build_ids, lost_counts; /* features of newer kernels */
};

/* Fails where this user can sample nothing at all. */
int permissions_probe(struct permissions *permissions, struct error *error);
int permissions_paranoia(void);
/* What to do about a process that this user may not inspect. */
const char *permissions_remedy(void);

/* Checks that the event can be sampled and can fire. Where the kernel is off limits, it becomes
 * user_only. Fails with -ENOENT where the machine lacks it. */
int event_probe(struct event *event, const struct permissions *permissions, struct error *error);

#endif
