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

/* A process of the machine, with its place in the process tree. Indexes count from 1. */
struct process_node {
    struct found_process process;
    size_t first_child, next_sibling;
    bool has_parent, is_member;
};

struct parent_links {
    VEC(struct process_node) nodes;
    struct map index_of;
};

static void read_process_tree(struct parent_links *tree, const struct id_list *pids, bool with_self)
{
    vec_each (pid, pids) {
        struct task_status status;
        if ((*pid == getpid() && !with_self) || !procfs_process_lives(*pid, &status))
            continue;
        vec_push(&tree->nodes,
                 (struct process_node){.process = {*pid, status.parent_pid, status.threads}});
        map_put(&tree->index_of, (uint32_t)*pid, tree->nodes.count);
    }
    for (size_t i = tree->nodes.count; i > 0; i--) {
        struct process_node *child = &tree->nodes.items[i - 1];
        size_t parent = map_get(&tree->index_of, (uint32_t)child->process.parent_pid);
        if (parent) {
            child->has_parent = true;
            child->next_sibling = tree->nodes.items[parent - 1].first_child;
            tree->nodes.items[parent - 1].first_child = i;
        }
    }
}

static bool belongs(const struct target *target, const struct map *members, int32_t pid)
{
    return target->kind == TARGET_MACHINE || map_get(members, (uint32_t)pid) ||
           (target->kind == TARGET_USER && procfs_user(pid) == target->user);
}

/* They are most of a machine's processes, and descend from none but kthreadd. */
static void drop_kernel_threads(struct id_list *pids, const struct map *members)
{
    struct id_list listed = {0};
    struct map unwanted = {0};
    procfs_kernel_threads(&listed);
    vec_each (pid, &listed)
        if (!map_get(members, (uint32_t)*pid))
            map_put(&unwanted, (uint32_t)*pid, 1);
    size_t kept = 0;
    vec_each (pid, pids)
        if (!map_get(&unwanted, (uint32_t)*pid))
            pids->items[kept++] = *pid;
    pids->count = kept;
    map_free(&unwanted);
    vec_free(&listed);
}

void target_find_named(const struct target *target, bool by_program_too, struct id_list *pids)
{
    struct id_list all = {0};
    if (target->followed_names.count)
        procfs_processes(&all);
    vec_each (pid, &all) {
        struct task_status status;
        char program[256] = "";
        if (*pid == getpid() || !procfs_process_lives(*pid, &status))
            continue;
        if (by_program_too)
            procfs_program(*pid, program, sizeof program);
        if (target_follows_name(target, status.name) || target_follows_name(target, program))
            vec_push(pids, *pid);
    }
    vec_free(&all);
}

void target_find(const struct target *target, const struct id_list *seeds,
                 struct process_list *found)
{
    struct map members = {0};
    vec_each (seed, seeds)
        map_put(&members, (uint32_t)*seed, 1);
    vec_each (path, &target->cgroup_paths)
        add_cgroup_members(*path, &members);

    struct id_list pids = {0};
    bool seeds_only = !target->follows_children && target->kind != TARGET_USER;
    if (!seeds_only)
        procfs_processes(&pids);
    if (!seeds_only && target->kind != TARGET_MACHINE && target->kind != TARGET_USER &&
        !map_get(&members, KTHREADD))
        drop_kernel_threads(&pids, &members);
    struct parent_links tree = {0};
    read_process_tree(&tree, seeds_only ? seeds : &pids, target->kind == TARGET_MACHINE);

    VEC(struct process_node *) queue = {0};
    vec_each (node, &tree.nodes)
        if (!node->has_parent)
            vec_push(&queue, node);
    bool inherits = target->follows_children && target->kind != TARGET_CGROUP;
    for (size_t next = 0; next < queue.count; next++) {
        struct process_node *node = queue.items[next];
        if (node->is_member || belongs(target, &members, node->process.pid)) {
            node->is_member = true;
            vec_push(found, node->process);
        }
        for (size_t i = node->first_child; i; i = tree.nodes.items[i - 1].next_sibling) {
            tree.nodes.items[i - 1].is_member = node->is_member && inherits;
            vec_push(&queue, &tree.nodes.items[i - 1]);
        }
    }
    vec_free(&queue);
    vec_free(&tree.nodes);
    map_free(&tree.index_of);
    vec_free(&pids);
    map_free(&members);
}
