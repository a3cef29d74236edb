#include "target.h"

#include "cgroup_path.h"

#include <symtop/services.h>
#include <symtop/text.h>
#include <symtop/units.h>

#include <errno.h>
#include <pwd.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

bool target_owns_every_sample(const struct target *target)
{
    return target->kind == TARGET_MACHINE || target->kind == TARGET_CGROUP;
}

bool target_is_open_ended(const struct target *target)
{
    return target_owns_every_sample(target) || target->followed_names.count ||
           (target->kind == TARGET_USER && target->follows_children);
}

bool target_follows_name(const struct target *target, const char *name)
{
    vec_each (followed, &target->followed_names)
        if (strcasecmp(*followed, name) == 0 ||
            (strlen(name) == COMM_SIZE - 1 && strncasecmp(*followed, name, COMM_SIZE - 1) == 0))
            return true;
    return false;
}

bool target_requires(const struct target *target, int32_t id)
{
    return map_get(&target->required, (uint32_t)id);
}

static void add_root(struct target *target, int32_t pid)
{
    vec_each (root, &target->roots)
        if (*root == pid)
            return;
    vec_push(&target->roots, pid);
}

static size_t add_named(struct target *target, const char *name,
                        int (*compare)(const char *, const char *))
{
    struct id_list pids = {0};
    size_t matches = 0;
    procfs_processes(&pids);
    vec_each (pid, &pids) {
        struct task_status status;
        char program[256];
        if (*pid == getpid() || !procfs_process_lives(*pid, &status))
            continue;
        procfs_program(*pid, program, sizeof program);
        if (compare(name, status.name) == 0 || compare(name, program) == 0) {
            add_root(target, *pid);
            matches++;
        }
    }
    vec_free(&pids);
    return matches;
}

static int add_process(struct target *target, const char *word, bool follows, struct error *error)
{
    if (word[strspn(word, "0123456789")]) {
        if (follows)
            vec_push(&target->followed_names, word);
        if (add_named(target, word, strcmp) || add_named(target, word, strcasecmp) || follows)
            return 0;
        return error_set(error, ESRCH, "no process is named '%s'; `ps -e` lists those that run",
                         word);
    }
    uint64_t id;
    int32_t pid = parse_count(word, INT32_MAX, &id) ? procfs_process_of((int32_t)id) : 0;
    struct task_status status;
    if (!pid)
        return error_set(error, ESRCH, "no such process: %s; `ps -e` lists those that run", word);
    if (!procfs_process_lives(pid, &status))
        return error_set(error, ESRCH, "process %s has exited; `ps -e` lists those that run", word);
    add_root(target, pid);
    map_put(&target->required, (uint32_t)pid, 1);
    return 0;
}

static void describe(struct target *target, const char *label, int32_t pid, int32_t tid,
                     size_t count)
{
    struct task_status status = {0};
    procfs_status(pid, tid, &status);
    procfs_command_line(pid, target->command, sizeof target->command);
    int length = snprintf(target->description, sizeof target->description, "%s (%s%d)", status.name,
                          label, tid);
    if (count > 1)
        snprintf(target->description + length, sizeof target->description - (size_t)length,
                 " and %zu more", count - 1);
}

/* A server's workers bear its name, yet they and their master are one target. */
static void describe_roots(struct target *target)
{
    struct map roots = {0};
    vec_each (root, &target->roots)
        map_put(&roots, (uint32_t)*root, 1);
    int32_t first = 0;
    size_t count = 0;
    vec_each (root, &target->roots) {
        struct task_status status;
        if (procfs_status(*root, *root, &status) && map_get(&roots, (uint32_t)status.parent_pid))
            continue;
        if (!count++)
            first = *root;
    }
    describe(target, "", first, first, count);
    map_free(&roots);
}

static int resolve_processes(struct target *target, const struct target_options *options,
                             struct error *error)
{
    target->kind = TARGET_PROCESSES;
    vec_each (word, &options->processes) {
        int result = add_process(target, *word, options->follows, error);
        if (result < 0)
            return result;
    }
    if (target->roots.count)
        describe_roots(target);
    /* A pid would soon be wrong. */
    if (target->followed_names.count) {
        *target->description = '\0';
        vec_each (word, &options->processes)
            text_append(target->description, sizeof target->description, ", ", *word);
    }
    return 0;
}

