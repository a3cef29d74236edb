#include "family.h"

#include <symtop/clock.h>
#include <symtop/map.h>

#include <string.h>

#define SHORT_LIFE_NS (2 * NS_PER_S)

struct process {
    const struct thread_row *main; /* or another of its threads */
    size_t rows;
    bool long_lived, visited;
    uint32_t member;
};

struct builder {
    struct family *family;
    struct window window;
    uint64_t now;
    VEC(struct process) processes;
    struct map process_indices; /* by serial, plus one */
    struct map namesakes;       /* how many short-lived tasks could share a crowd */
    struct map crowds;          /* their members */
    struct map function_weights;
};

static uint64_t name_key(uint64_t scope, enum member_kind kind, const char *name)
{
    return hash_mix(hash_bytes(name, strlen(name)) + hash_mix(scope * 4 + kind));
}

static const char *name_of(enum member_kind kind, const struct thread_row *row)
{
    bool is_process = kind == MEMBER_PROCESS || kind == MEMBER_PROCESS_CROWD;
    return is_process ? row->process_name : row->name;
}

static bool is_short_lived(const struct builder *builder, const struct thread_row *row)
{
    return row->merged > 1 ||
           (row->born != INT64_MIN && (row->born_in_run || row->ended != UINT64_MAX) &&
            (int64_t)MIN(row->ended, builder->now) - row->born < (int64_t)SHORT_LIFE_NS);
}

static struct process *find_process(const struct builder *builder, uint32_t serial)
{
    uint64_t index = map_get(&builder->process_indices, serial);
    return index ? &builder->processes.items[index - 1] : NULL;
}

static void note_process(struct builder *builder, const struct thread_row *row)
{
    struct process *process = find_process(builder, row->process);
    if (!process) {
        vec_push(&builder->processes, (struct process){.main = row});
        map_put(&builder->process_indices, row->process, builder->processes.count);
        process = &builder->processes.items[builder->processes.count - 1];
    }
    if (row->tid == row->pid && row->tid >= 0)
        process->main = row;
    process->rows++;
    process->long_lived |= !is_short_lived(builder, row);
}

static void count_namesake(struct builder *builder, uint64_t key, const struct thread_row *row)
{
    map_put(&builder->namesakes, key, map_get(&builder->namesakes, key) + MAX(row->merged, 1));
}

/* By the parent's name, so that the compilers of a hundred shells fold too. */
static uint64_t process_kind_key(const struct builder *builder, const struct process *process)
{
    const struct process *parent = find_process(builder, process->main->parent_process);
    return name_key(parent ? name_key(0, MEMBER_PROCESS, parent->main->process_name) : 0,
                    MEMBER_PROCESS_CROWD, process->main->process_name);
}

static uint32_t add_member(struct builder *builder, uint32_t parent, enum member_kind kind,
                           uint64_t key, const struct thread_row *row)
{
    struct family *family = builder->family;
    uint32_t index = (uint32_t)family->members.count;
    struct member member = {kind, key, parent, .name = name_of(kind, row), .row = row};
    member.next_sibling = family->members.items[parent].first_child;
    family->members.items[parent].first_child = index;
    vec_push(&family->members, member);
    return index;
}

static uint32_t join_crowd(struct builder *builder, uint32_t parent, enum member_kind kind,
                           const struct thread_row *row)
{
    uint64_t key = name_key(parent, kind, name_of(kind, row)), count = MAX(row->merged, 1);
    uint32_t index = (uint32_t)map_get(&builder->crowds, key);
    if (!index) {
        index = add_member(builder, parent, kind, name_key(0, kind, name_of(kind, row)), row);
        map_put(&builder->crowds, key, index);
    }
    struct member *crowd = &builder->family->members.items[index];
    crowd->count += count;
    if (row->born >= (int64_t)builder->window.from)
        crowd->births += count;
    if (count == 1 && row->born != INT64_MIN && row->ended != UINT64_MAX) {
        crowd->lifetimes_ns += (uint64_t)MAX((int64_t)row->ended - row->born, 0);
        crowd->lifetime_count++;
    }
    return index;
}

