/* What one round found, by value: unwound samples, thread updates and losses. A reader fills
 * a batch; the history and the recorder read it. A zeroed batch is empty. It uses each
 * object of its frames until it is cleared, so that no table goes while a sample is on its way. */
#ifndef SYMTOP_BATCH_H
#define SYMTOP_BATCH_H

#include <symtop/map.h>
#include <symtop/objects.h>
#include <symtop/vec.h>

#define THREAD_NAME_SIZE 16

/* The values are stored in recordings: only append. */
enum thread_state {
    STATE_RUNNING,
    STATE_RUNNABLE,
    STATE_BLOCKED,
    THREAD_STATE_COUNT,
};

/* What a blocked thread waits for. Stored in recordings too. */
enum wait_reason {
    WAIT_UNSTATED, /* not blocked, or from an input that gives no reasons */
    WAIT_OTHER,
    WAIT_LOCK,
    WAIT_CONDITION,
    WAIT_SLEEP,
    WAIT_POLL,
    WAIT_NETWORK,
    WAIT_PIPE,
    WAIT_DISK,
    WAIT_CHILD,
    WAIT_REASON_COUNT,
};

/* The frame that stands for it: "[lock]". */
const char *wait_reason_name(enum wait_reason reason);

/* In place of an event's index: the sample is a wake-up, and counts in no total. It is that of the
 * blocked thread and weighs the wait's length, but below its leaf come a frame of WAKER_OBJECT
 * and then the waker's stack. That frame is named after the waking thread, and its address is odd
 * where that stack is cut. */
#define WAKEUP_EVENT 31
#define WAKER_OBJECT "[waker]"

/* Sent before a thread's first sample, and again whenever it changes. */
struct thread_update {
    uint32_t thread, process, parent_process; /* serials from 1, never reused; 0 for unknown */
    int32_t pid, tid;
    uint64_t born;    /* may lie before the run; 0 where unknown */
    uint64_t ended;   /* TIME_NEVER while it lives */
    bool born_in_run; /* it began while symtop watched */
    char name[THREAD_NAME_SIZE];
};

#define CGROUP_SIZE 256
#define SERVICE_SIZE 96

/* Sent once a process has samples, and now and then while it has more. */
struct process_update {
    uint32_t process;
    bool is_inherited; /* it was gone, so this is its ancestor's cgroup and user */
    uint64_t resident_bytes;
    char cgroup[CGROUP_SIZE], service[SERVICE_SIZE], user[36];
    char title[200]; /* its command line, as ps shows it */
};

/* In place of an enum stack_cut: the history gave up the callers of this sample's frames, or
 * with no frames its whole stack. Stored in recordings. */
#define CUT_EVICTED 31

struct batch_sample {
    uint64_t time;
    uint64_t weight; /* the period: events, or nanoseconds */
    uint32_t
        count; /* the samples it stands for: 1, or 0 for measured time, or many in folded text */
    uint32_t thread, cpu;
    uint8_t event;                      /* index into the run's events */
    uint8_t state;                      /* enum thread_state */
    uint8_t reason;                     /* enum wait_reason */
    uint8_t cut;                        /* enum stack_cut */
    char thread_name[THREAD_NAME_SIZE]; /* at the sample's time */
    uint32_t first_frame, depth;        /* in the batch's frames, leaf first; depth may be 0 */
};

struct batch_loss {
    uint64_t time, count;
    uint32_t cpu;
    bool has_event; /* else each event is taken to have lost the same share */
    uint32_t event;
    uint64_t unwanted; /* of `count`, an estimate of those that were not the target's */
};

struct batch {
    VEC(struct thread_update) threads;
    VEC(struct process_update) processes;
    VEC(struct batch_sample) samples; /* in no particular order */
    VEC(struct frame) frames;
    VEC(struct batch_loss) losses;
    struct map used; /* the objects, by address */
};

/* Sets the copy's first_frame and depth. */
void batch_add_sample(struct batch *batch, const struct batch_sample *sample,
                      const struct frame *frames, size_t depth);
/* For code that pushes frames itself: uses the objects of those from `first_frame` on. */
void batch_use_frames(struct batch *batch, size_t first_frame);
void batch_append(struct batch *batch, const struct batch *more);
bool batch_is_empty(const struct batch *batch);
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);

#endif
