/* The kernel's counters, which write to the rings of their ring sets. The caller locks.
 *
 * An inherited counter is closed only when it hangs up, since closing it at its thread's EXIT would
 * silence its children. The kernel swaps the counters of related threads at a switch, so an exiting
 * worker can take its spawner's part of a period with it. Preventing that makes switches several
 * times as dear, and short workers still go unsampled, so the unsampled time is reported instead.
 */
#ifndef SYMTOP_CAPTURE_H
#define SYMTOP_CAPTURE_H

#include <symtop/ring_set.h>

struct capture;
/* The counters of one mode on one thread. */
struct counter_group;

struct capture_options {
    bool lost_counts;
    bool leaves_room; /* of a user's locked memory, for a second profiler */
};

/* Maps the rings and opens the counters on whole CPUs, but those of cgroups. The sets stay the
 * caller's, and in place. */
struct capture *capture_new(struct ring_set *sets, size_t set_count,
                            const struct capture_options *options, struct error *error);
/* The rings stay. No group may be used afterwards. */
void capture_close_counters(struct capture *capture);
void capture_free(struct capture *capture);

/* Sets a BPF program on the set's counters, present and future. */
int capture_set_program(struct capture *capture, struct ring_set *set, int program_fd);

bool capture_has_mode(const struct capture *capture, enum counter_mode mode);

/* Opens all of the group's counters, or none. */
int capture_open_group(struct capture *capture, enum counter_mode mode, int32_t tid,
                       struct counter_group **group);
/* The same for the sets that are in_cgroup. The descriptor must stay open as long as the group. */
int capture_open_cgroup(struct capture *capture, int cgroup_fd, struct counter_group **group);
/* Closing a COUNTERS_INHERITED group silences the thread's children: leave those to
 * capture_sweep(). */
void capture_close_group(struct capture *capture, struct counter_group *group);
/* Closes the COUNTERS_INHERITED groups whose thread and descendants are all gone. */
void capture_sweep(struct capture *capture);

/* Replaces the set's counters with ones that copy so much stack, or on failure none of them.
 * Inherited ones are opened anew on `tids`, which must list every live thread that has them. */
int capture_resize_copies(struct capture *capture, struct ring_set *set, uint32_t stack_bytes,
                          const int32_t *tids, size_t tid_count);

/* Tells every counter of the set its `disabled`, and stops those with another size of copy. A
 * thread that is being cloned may miss it. */
void capture_apply_state(struct capture *capture, const struct ring_set *set);

/* The sums over the set's counters, closed ones too. `lost` is 0 on kernels before 6.0. */
struct counter_totals capture_totals(const struct capture *capture, const struct ring_set *set);

#endif
