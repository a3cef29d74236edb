/* The state of a live capture, and the parts that work on it.
 *
 * Three kinds of thread share it. Readers run rounds. The supervisor takes signals, commands and
 * timers, and writes files. The consumer only asks. `map_lock` is held for writing to change the
 * thread map, the counters or the pauses, and for reading while samples are unwound. */
#ifndef LIVE_LIVE_INTERNAL_H
#define LIVE_LIVE_INTERNAL_H

#include "../engine/engine_internal.h"
#include "command.h"
#include "control.h"
#include "event_pauses.h"
#include "plan.h"

#include <symtop/clock.h>

struct follow {
    uint64_t live, started, exited; /* of the target's threads */
    size_t placeholders;            /* processes in the map that stand for no real one */
    uint64_t unopened_ns;           /* that newborns lived before their counters opened */
    uint64_t direct_opens;
    uint64_t chases; /* passes that were repeated for a thread that escaped */
    bool saw_fork, saw_exit, saw_last_exit;
    bool wants_rescan; /* a thread that was opened late may have children already */
    VEC(struct thread *) changed, opened_late;
    struct id_list emptied;   /* processes whose last thread has had its EXIT */
    struct id_list survivors; /* those of them that live on, after an exec took the counters */
    struct map unreachable;   /* pid -> start time, of live processes that cannot be sampled */
    struct batch news;
};

struct side_entry {
    uint64_t time;
    size_t offset;
    const struct lane *lane;
    int cpu;
};

struct side_band {
    VEC(uint8_t) bytes;
    VEC(struct side_entry) entries;
    uint64_t applied_until;
    uint64_t damaged_since; /* TIME_NEVER where nothing was lost since the last repair */
    uint64_t next_repair;
};

struct accuracy {
    struct lane_totals at_origin[MAX_EVENTS];
    _Atomic uint64_t counted_ns, unsampled_ns;
    uint64_t unreported_losses;
    atomic_bool rings_had_room;
};

enum pause_request {
    REQUEST_NOTHING,
    REQUEST_PAUSE,
    REQUEST_RESUME,
};

struct live {
    struct engine engine;
    const struct live_options *options;
    struct permissions permissions;
    struct target target;
    struct plan plan;
    uint64_t origin; /* TIME_NEVER during the attach */

    pthread_rwlock_t map_lock;
    struct capture *capture;
    struct tasks *tasks;
    struct follow follow;
    struct side_band side_band;
    struct wall *wall; /* or NULL */
    struct event_pauses pauses[MAX_EVENTS];
    uint64_t last_pause_change;
    uint64_t end; /* TIME_NEVER while sampling */
    enum run_state state;
    char ending[96];

    struct readers *readers;
    struct outputs *outputs;

    /* The supervisor's. */
    pthread_t supervisor;
    struct command command;
    struct control controls[2];
    struct accuracy accuracy;
    int signal_fd, wake_fd;
    int result; /* the exit status, or a negative errno */
    struct error failure;
    _Atomic enum pause_request pause_request;
    atomic_bool finish_requested;
};

#define ALL_EVENTS SIZE_MAX
/* Start times tell a process from a later one of its pid. procfs rounds them down to a tick, and
 * each reading converts them anew. */
#define START_TIME_JITTER_NS (10 * NS_PER_MS)

/* --- follow.c: keeps counters and counts in step with the thread map. Write-locked. --- */

struct tasks *follow_new_map(struct live *live);
void follow_release(struct follow *follow);
/* Opens the counters of a thread that procfs showed, and adds it. With `inherited_already`, only
 * those that are not inherited. */
int follow_found_thread(struct live *live, int32_t pid, int32_t tid,
                        const struct task_status *status, bool inherited_already, uint64_t time);
/* Adds a thread that only its sample has told of. */
void follow_stray(struct live *live, int32_t pid, int32_t tid, uint64_t time);
/* Passes on what changed. It must follow every change before the lock is released. */
void follow_publish(struct live *live);
void follow_announce_all(struct live *live);
void follow_report_refusal(struct live *live, int32_t pid, const char *name, int failure);

/* --- side_band.c: every lane that is not an event's samples, merged in time order --- */

bool side_band_has_records(const struct live *live);
void side_band_apply(struct live *live, uint64_t until); /* write-locked */
void side_band_release(struct side_band *side_band);

/* --- attach.c: brings the thread map in line with procfs. Write-locked. --- */

int attach_target(struct live *live, struct error *error);
/* Takes in the listed processes, as far as they are new. */
void attach_more(struct live *live, const struct process_list *found);
/* The processes in the map, and `extra`. */
void attach_list_known(struct live *live, const struct id_list *extra, struct id_list *pids);
void attach_repair_if_due(struct live *live);

/* --- pausing.c --- */

/* For -D, with the counters opened disabled. */
void pausing_begin_paused(struct live *live);
/* Returns whether anything changed. For the supervisor. */
bool pausing_set(struct live *live, size_t event, bool paused);
/* Reaches the threads that were being cloned during the last change. Write-locked. */
void pausing_repeat(struct live *live);
bool pausing_is_total(const struct live *live);
void pausing_report(struct live *live, size_t event, bool paused);
/* Stops sampling for good, and sets the run's end. */
void pausing_end(struct live *live);

/* --- upkeep.c: for the supervisor --- */

bool upkeep_target_lives(struct live *live);
void upkeep_periodic(struct live *live);

/* --- accuracy.c: measures what the samples miss, and says so. For the supervisor. --- */

void accuracy_begin(struct live *live);
void accuracy_update(struct live *live, bool is_final);

/* --- dump.c --- */

int dump_write(struct live *live, bool is_final, struct error *error);

/* --- supervisor.c --- */

int supervisor_take_signals(struct live *live, struct error *error);
void *supervisor_run(void *argument);
void supervisor_wake(struct live *live);

#endif
