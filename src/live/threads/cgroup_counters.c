#include "cgroup_counters.h"

#include <symtop/engine_source.h>

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct watched_cgroup {
    const char *path;
    int fd;
    struct counter_group *group; /* NULL while it is not there */
};

struct cgroup_counters {
    struct engine *engine;
    struct capture *capture;
    bool follows;
    VEC(struct watched_cgroup) all;
};

struct cgroup_counters *cgroup_counters_new(struct engine *engine, const struct target *target,
                                            struct capture *capture)
{
    struct cgroup_counters *counters = mem_zalloc(1, sizeof *counters);
    *counters = (struct cgroup_counters){engine, capture, .follows = target->follows_cgroups};
    vec_each (path, &target->cgroup_paths)
        vec_push(&counters->all, (struct watched_cgroup){.path = *path});
    return counters;
}

void cgroup_counters_free(struct cgroup_counters *counters)
{
    vec_each (cgroup, &counters->all)
        if (cgroup->group)
            close(cgroup->fd);
    vec_free(&counters->all);
    free(counters);
}

/* Returns 1 where there is no such cgroup. */
static int open_cgroup(struct cgroup_counters *counters, struct watched_cgroup *cgroup)
{
    cgroup->fd = open(cgroup->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (cgroup->fd < 0)
        return errno == ENOENT ? 1 : -errno;
    int result = capture_open_cgroup(counters->capture, cgroup->fd, &cgroup->group);
    if (result < 0)
        close(cgroup->fd);
    return result;
}

int cgroup_counters_open(struct cgroup_counters *counters, struct error *error)
{
    vec_each (cgroup, &counters->all) {
        int result = open_cgroup(counters, cgroup);
        if (result == -EBADF || result == -ENOENT)
            return error_set(error, -result,
                             "that cgroup is in no hierarchy with the perf_event controller; name "
                             "one under the cgroup2 mount");
        if (result < 0)
            return error_set(error, -result, "cannot open counters on %s: %s; see `symtop list`",
                             cgroup->path, strerror(-result));
        if (result > 0)
            engine_say(counters->engine, "there is no cgroup %s yet; waiting for it", cgroup->path);
    }
    return 0;
}

static bool is_current(const struct watched_cgroup *cgroup)
{
    struct stat held, named;
    return fstat(cgroup->fd, &held) == 0 && stat(cgroup->path, &named) == 0 &&
           held.st_ino == named.st_ino;
}

void cgroup_counters_check(struct cgroup_counters *counters)
{
    vec_each (cgroup, &counters->all) {
        if (cgroup->group && !is_current(cgroup)) {
            capture_close_group(counters->capture, cgroup->group);
            close(cgroup->fd);
            cgroup->group = NULL;
            if (!counters->follows)
                engine_notice(counters->engine, NOTICE_CGROUP_GONE, cgroup->path);
        }
        int result = counters->follows && !cgroup->group ? open_cgroup(counters, cgroup) : 1;
        if (result == 0)
            engine_say(counters->engine, "following the new cgroup %s", cgroup->path);
        else if (result < 0)
            engine_notice(counters->engine, NOTICE_CGROUP_NOT_FOLLOWED, cgroup->path,
                          strerror(-result));
    }
}
