/* The thread map: which threads and processes there are, with their names and address spaces.
 *
 * Side-band records change it, in time order; samples only read it. Since the side band may be
 * ahead of a sample, threads, names and images keep the times between which they held, until they
 * are pruned. Applying a record twice, or one whose effect procfs already told, changes nothing.
 * The caller locks. */
#ifndef SYMTOP_TASKS_H
#define SYMTOP_TASKS_H

#include <symtop/address_space.h>
#include <symtop/procfs.h>
#include <symtop/records.h>

struct tasks;
struct task_process;
struct thread_name;

struct thread {
    uint32_t serial;                                /* from 1, never reused, unlike the tid */
    uint32_t process_serial, parent_process_serial; /* the parent's is 0 where it is unknown */
    int32_t pid, tid;
    uint64_t born;        /* 0 for a thread that was found, not seen being forked */
    uint64_t ended;       /* TIME_NEVER while it lives */
    uint64_t counts_from; /* its samples count from this time; TIME_NEVER for a bystander */
    uint64_t started;     /* `born`, until the owner of the map knows better */
    void *owner_data;

    /* Private to the map. */
    struct task_process *process;
    struct thread_name *names;
    struct thread *same_tid_before, *next_in_process, *previous_in_process;
    uint64_t known_since, replaced, names_pruned_at;
};

/* Each may be NULL. */
struct task_callbacks {
    void *context;
    /* `parent` is the thread that spawned it, or NULL where that is not known. */
    void (*added)(void *context, struct thread *thread, struct thread *parent, uint64_t time);
    void (*renamed)(void *context, struct thread *thread, bool by_exec, uint64_t time);
    void (*ended)(void *context, struct thread *thread);
    /* The thread is about to be freed. */
    void (*forgotten)(void *context, struct thread *thread);
};

enum task_filter {
    TASKS_ALL,         /* every task that a record mentions */
    TASKS_DESCENDANTS, /* the added processes and whatever they spawn */
    TASKS_ADDED,       /* the added processes only */
};

struct tasks *tasks_new(struct object_store *store, enum task_filter filter,
                        const struct task_callbacks *callbacks);
void tasks_free(struct tasks *tasks);
/* Changes the filter to TASKS_ALL. */
void tasks_admit_all(struct tasks *tasks);

/* Takes FORK, EXIT, COMM and MMAP2, and ignores the rest. */
void tasks_apply(struct tasks *tasks, const struct record *record);

/* Adds a thread that exists at `time`, or returns the live one of that tid. */
struct thread *tasks_add(struct tasks *tasks, int32_t pid, int32_t tid, int32_t parent_pid,
                         const char *name, uint64_t time);
void tasks_rename(struct tasks *tasks, struct thread *thread, const char *name, uint64_t time);
void tasks_end(struct tasks *tasks, struct thread *thread, uint64_t time);

/* Forgets what no sample from `time` on can need. */
void tasks_prune(struct tasks *tasks, uint64_t time);
/* Drops the mappings of programs that ran briefly and had ended a moment before `time`. They are
 * many, and their files are often deleted, so `time` should have less of a margin than above. */
void tasks_release_files(struct tasks *tasks, uint64_t time);

/* The thread that had this tid at this time, or NULL. */
struct thread *tasks_find(const struct tasks *tasks, int32_t tid, uint64_t time);
struct thread *tasks_find_live(const struct tasks *tasks, int32_t tid);
/* Any live thread of the process, or NULL. */
struct thread *tasks_find_process(const struct tasks *tasks, int32_t pid);
/* Visits ended threads too. `visit` may end threads, but not add any. */
void tasks_each(const struct tasks *tasks, void (*visit)(void *context, struct thread *thread),
                void *context);
size_t tasks_live_processes(const struct tasks *tasks);

const char *thread_name_at(const struct thread *thread, uint64_t time);
struct address_space *thread_space_at(const struct thread *thread, uint64_t time);

#endif