static int resolve_threads(struct target *target, const struct target_options *options,
                           struct error *error)
{
    target->kind = TARGET_THREADS;
    target->follows_children = false;
    vec_each (tid, &options->threads) {
        int32_t pid = procfs_process_of(*tid);
        if (!pid)
            return error_set(error, ESRCH, "no such thread: %d; `ps -eL` lists those that run",
                             *tid);
        if (!target->roots.count)
            describe(target, "thread ", pid, *tid, options->threads.count);
        add_root(target, pid);
        map_put(&target->required, (uint32_t)*tid, 1);
    }
    return 0;
}

static void choose_user(struct target *target, uid_t user)
{
    const struct passwd *entry = getpwuid(user);
    target->kind = TARGET_USER;
    target->user = user;
    if (entry)
        snprintf(target->description, sizeof target->description, "all processes of %s",
                 entry->pw_name);
    else
        snprintf(target->description, sizeof target->description, "all processes of user %u", user);
}

static int resolve_user(struct target *target, const char *name,
                        const struct permissions *permissions, struct error *error)
{
    const struct passwd *entry = getpwnam(name);
    uint64_t user = entry ? entry->pw_uid : 0;
    if (!entry && !parse_count(name, UINT32_MAX - 1, &user))
        return error_set(error, EINVAL, "there is no user '%s'; give a login name or a uid", name);
    if (user != geteuid() && !permissions->machine)
        return error_set(error, EACCES, "the processes of %s are not yours; run symtop as root",
                         name);
    choose_user(target, (uid_t)user);
    return 0;
}

static int resolve_cgroups(struct target *target, const struct target_options *options,
                           struct error *error)
{
    target->kind = TARGET_CGROUP;
    target->follows_cgroups = options->follows;
    text_copy(target->description, sizeof target->description, "cgroup");
    vec_each (name, &options->cgroups) {
        char *path = cgroup_find(*name, options->follows);
        if (!path)
            return error_set(error, ENOENT,
                             "there is no cgroup '%s'; give its path as /proc/PID/cgroup shows it",
                             *name);
        text_append(target->description, sizeof target->description,
                    name == options->cgroups.items ? " " : ", ", *name);
        /* One within another would be sampled twice. */
        size_t kept = 0;
        bool is_covered = false;
        vec_each (other, &target->cgroup_paths) {
            is_covered |= cgroup_is_within(path, *other);
            if (is_covered || !cgroup_is_within(*other, path))
                target->cgroup_paths.items[kept++] = *other;
            else
                free(*other);
        }
        target->cgroup_paths.count = kept;
        if (is_covered)
            free(path);
        else
            vec_push(&target->cgroup_paths, path);
    }
    return 0;
}

static void choose_machine(struct target *target, const struct cpus *cpus)
{
    char list[96];
    target->kind = TARGET_MACHINE;
    target->follows_children = true;
    if (cpus_count(cpus))
        snprintf(target->description, sizeof target->description, "CPU %s",
                 cpus_format(cpus, list, sizeof list));
    else
        text_copy(target->description, sizeof target->description, "the whole machine");
}

int target_resolve(struct target *target, const struct target_options *options,
                   const struct permissions *permissions, struct error *error)
{
    *target = (struct target){.follows_children = !options->no_inherit};
    if (options->processes.count)
        return resolve_processes(target, options, error);
    if (options->threads.count)
        return resolve_threads(target, options, error);
    if (options->user)
        return resolve_user(target, options->user, permissions, error);
    if (options->cgroups.count)
        return resolve_cgroups(target, options, error);

    bool whole_cpus = options->all || cpus_count(&options->cpus);
    if (options->command && !whole_cpus)
        target->kind = TARGET_COMMAND;
    else if (whole_cpus || permissions->machine)
        choose_machine(target, &options->cpus);
    else
        choose_user(target, geteuid());
    return 0;
}

void target_set_command(struct target *target, const char *program, char *const *words, int32_t pid)
{
    for (; *words; words++)
        text_append(target->command, sizeof target->command, " ", *words);
    snprintf(target->description, sizeof target->description, "%s (%d)", basename(program), pid);
    add_root(target, pid);
    map_put(&target->required, (uint32_t)pid, 1);
}

void target_release(struct target *target)
{
    vec_each (path, &target->cgroup_paths)
        free(*path);
    vec_free(&target->cgroup_paths);
    vec_free(&target->followed_names);
    vec_free(&target->roots);
    map_free(&target->required);
}
