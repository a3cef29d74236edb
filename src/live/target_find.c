#include "target.h"

#include <symtop/units.h>

#include <fts.h>
#include <string.h>
#include <unistd.h>

static void add_cgroup_members(char *cgroup_path, struct map *members)
{
    FTS *tree = fts_open((char *[]){cgroup_path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return;
    for (const FTSENT *entry; (entry = fts_read(tree));) {
        FILE *list = strcmp(entry->fts_name, "cgroup.procs") ? NULL : fopen(entry->fts_path, "re");
        if (!list)
            continue;
        uint64_t pid;
        for (char line[32]; fgets(line, sizeof line, list);)
            if (parse_count(line, INT32_MAX, &pid))
                map_put(members, pid, 1);
        fclose(list);
    }
    fts_close(tree);
}

/* A process of the machine, with its place in the family tree. Indexes count from 1. */
struct relative {
    struct found_process process;
    size_t first_child, next_sibling;
    bool has_parent, is_member;
};

struct family {
    VEC(struct relative) relatives;
    struct map index_of;
};

static void read_family(struct family *family, const struct id_list *pids, bool with_self)
{
    vec_each (pid, pids) {
        struct task_status status;
        if ((*pid == getpid() && !with_self) || !procfs_process_lives(*pid, &status))
            continue;
        vec_push(&family->relatives,
                 (struct relative){.process = {*pid, status.parent_pid, status.threads}});
        map_put(&family->index_of, (uint32_t)*pid, family->relatives.count);
    }
    for (size_t i = family->relatives.count; i > 0; i--) {
        struct relative *child = &family->relatives.items[i - 1];
        size_t parent = map_get(&family->index_of, (uint32_t)child->process.parent_pid);
        if (parent) {
            child->has_parent = true;
            child->next_sibling = family->relatives.items[parent - 1].first_child;
            family->relatives.items[parent - 1].first_child = i;
        }
    }
}

static bool belongs(const struct target *target, const struct map *members, int32_t pid)
{
    return target->kind == TARGET_MACHINE || map_get(members, (uint32_t)pid) ||
           (target->kind == TARGET_USER && procfs_user(pid) == target->user);
}

void target_find(const struct target *target, const struct id_list *seeds,
                 struct process_list *found)
{
    struct map members = {0};
    vec_each (seed, seeds)
        map_put(&members, (uint32_t)*seed, 1);
    if (target->kind == TARGET_CGROUP)
        add_cgroup_members(target->cgroup_path, &members);

    struct id_list pids = {0};
    bool seeds_only = !target->follows_children && target->kind != TARGET_USER;
    if (!seeds_only)
        procfs_processes(&pids);
    struct family family = {0};
    read_family(&family, seeds_only ? seeds : &pids, target->kind == TARGET_MACHINE);

    VEC(struct relative *) queue = {0};
    vec_each (relative, &family.relatives)
        if (!relative->has_parent)
            vec_push(&queue, relative);
    bool inherits = target->follows_children && target->kind != TARGET_CGROUP;
    for (size_t next = 0; next < queue.count; next++) {
        struct relative *relative = queue.items[next];
        if (relative->is_member || belongs(target, &members, relative->process.pid)) {
            relative->is_member = true;
            vec_push(found, relative->process);
        }
        for (size_t i = relative->first_child; i; i = family.relatives.items[i - 1].next_sibling) {
            family.relatives.items[i - 1].is_member = relative->is_member && inherits;
            vec_push(&queue, &family.relatives.items[i - 1]);
        }
    }
    vec_free(&queue);
    vec_free(&family.relatives);
    map_free(&family.index_of);
    vec_free(&pids);
    map_free(&members);
}
