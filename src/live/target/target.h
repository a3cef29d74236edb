/* Who is to be sampled, and which of the machine's processes that means at the moment. */
#ifndef LIVE_TARGET_TARGET_H
#define LIVE_TARGET_TARGET_H

#include <symtop/live_options.h>
#include <symtop/map.h>
#include <symtop/procfs.h>
#include <symtop/tasks.h>

enum target_kind {
    TARGET_COMMAND,
    TARGET_PROCESSES,
    TARGET_THREADS,
    TARGET_USER,
    TARGET_CGROUP,
    TARGET_MACHINE,
};

struct target {
    enum target_kind kind;
    char description[TARGET_SIZE];
    char command[COMMAND_SIZE]; /* of the process that the description names */
    bool follows_children;
    struct id_list roots;
    struct map required; /* ids that the user typed: of processes or, with -t, of threads */
    uid_t user;
    VEC(const char *) followed_names; /* of processes, which join whenever they start */
    VEC(char *) cgroup_paths;         /* none lies within another */
    bool follows_cgroups;
};

struct found_process {
    int32_t pid, parent_pid;
    uint32_t threads;
};

struct process_list {
    struct found_process *items;
    size_t count, capacity;
};

/* target_release() is safe after a failure too. A command's pid is for the caller to add. */
int target_resolve(struct target *target, const struct target_options *options,
                   const struct permissions *permissions, struct error *error);
void target_release(struct target *target);
void target_set_command(struct target *target, const char *program, char *const *words,
                        int32_t pid);

/* Every sample that the kernel delivers on a whole CPU is the target's. */
bool target_owns_every_sample(const struct target *target);
/* It can gain processes that descend from none of its own, so it never ends. */
bool target_is_open_ended(const struct target *target);
/* Whether a process of this name joins the target by itself. */
bool target_follows_name(const struct target *target, const char *name);
bool target_requires(const struct target *target, int32_t id);

/* Appends the processes that bear a followed name. */
void target_find_named(const struct target *target, bool by_program_too, struct id_list *pids);

/* Lists the seeds, the processes that belong to the target in their own right, and where it
 * follows children their descendants; parents first. */
void target_find(const struct target *target, const struct id_list *seeds,
                 struct process_list *found);

#endif