/* Places its ancestors first. */
static void place_process(struct builder *builder, struct process *process)
{
    VEC(struct process *) unplaced = {0};
    for (; process && !process->visited;
         process = find_process(builder, process->main->parent_process)) {
        process->visited = true;
        vec_push(&unplaced, process);
    }
    uint32_t parent = process ? process->member : 0;
    while (unplaced.count) {
        process = unplaced.items[--unplaced.count];
        const struct thread_row *main = process->main;
        if (!process->long_lived &&
            map_get(&builder->namesakes, process_kind_key(builder, process)) > 1)
            parent = join_crowd(builder, parent, MEMBER_PROCESS_CROWD, main);
        else
            parent =
                add_member(builder, parent, MEMBER_PROCESS, (uint64_t)main->process << 32, main);
        process->member = parent;
    }
    vec_free(&unplaced);
}

static void credit(struct builder *builder, uint32_t index, const struct thread_row *row)
{
    struct member *member = &builder->family->members.items[index];
    member->amount.samples += row->amount.samples;
    member->amount.weight += row->amount.weight;
    member->baseline_weight += row->baseline.weight;
    member->ended = MAX(member->ended, row->ended);
    for (size_t i = 0; i < THREAD_STATE_COUNT; i++)
        member->states[i] += row->states[i].weight;
    for (size_t i = 0; i < TREND_POINTS; i++)
        member->trend[i] += row->trend[i];
    if (!row->hottest || !row->hottest_weight)
        return;
    uint64_t key = (uint64_t)index << 32 | row->hottest->id;
    uint64_t weight = map_get(&builder->function_weights, key) + row->hottest_weight;
    map_put(&builder->function_weights, key, weight);
    if (weight > member->hottest_weight) {
        member->hottest = row->hottest;
        member->hottest_weight = weight;
    }
}

static void place_thread(struct builder *builder, const struct thread_row *row)
{
    const struct process *process = find_process(builder, row->process);
    uint32_t home = process ? process->member : 0;
    if (process) {
        struct member *owner = &builder->family->members.items[home];
        credit(builder, home, row);
        if (owner->kind == MEMBER_PROCESS)
            owner->count += MAX(row->merged, 1);
        if (owner->kind != MEMBER_PROCESS || process->rows == 1)
            return;
    } else if ((process = find_process(builder, row->parent_process))) {
        home = process->member;
    }
    bool folds = is_short_lived(builder, row) && (row->tid != row->pid || row->merged > 1) &&
                 map_get(&builder->namesakes, name_key(row->process, MEMBER_THREAD, row->name)) > 1;
    enum member_kind crowd = row->process ? MEMBER_THREAD_CROWD : MEMBER_PROCESS_CROWD;
    credit(builder,
           folds ? join_crowd(builder, home, crowd, row)
                 : add_member(builder, home, MEMBER_THREAD, row->thread, row),
           row);
}

static void sum_families(struct family *family)
{
    struct member *members = family->members.items;
    for (size_t i = family->members.count; --i;) {
        members[i].family_weight += members[i].amount.weight;
        /* A process holds its threads' weight already. */
        if (members[i].kind == MEMBER_PROCESS || members[i].kind == MEMBER_PROCESS_CROWD)
            members[members[i].parent].family_weight += members[i].family_weight;
    }
}

void family_build(struct family *family, const struct thread_table *table, uint64_t now)
{
    struct builder builder = {family, table->totals.window, .now = now};
    family->members.count = 0;
    vec_push(&family->members, (struct member){0});
    vec_each (row, &table->rows) {
        if (row->process)
            note_process(&builder, row);
        if (is_short_lived(&builder, row))
            count_namesake(&builder, name_key(row->process, MEMBER_THREAD, row->name), row);
    }
    vec_each (process, &builder.processes)
        if (!process->long_lived)
            count_namesake(&builder, process_kind_key(&builder, process), process->main);
    vec_each (process, &builder.processes)
        place_process(&builder, process);
    vec_each (row, &table->rows)
        place_thread(&builder, row);
    sum_families(family);
    vec_free(&builder.processes);
    map_free(&builder.process_indices);
    map_free(&builder.namesakes);
    map_free(&builder.crowds);
    map_free(&builder.function_weights);
}

void family_free(struct family *family)
{
    vec_free(&family->members);
}
