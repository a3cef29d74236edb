#include "target.h"

#include <symtop/text.h>
#include <symtop/units.h>

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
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
    return target_owns_every_sample(target) ||
           (target->kind == TARGET_USER && target->follows_children);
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

static int add_process(struct target *target, const char *word, struct error *error)
{
    if (word[strspn(word, "0123456789")]) {
        if (add_named(target, word, strcmp) || add_named(target, word, strcasecmp))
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
        int result = add_process(target, *word, error);
        if (result < 0)
            return result;
    }
    describe_roots(target);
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

static bool open_cgroup(struct target *target, const char *mount, const char *name)
{
    char *path = mem_printf("%s/%s", mount, name);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && faccessat(fd, "cgroup.procs", F_OK, 0) == 0) {
        target->cgroup_fd = fd;
        target->cgroup_path = path;
        return true;
    }
    if (fd >= 0)
        close(fd);
    free(path);
    return false;
}

static bool open_mounted_cgroup(struct target *target, const char *name)
{
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    if (!mounts)
        return false;
    bool opened = false;
    for (const struct mntent *mount; !opened && (mount = getmntent(mounts));)
        if (!strcmp(mount->mnt_type, "cgroup2") ||
            (!strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event")))
            opened = open_cgroup(target, mount->mnt_dir, name);
    endmntent(mounts);
    return opened;
}

static int resolve_cgroup(struct target *target, const char *name, struct error *error)
{
    target->kind = TARGET_CGROUP;
    snprintf(target->description, sizeof target->description, "cgroup %s", name);
    if (open_mounted_cgroup(target, name) || open_cgroup(target, "", name))
        return 0;
    return error_set(error, ENOENT,
                     "there is no cgroup '%s'; give its path as /proc/PID/cgroup shows it", name);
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
    *target = (struct target){.follows_children = !options->no_inherit, .cgroup_fd = -1};
    if (options->processes.count)
        return resolve_processes(target, options, error);
    if (options->threads.count)
        return resolve_threads(target, options, error);
    if (options->user)
        return resolve_user(target, options->user, permissions, error);
    if (options->cgroup)
        return resolve_cgroup(target, options->cgroup, error);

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
    if (target->cgroup_path)
        close(target->cgroup_fd);
    free(target->cgroup_path);
    vec_free(&target->roots);
    map_free(&target->required);
}
