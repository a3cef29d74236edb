/* Script frames: the functions of Python, PHP and Ruby programs, spliced into native stacks.
 *
 * A runtime is recognised in the samples themselves, by a symbol that one of their objects exports,
 * so a target without one starts no thread and loads nothing. Its frames live on the heap, and are
 * read in one of two ways:
 *
 * - Exact. A BPF program on the sampling counters writes a *note* of the frames into the ring, just
 *   before the sample. It knows a process by its program image, which a fork keeps and an exec
 *   changes, so children are covered from their first instruction.
 * - Approximate. Another thread reads the frames from outside as soon as it can, and keeps those
 *   that agree with the sample's registers and stack.
 *
 * Reading a process's memory can block, so a round never does: a sample that needs such a read
 * waits in a bounded queue, and a later round collects it. */
#ifndef SYMTOP_RUNTIMES_H
#define SYMTOP_RUNTIMES_H

#include <symtop/batch.h>
#include <symtop/late_unwinding.h>
#include <symtop/ring.h>
#include <symtop/run.h>
#include <symtop/runtime_note.h>
#include <symtop/runtimes_options.h>
#include <symtop/tasks.h>
#include <symtop/unwind.h>

struct runtimes;

struct runtimes *runtimes_new(const struct runtimes_options *options);
/* After its readers are freed, and while the rings and whatever `attach` uses still exist. */
void runtimes_free(struct runtimes *runtimes);

/* Names the rings of an event whose samples have stacks, before the first sample is read. `attr` is
 * that of its counters; `ring_set` is the caller's number for them. */
void runtimes_add_rings(struct runtimes *runtimes, size_t ring_set,
                        const struct perf_event_attr *attr, const struct ring *rings, size_t count);

/* For the thread map's `forgotten` callback. */
void runtimes_forget_thread(struct runtimes *runtimes, const struct thread *thread);

/* Fills in `runtimes` and `runtime_count`. */
void runtimes_facts(struct runtimes *runtimes, struct run_facts *facts);

/* --- Readers. One thread at a time uses each, with the thread map locked for reading. --- */

struct runtime_reader;

struct runtime_reader *runtime_reader_new(struct runtimes *runtimes);
void runtime_reader_free(struct runtime_reader *reader);

/* Call before each stack is unwound: it gives the unwinder the rules of the thread's runtime. */
void runtime_reader_prepare(struct runtime_reader *reader, struct unwinder *unwinder,
                            const struct thread *thread, uint64_t time);

struct runtime_sample {
    const struct thread *thread;
    const struct record *record; /* NULL for a snapshot of a thread that is blocked */
    struct runtime_note *note;   /* of the record's ring, or NULL; it is used up */
    struct batch_sample fields;  /* only `time` is read; a queued sample comes back with them */
    /* The thread has stopped there, and its stack is of no use once it runs again. A snapshot that
     * was queued comes back with the time until its frames were read as its weight. */
    bool is_wait;
    uint32_t copy_end; /* for the observer */
};

/* `observe` is called for each sample of a JVM or of V8 as it is collected, and returns the cut to
 * give it. */
void runtime_reader_set_observer(struct runtime_reader *reader,
                                 enum stack_cut (*observe)(void *context,
                                                           const struct late_unwinding *unwinding),
                                 void *context);

/* Adds the script frames to `stack`, whose frames are then valid until the next call, and whose
 * objects until the next collection. Returns false, and leaves `stack` as it is, if the sample was
 * queued instead. */
bool runtime_reader_splice(struct runtime_reader *reader, const struct runtime_sample *sample,
                           struct unwound_stack *stack);

/* Appends the queued samples that are ready, with `cut` set; those that have waited too long come
 * with native frames only. Call it once a round, when every earlier batch has been handed over.
 * With `all`, it first waits a short, bounded time, and leaves none queued. */
void runtime_reader_collect(struct runtime_reader *reader, bool all, struct batch *batch);

/* The time of the oldest queued sample, or TIME_NEVER. */
uint64_t runtime_reader_oldest(const struct runtime_reader *reader);
/* When the next round is due, or TIME_NEVER. Frames that are read from outside must be read soon.
 */
uint64_t runtime_reader_deadline(const struct runtime_reader *reader, uint64_t now);

#endif
