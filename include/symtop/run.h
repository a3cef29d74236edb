/* The facts of a run that are not in its samples: what was watched, how, and what went wrong.
 * A plain value, which the engine hands to the screen and to the file formats. */
#ifndef SYMTOP_RUN_H
#define SYMTOP_RUN_H

#include <symtop/notice.h>

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_EVENTS 16
#define MAX_READERS 256
#define MAX_NOTICES 32
#define MAX_RUNTIMES 16

#define FOLDED_EVENT "samples"

struct event_info {
    char name[64];
    uint32_t type;       /* of perf_event_attr */
    uint64_t config;     /* of perf_event_attr */
    uint64_t frequency;  /* samples a second of CPU time; 0 with a fixed period */
    uint64_t period;     /* the fixed period; for a clock it is always set */
    bool weight_is_time; /* a clock: weights are nanoseconds */
    bool user_only, kernel_only;
    /* Weights are running and waiting time. Counts are shown as weight / period. */
    bool wall;
    bool has_fractions; /* of folded input: a stack's count is its weight / period */
};

struct reader_counts {
    char cpus[64];
    uint64_t samples, wakeups, bytes;
};

/* How script frames are read. The values are stored in recordings: only append. */
enum runtime_method {
    METHOD_NONE,
    METHOD_APPROXIMATE, /* from outside, a moment after the sample */
    METHOD_EXACT,       /* by the BPF helper, at the sample's instant */
};

/* One version of one language's runtime among the target's processes. */
struct runtime_facts {
    char name[16];    /* "python" */
    char version[32]; /* untrusted */
    enum runtime_method method;
    uint64_t processes;
    uint64_t samples, resolved; /* taken inside the interpreter; those with script frames */
};

enum run_state {
    RUN_SAMPLING,
    RUN_PAUSED,
    RUN_ENDED,   /* the target is gone; the profile stays */
    RUN_LOADING, /* a recording is being read; see `progress` */
    RUN_RECORDED,
};

#define TARGET_SIZE 128
#define HOST_SIZE 72
#define COMMAND_SIZE 512

/* In a comparison, the run that comes first in the history. The other facts are of the second. */
struct baseline_facts {
    uint64_t length;     /* 0 where there is no comparison */
    uint64_t after_from; /* where the second run begins */
    char target[TARGET_SIZE], host[HOST_SIZE], command[COMMAND_SIZE];
    uint64_t realtime_offset, skipped_ns;
};

struct run_facts {
    enum run_state state;
    double progress;            /* 0 to 1 while loading; negative where the size is unknown */
    char target[TARGET_SIZE];   /* "nginx (24303)", "all CPUs", a recording's path; untrusted */
    char host[HOST_SIZE];       /* untrusted, like the next; "" where unknown */
    char command[COMMAND_SIZE]; /* the target's command line */
    /* The records' clock plus this, modulo 2^64, is nanoseconds since 1970; 0 where unknown. */
    uint64_t realtime_offset;
    uint64_t skipped_ns; /* of the run, before the slice that the history holds */
    struct baseline_facts before;
    char ending[96]; /* how the target ended: "exited with status 3" */
    char scope[8];   /* "task", "thread" or "cpu"; empty where a recording does not say */
    bool is_stored;  /* it is the daemon's store that is read */
    bool is_paged;   /* and only the spans in view are loaded, while it may grow */
    uint64_t opening_from, opening_to; /* the window that the screen starts with, if any */
    bool launched;                     /* the target is a command that symtop started */
    size_t default_event; /* to show until the user picks one: the first that has samples */
    bool has_stacks;      /* false with --call-graph none */
    uint32_t stack_bytes; /* copied with each sample; 0 for frame pointers */
    uint64_t throttles;
    bool rings_had_room; /* samples were lost all the same */
    /* CPU time that the kernel counted for the target, and the part that no sample stands for.
     * Both 0 where the scope has no such gap, or cannot measure it. */
    uint64_t counted_ns, unsampled_ns;
    uint64_t own_cpu_ns, elapsed_ns; /* symtop's own cost, and the time it was spent in */
    struct {
        uint64_t live, started, exited;
    } threads;
    uint64_t live_processes;
    struct {
        uint64_t opened, closed;
    } counters;
    size_t reader_count;
    struct reader_counts readers[MAX_READERS];
    size_t runtime_count;
    struct runtime_facts runtimes[MAX_RUNTIMES];
    size_t notice_count;
    struct notice notices[MAX_NOTICES];
};

static inline bool run_is_in_baseline(const struct run_facts *facts, uint64_t time)
{
    return time < facts->before.after_from;
}

/* For a time of the history, which counts from `origin`: the time of day, or 0. */
static inline uint64_t run_time_of_day(const struct run_facts *facts, uint64_t origin,
                                       uint64_t time)
{
    uint64_t offset =
        run_is_in_baseline(facts, time) ? facts->before.realtime_offset : facts->realtime_offset;
    return offset ? origin + time + offset : 0;
}

/* The same, as the time since its run began. */
static inline uint64_t run_elapsed(const struct run_facts *facts, uint64_t time)
{
    return run_is_in_baseline(facts, time) ? time + facts->before.skipped_ns
                                           : time - facts->before.after_from + facts->skipped_ns;
}

#endif
