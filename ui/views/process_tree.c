#include "process_tree.h"

#include <symtop/clock.h>
#include <symtop/map.h>

#include <string.h>

#define SHORT_LIFE_NS (2 * NS_PER_S)

struct process_entry {
    const struct thread_row *main; /* or another of its threads */
    size_t rows;
    bool long_lived, visited;
    uint32_t task;
};

struct process_tree_builder {
    struct process_tree *tree;
    struct window window;
    uint64_t now;
    VEC(struct process_entry) processes;
    struct map process_indices; /* by serial, plus one */
    struct map name_counts;     /* how many short-lived tasks could share a group */
    struct map groups;          /* their nodes */
    struct map function_weights;
};

static uint64_t name_key(uint64_t scope, enum task_node_kind kind, const char *name)
{
    return hash_mix(hash_bytes(name, strlen(name)) + hash_mix(scope * 4 + kind));
}

static const char *name_of(enum task_node_kind kind, const struct thread_row *row)
{
    bool is_process = kind == TASK_PROCESS || kind == TASK_PROCESS_GROUP;
    return is_process ? row->process_name : row->name;
}

static bool is_short_lived(const struct process_tree_builder *builder, const struct thread_row *row)
{
    return row->merged > 1 ||
           (row->born != INT64_MIN && (row->born_in_run || row->ended != UINT64_MAX) &&
            (int64_t)MIN(row->ended, builder->now) - row->born < (int64_t)SHORT_LIFE_NS);
}

static struct process_entry *find_process(const struct process_tree_builder *builder,
                                          uint32_t serial)
{
    uint64_t index = map_get(&builder->process_indices, serial);
    return index ? &builder->processes.items[index - 1] : NULL;
}

static void note_process(struct process_tree_builder *builder, const struct thread_row *row)
{
    struct process_entry *process = find_process(builder, row->process);
    if (!process) {
        vec_push(&builder->processes, (struct process_entry){.main = row});
        map_put(&builder->process_indices, row->process, builder->processes.count);
        process = &builder->processes.items[builder->processes.count - 1];
    }
    if (row->tid == row->pid && row->tid >= 0)
        process->main = row;
    process->rows++;
    process->long_lived |= !is_short_lived(builder, row);
}

static void count_name(struct process_tree_builder *builder, uint64_t key,
                       const struct thread_row *row)
{
    map_put(&builder->name_counts, key, map_get(&builder->name_counts, key) + MAX(row->merged, 1));
}

/* By the parent's name, so that the compilers of a hundred shells fold too. */
static uint64_t process_kind_key(const struct process_tree_builder *builder,
                                 const struct process_entry *process)
{
    const struct process_entry *parent = find_process(builder, process->main->parent_process);
    return name_key(parent ? name_key(0, TASK_PROCESS, parent->main->process_name) : 0,
                    TASK_PROCESS_GROUP, process->main->process_name);
}

static uint32_t add_node(struct process_tree_builder *builder, uint32_t parent,
                         enum task_node_kind kind, uint64_t key, const struct thread_row *row)
{
    struct process_tree *tree = builder->tree;
    uint32_t index = (uint32_t)tree->nodes.count;
    struct task_node task = {kind, key, parent, .name = name_of(kind, row), .row = row};
    task.next_sibling = tree->nodes.items[parent].first_child;
    tree->nodes.items[parent].first_child = index;
    vec_push(&tree->nodes, task);
    return index;
}

static uint32_t join_group(struct process_tree_builder *builder, uint32_t parent,
                           enum task_node_kind kind, const struct thread_row *row)
{
    uint64_t key = name_key(parent, kind, name_of(kind, row)), count = MAX(row->merged, 1);
    uint32_t index = (uint32_t)map_get(&builder->groups, key);
    if (!index) {
        index = add_node(builder, parent, kind, name_key(0, kind, name_of(kind, row)), row);
        map_put(&builder->groups, key, index);
    }
    struct task_node *group = &builder->tree->nodes.items[index];
    group->count += count;
    if (row->born >= (int64_t)builder->window.from)
        group->births += count;
    if (count == 1 && row->born != INT64_MIN && row->ended != UINT64_MAX) {
        group->lifetimes_ns += (uint64_t)MAX((int64_t)row->ended - row->born, 0);
        group->lifetime_count++;
    }
    return index;
}

