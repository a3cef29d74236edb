#include "syscall.h"

#include <symtop/cpus.h>
#include <symtop/events.h>
#include <symtop/memory.h>
#include <symtop/small_file.h>
#include <symtop/text.h>

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <unistd.h>

static const struct named_event {
    const char *name, *alias;
    uint32_t type;
    uint64_t config;
} named_events[] = {
    {"cycles", "cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},
    {"instructions", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS},
    {"cache-references", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES},
    {"cache-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES},
    {"branches", "branch-instructions", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS},
    {"branch-misses", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES},
    {"bus-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BUS_CYCLES},
    {"stalled-cycles-frontend", "idle-cycles-frontend", PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_FRONTEND},
    {"stalled-cycles-backend", "idle-cycles-backend", PERF_TYPE_HARDWARE,
     PERF_COUNT_HW_STALLED_CYCLES_BACKEND},
    {"ref-cycles", NULL, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES},
    {"cpu-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK},
    {"task-clock", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK},
    {"page-faults", "faults", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS},
    {"minor-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MIN},
    {"major-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS_MAJ},
    {"context-switches", "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES},
    {"cpu-migrations", "migrations", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_MIGRATIONS},
    {"cgroup-switches", NULL, PERF_TYPE_SOFTWARE, SOFTWARE_CGROUP_SWITCHES},
    {"alignment-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_ALIGNMENT_FAULTS},
    {"emulation-faults", NULL, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS},
};

/* In the order of the kernel's perf_hw_cache_id and perf_hw_cache_op_id. */
static const char *const caches[] = {"L1-dcache", "L1-icache", "LLC", "dTLB",
                                     "iTLB",      "branch",    "node"};
static const char *const cache_results[][2] = {
    {"loads", "load-misses"}, {"stores", "store-misses"}, {"prefetches", "prefetch-misses"}};
#define CACHE_EVENTS (COUNT_OF(caches) * COUNT_OF(cache_results) * 2)

/* Names the nth cache event and returns its config. */
static uint64_t cache_event(size_t n, char name[32])
{
    size_t result = n % 2, operation = n / 2 % COUNT_OF(cache_results);
    size_t cache = n / 2 / COUNT_OF(cache_results);
    snprintf(name, 32, "%s-%s", caches[cache], cache_results[operation][result]);
    return cache | operation << 8 | result << 16;
}

static const char *tracepoint_folder(struct error *error)
{
    static const char *const folders[] = {"/sys/kernel/tracing/events",
                                          "/sys/kernel/debug/tracing/events"};
    if (access(folders[0], R_OK | X_OK) == 0)
        return folders[0];
    bool forbidden = errno == EACCES;
    if (access(folders[1], R_OK | X_OK) == 0)
        return folders[1];
    error_set(error, ENOENT, "tracepoints are listed in /sys/kernel/tracing, which %s",
              forbidden ? "only root may read; run symtop as root"
                        : "is not mounted; as root, run `mount -t tracefs nodev "
                          "/sys/kernel/tracing`");
    return NULL;
}

static bool find_builtin(const char *name, struct event *event)
{
    for (size_t i = 0; i < COUNT_OF(named_events); i++) {
        const struct named_event *named = &named_events[i];
        if (!strcasecmp(name, named->name) || (named->alias && !strcasecmp(name, named->alias))) {
            *event = (struct event){.type = named->type, .config = named->config};
            text_copy(event->name, sizeof event->name, named->name);
            return true;
        }
    }
    for (size_t i = 0; i < CACHE_EVENTS; i++) {
        *event = (struct event){.type = PERF_TYPE_HW_CACHE};
        event->config = cache_event(i, event->name);
        if (!strcasecmp(name, event->name))
            return true;
    }
    if (tolower((unsigned char)name[0]) != 'r')
        return false;
    size_t digits = strspn(name + 1, "0123456789abcdefABCDEF");
    if (!digits || digits > 16 || name[1 + digits])
        return false;
    *event = (struct event){.type = PERF_TYPE_RAW, .config = strtoull(name + 1, NULL, 16)};
    text_copy(event->name, sizeof event->name, name);
    return true;
}

static int find_tracepoint(const char *system, const char *name, struct event *event,
                           struct error *error)
{
    const char *folder = tracepoint_folder(error);
    if (!folder)
        return -ENOENT;
    char id[32];
    if (strchr(system, '/') || strchr(name, '/') ||
        small_file_read(id, sizeof id, "%s/%s/%s/id", folder, system, name) <= 0)
        return error_set(error, EINVAL, "there is no tracepoint %s:%s; see `symtop list`", system,
                         name);
    *event = (struct event){.type = PERF_TYPE_TRACEPOINT, .config = strtoull(id, NULL, 10)};
    snprintf(event->name, sizeof event->name, "%s:%s", system, name);
    return 0;
}

static bool are_modifiers(const char *text)
{
    return text[strspn(text, "ukp")] == '\0';
}

static int apply_modifiers(const char *modifiers, struct event *event, struct error *error)
{
    for (const char *at = modifiers; *at; at++)
        event->precision += *at == 'p';
    if (!*modifiers || !are_modifiers(modifiers) || event->precision > 3)
        return error_set(error, EINVAL,
                         "'%s' after %s: the modifiers are u (user), k (kernel) and p, pp or ppp "
                         "(precise)",
                         modifiers, event->name);
    bool user = strchr(modifiers, 'u'), kernel = strchr(modifiers, 'k');
    event->user_only = user && !kernel;
    event->kernel_only = kernel && !user;
    size_t length = strlen(event->name);
    snprintf(event->name + length, sizeof event->name - length, ":%s", modifiers);
    return 0;
}

int event_parse(const char *text, struct event *event, struct error *error)
{
    char *copy = mem_strdup(text), *rest = text_trim(copy);
    const char *name = strsep(&rest, ":");
    int result = 0;
    if (!find_builtin(name, event))
        result = rest && !are_modifiers(rest)
                     ? find_tracepoint(name, strsep(&rest, ":"), event, error)
                     : error_set(error, EINVAL, "there is no event '%s'; see `symtop list`", name);
    if (result == 0 && rest)
        result = apply_modifiers(rest, event, error);
    free(copy);
    return result;
}

int events_each(void (*visit)(void *context, const char *name, const char *alias, uint32_t type),
                void *context, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(named_events); i++)
        visit(context, named_events[i].name, named_events[i].alias, named_events[i].type);
    for (size_t i = 0; i < CACHE_EVENTS; i++) {
        char name[32];
        cache_event(i, name);
        visit(context, name, NULL, PERF_TYPE_HW_CACHE);
    }

    const char *folder = tracepoint_folder(error);
    if (!folder)
        return -ENOENT;
    char *pattern = mem_printf("%s/*/*/id", folder);
    glob_t found = {0};
    glob(pattern, 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *name = found.gl_pathv[i] + strlen(folder) + 1;
        *strrchr(name, '/') = '\0';
        *strchr(name, '/') = ':';
        visit(context, name, NULL, PERF_TYPE_TRACEPOINT);
    }
    globfree(&found);
    free(pattern);
    return 0;
}

bool event_name_of(uint32_t type, uint64_t config, char name[32])
{
    /* On a hybrid CPU, the upper half names the PMU. */
    if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
        config = (uint32_t)config;
    for (size_t i = 0; i < COUNT_OF(named_events); i++)
        if (named_events[i].type == type && named_events[i].config == config) {
            text_copy(name, 32, named_events[i].name);
            return true;
        }
    for (size_t i = 0; i < CACHE_EVENTS && type == PERF_TYPE_HW_CACHE; i++)
        if (cache_event(i, (char[32]){0}) == config) {
            cache_event(i, name);
            return true;
        }
    return false;
}

bool event_is_clock(const struct event *event)
{
    return event->type == PERF_TYPE_SOFTWARE &&
           (event->config == PERF_COUNT_SW_CPU_CLOCK || event->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool event_type_is_hardware(uint32_t type)
{
    return type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE || type == PERF_TYPE_RAW;
}

uint32_t event_raw_type_on(int cpu)
{
    uint32_t type = PERF_TYPE_RAW;
    /* Only the PMUs of cores have a file `cpus`; the others have `cpumask`. */
    glob_t found = {0};
    glob("/sys/bus/event_source/devices/*/cpus", 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char text[1024], *path = found.gl_pathv[i];
        struct cpus cpus;
        if (small_file_read(text, sizeof text, "%s", path) > 0 && cpus_parse(text, &cpus) &&
            cpus_has(&cpus, cpu)) {
            memcpy(strrchr(path, '/'), "/type", sizeof "/type");
            type = (uint32_t)small_file_number(path, PERF_TYPE_RAW);
        }
    }
    globfree(&found);
    return type;
}

struct perf_event_attr event_dummy_attr(void)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_DUMMY,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1,
                                    .use_clockid = 1,
                                    .clockid = CLOCK_MONOTONIC};
}

void event_ask_build_ids(struct perf_event_attr *attr)
{
    /* Older headers lack the field's name. It is bit 34 of the flags, which follow read_format. */
    ((uint8_t *)attr)[offsetof(struct perf_event_attr, read_format) + 8 + 34 / 8] |= 1 << 34 % 8;
}

struct perf_event_attr event_attr(const struct event *event)
{
    return (struct perf_event_attr){.size = sizeof(struct perf_event_attr),
                                    .type = event->type,
                                    .config = event->config,
                                    .exclude_kernel = event->user_only,
                                    .exclude_user = event->kernel_only,
                                    .exclude_hv = event->user_only || event->kernel_only,
                                    .exclude_guest = event->host_only,
                                    .precise_ip = event->precision & 3};
}
