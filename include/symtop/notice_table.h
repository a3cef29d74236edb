/* The words of every notice. Scripts rely on the codes, so a released one never changes. A later
 * notice replaces an earlier one of the same code. Only a cause may take untrusted text. */
#ifndef SYMTOP_NOTICE_TABLE_H
#define SYMTOP_NOTICE_TABLE_H

#include <inttypes.h>

#define NOTICE(code, cause, remedy) code, cause "\n" remedy

#include <symtop/notices/formats.h>
#include <symtop/notices/objects.h>
#include <symtop/notices/profile.h>
#include <symtop/notices/runtimes.h>

/* --- Sampling --- */

#define NOTICE_KERNEL_NOT_SAMPLED                                                                  \
    NOTICE("kernel-not-sampled",                                                                   \
           "time in the kernel is not sampled, as kernel.perf_event_paranoid is %d",               \
           "to see it, run symtop as root or set that to 1")

#define NOTICE_CGROUP_GONE                                                                         \
    NOTICE("cgroup-gone",                                                                          \
           "the cgroup %.140s was removed, and one that is made anew is not sampled",              \
           "add --follow, or start symtop again")

#define NOTICE_CGROUP_NOT_FOLLOWED                                                                 \
    NOTICE("cgroup-not-followed", "the cgroup %.120s was made anew, and cannot be sampled: %s",    \
           "symtop goes on trying; if descriptors ran out, raise ulimit -Hn")

#define NOTICE_UNSAMPLED_TIME                                                                      \
    NOTICE("unsampled-time", "%.0f%% of the CPU time went unsampled, in short-lived threads%s",    \
           "%s")

#define NOTICE_TARGET_SLOWED                                                                       \
    NOTICE("target-slowed",                                                                        \
           "symtop slows the target: it switches threads %" PRIu64                                 \
           ",000 times for each second of CPU, and counters on threads add to every switch",       \
           "%s")

#define NOTICE_LOST_SAMPLES                                                                        \
    NOTICE("lost-samples",                                                                         \
           "%" PRIu64 " samples%s were lost, as the buffers filled before they were read",         \
           "%s, %s%s")

#define NOTICE_LOST_WITH_ROOM                                                                      \
    NOTICE("lost-samples",                                                                         \
           "the kernel dropped %" PRIu64 " samples, although the buffers had room",                \
           "a larger -m would not help")

#define NOTICE_THROTTLED                                                                           \
    NOTICE("throttled",                                                                            \
           "the kernel throttled sampling %" PRIu64 " times, and samples are missing", "%s")

#define NOTICE_MULTIPLEXED                                                                         \
    NOTICE("multiplexed",                                                                          \
           "%s had a hardware counter for only %.0f%% of the time, so its totals are too low",     \
           "%send other users of the counters, such as profilers and the NMI watchdog")

#define NOTICE_RATE_LOWERED                                                                        \
    NOTICE("rate-lowered",                                                                         \
           "sampling at %" PRIu64 " Hz, the most that kernel.perf_event_max_sample_rate allows",   \
           "the kernel lowers that when samples take long; raise it with sysctl")

#define NOTICE_ROUND_PERIOD                                                                        \
    NOTICE("round-period",                                                                         \
           "a period of %" PRIu64                                                                  \
           " ns can keep step with the target's timers, and then miss whole phases of its work",   \
           "give the rate with -F, which drifts against them")

#define NOTICE_SMALL_RINGS                                                                         \
    NOTICE("small-rings",                                                                          \
           "%s was cut to %zu KiB to fit the limit on locked memory, so bursts may lose samples",  \
           "raise ulimit -l or kernel.perf_event_mlock_kb")

#define NOTICE_SMALL_STACK_COPIES                                                                  \
    NOTICE("small-stack-copies",                                                                   \
           "stack copies were cut to %" PRIu32 " bytes to fit the limit on locked memory",         \
           "raise ulimit -l, or end your other profilers")

#define NOTICE_LARGER_STACK_COPIES                                                                 \
    NOTICE("larger-stack-copies",                                                                  \
           "many stacks were cut, so from then on each sample copies %d bytes",                    \
           "to keep to less, give the size with --call-graph dwarf,BYTES")

#define NOTICE_NO_CAPSTONE                                                                         \
    NOTICE("no-capstone",                                                                          \
           "libcapstone is missing, so code without unwinding tables cuts its stacks",             \
           "install the version of it that symtop was built with")

#define NOTICE_CPU_CAME_ONLINE                                                                     \
    NOTICE("cpu-came-online", "CPU %s came online after the start, and is not sampled",            \
           "start symtop again to include it")

#define NOTICE_CONTROL_REPLY_DROPPED                                                               \
    NOTICE("control-reply-dropped",                                                                \
           "a control reply was dropped, as its channel is full or closed",                        \
           "read each reply, or give no descriptor for them")

/* --- Threads and processes --- */

#define NOTICE_DESCRIPTOR_LIMIT                                                                    \
    NOTICE("descriptor-limit",                                                                     \
           "some threads are not sampled, since the limit of %llu open files is reached",          \
           "raise it (ulimit -Hn), or run symtop as root with --scope cpu")

#define NOTICE_NO_ACCESS                                                                           \
    NOTICE("no-access", "no access to %s (%d), which is setuid, protected or another user's", "%s")

#define NOTICE_CANNOT_SAMPLE                                                                       \
    NOTICE("cannot-sample", "cannot sample %s (%d): %s", "try --scope cpu, as root")

#define NOTICE_UNREADABLE_MAPPINGS                                                                 \
    NOTICE("unreadable-mappings",                                                                  \
           "the mappings of %s (%d) cannot be read, so its code has no names", "%s")

#define NOTICE_LOST_SIDE_BAND                                                                      \
    NOTICE("lost-side-band",                                                                       \
           "records of threads and mappings were lost and read again from procfs; workers that "   \
           "came and went meanwhile are missing or unnamed",                                       \
           "give symtop more CPU time, and do not stop it")

/* --- Waiting --- */

#define NOTICE_WAIT_SNAPSHOTS                                                                      \
    NOTICE("wait-snapshots",                                                                       \
           "waits get their stacks from snapshots, which miss preempted threads and very short "   \
           "waits, and tell no wakers",                                                            \
           "run symtop as root for stacks at the switches themselves")

#define NOTICE_NO_WAKERS                                                                           \
    NOTICE("no-wakers",                                                                            \
           "%s, so wakers are unknown, and a woken thread counts as blocked until it runs",        \
           "run symtop as root, with BPF; see docs/installing.md")

#define NOTICE_UNREADABLE_WAIT_STACKS                                                              \
    NOTICE("unreadable-wait-stacks", "the stacks of blocked threads cannot be read",               \
           "run symtop as root, or set kernel.yama.ptrace_scope to 0")

#define NOTICE_LOST_SWITCHES                                                                       \
    NOTICE("lost-switches",                                                                        \
           "switch records were lost, so some time is credited to the wrong state",                \
           "give symtop more CPU time, or name fewer threads with -t")

#endif