/* Places its ancestors first. */
static void place_process(struct process_tree_builder *builder, struct process_entry *process)
{
    VEC(struct process_entry *) unplaced = {0};
    for (; process && !process->visited;
         process = find_process(builder, process->main->parent_process)) {
        process->visited = true;
        vec_push(&unplaced, process);
    }
    uint32_t parent = process ? process->task : 0;
    while (unplaced.count) {
        process = unplaced.items[--unplaced.count];
        const struct thread_row *main = process->main;
        if (!process->long_lived &&
            map_get(&builder->name_counts, process_kind_key(builder, process)) > 1)
            parent = join_group(builder, parent, TASK_PROCESS_GROUP, main);
        else
            parent = add_node(builder, parent, TASK_PROCESS, (uint64_t)main->process << 32, main);
        process->task = parent;
    }
    vec_free(&unplaced);
}

static void credit(struct process_tree_builder *builder, uint32_t index,
                   const struct thread_row *row)
{
    struct task_node *task = &builder->tree->nodes.items[index];
    task->amount.samples += row->amount.samples;
    task->amount.weight += row->amount.weight;
    task->baseline_weight += row->baseline.weight;
    task->ended = MAX(task->ended, row->ended);
    for (size_t i = 0; i < THREAD_STATE_COUNT; i++)
        task->states[i] += row->states[i].weight;
    for (size_t i = 0; i < TREND_POINTS; i++)
        task->trend[i] += row->trend[i];
    if (!row->hottest || !row->hottest_weight)
        return;
    uint64_t key = (uint64_t)index << 32 | row->hottest->id;
    uint64_t weight = map_get(&builder->function_weights, key) + row->hottest_weight;
    map_put(&builder->function_weights, key, weight);
    if (weight > task->hottest_weight) {
        task->hottest = row->hottest;
        task->hottest_weight = weight;
    }
}

static void place_thread(struct process_tree_builder *builder, const struct thread_row *row)
{
    const struct process_entry *process = find_process(builder, row->process);
    uint32_t home = process ? process->task : 0;
    if (process) {
        struct task_node *owner = &builder->tree->nodes.items[home];
        credit(builder, home, row);
        if (owner->kind == TASK_PROCESS)
            owner->count += MAX(row->merged, 1);
        if (owner->kind != TASK_PROCESS || process->rows == 1)
            return;
    } else if ((process = find_process(builder, row->parent_process))) {
        home = process->task;
    }
    bool folds = is_short_lived(builder, row) && (row->tid != row->pid || row->merged > 1) &&
                 map_get(&builder->name_counts, name_key(row->process, TASK_THREAD, row->name)) > 1;
    enum task_node_kind group = row->process ? TASK_THREAD_GROUP : TASK_PROCESS_GROUP;
    credit(builder,
           folds ? join_group(builder, home, group, row)
                 : add_node(builder, home, TASK_THREAD, row->thread, row),
           row);
}

static void sum_subtrees(struct process_tree *tree)
{
    struct task_node *nodes = tree->nodes.items;
    for (size_t i = tree->nodes.count; --i;) {
        nodes[i].subtree_weight += nodes[i].amount.weight;
        /* A process holds its threads' weight already. */
        if (nodes[i].kind == TASK_PROCESS || nodes[i].kind == TASK_PROCESS_GROUP)
            nodes[nodes[i].parent].subtree_weight += nodes[i].subtree_weight;
    }
}

void process_tree_build(struct process_tree *tree, const struct thread_table *table, uint64_t now)
{
    struct process_tree_builder builder = {tree, table->totals.window, .now = now};
    tree->nodes.count = 0;
    vec_push(&tree->nodes, (struct task_node){0});
    vec_each (row, &table->rows) {
        if (row->process)
            note_process(&builder, row);
        if (is_short_lived(&builder, row))
            count_name(&builder, name_key(row->process, TASK_THREAD, row->name), row);
    }
    vec_each (process, &builder.processes)
        if (!process->long_lived)
            count_name(&builder, process_kind_key(&builder, process), process->main);
    vec_each (process, &builder.processes)
        place_process(&builder, process);
    vec_each (row, &table->rows)
        place_thread(&builder, row);
    sum_subtrees(tree);
    vec_free(&builder.processes);
    map_free(&builder.process_indices);
    map_free(&builder.name_counts);
    map_free(&builder.groups);
    map_free(&builder.function_weights);
}

void process_tree_free(struct process_tree *tree)
{
    vec_free(&tree->nodes);
}
