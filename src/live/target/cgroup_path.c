#include "cgroup_path.h"

#include <symtop/memory.h>
#include <symtop/services.h>

#include <mntent.h>
#include <string.h>
#include <unistd.h>

static bool is_cgroup(const char *path)
{
    char *list = mem_printf("%s/cgroup.procs", path);
    bool exists = access(list, F_OK) == 0;
    free(list);
    return exists;
}

static bool has_perf_events(const struct mntent *mount)
{
    return !strcmp(mount->mnt_type, "cgroup2") ||
           (!strcmp(mount->mnt_type, "cgroup") && hasmntopt(mount, "perf_event"));
}

char *cgroup_find(const char *name, bool may_come)
{
    char *found = NULL, *expected = NULL;
    FILE *mounts = setmntent("/proc/self/mounts", "re");
    for (const struct mntent *mount; mounts && !found && (mount = getmntent(mounts));) {
        if (!has_perf_events(mount))
            continue;
        char *path = cgroup_is_within(name, mount->mnt_dir)
                         ? mem_printf("/%s", name + strspn(name, "/"))
                         : mem_printf("%s/%s", mount->mnt_dir, name + strspn(name, "/"));
        if (is_cgroup(path)) {
            found = path;
        } else {
            free(expected);
            expected = path;
        }
    }
    if (mounts)
        endmntent(mounts);
    if (!found && *name == '/' && is_cgroup(name))
        found = mem_strdup(name);
    if (!found && may_come)
        return expected;
    free(expected);
    return found;
}
