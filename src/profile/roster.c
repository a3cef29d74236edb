#include "roster.h"

#include <symtop/clock.h>
#include <symtop/map.h>

#include <string.h>

/* A live thread keeps this many of its former names. */
#define KEPT_NAMES 4

static const char evicted_name[THREAD_NAME_SIZE] = "[evicted]";

void roster_init(struct roster *roster)
{
    *roster = (struct roster){0};
    vec_push(&roster->members, (struct member){0});
    vec_push(&roster->actors, (struct actor){0});
}

void roster_free(struct roster *roster)
{
    vec_free(&roster->members);
    vec_free(&roster->actors);
    id_index_free(&roster->member_index);
    id_index_free(&roster->actor_index);
    id_index_free(&roster->process_index);
}

uint64_t roster_memory(const struct roster *roster)
{
    return roster->members.count * (sizeof(struct member) + ID_INDEX_BYTES + ID_INDEX_BYTES) +
           roster->actors.count * (sizeof(struct actor) + ID_INDEX_BYTES);
}

static void pad_name(char padded[THREAD_NAME_SIZE], const char *name)
{
    memset(padded, 0, THREAD_NAME_SIZE);
    memcpy(padded, name, strnlen(name, THREAD_NAME_SIZE - 1));
}

static uint64_t name_hash(uint64_t owner, const char name[THREAD_NAME_SIZE])
{
    return hash_step(hash_bytes(name, THREAD_NAME_SIZE), owner);
}

static void index_process(struct roster *roster, uint32_t id)
{
    const struct thread_update *update = &roster->members.items[id].update;
    if (update->process && update->tid == update->pid)
        id_index_add(&roster->process_index, hash_step(0, update->process), id);
}

const char *roster_process_name(const struct roster *roster, const struct thread_update *thread)
{
    /* A thread that calls exec takes the main thread's place. */
    struct id_search search = id_search(hash_step(0, thread->process));
    uint32_t latest = 0;
    for (uint32_t id; (id = id_index_next(&roster->process_index, &search));)
        if (roster->members.items[id].update.process == thread->process)
            latest = MAX(latest, id);
    return latest ? roster->members.items[latest].update.name : thread->name;
}

static uint32_t add_member(struct roster *roster, const struct member *member)
{
    uint32_t id = (uint32_t)roster->members.count;
    vec_push(&roster->members, *member);
    /* A group answers to its first member's serial in queries, but takes no update. */
    if (!member->merged)
        id_index_add(&roster->member_index, hash_step(0, member->update.thread), id);
    index_process(roster, id);
    return id;
}

static uint32_t intern_member(struct roster *roster, uint32_t serial)
{
    struct id_search search = id_search(hash_step(0, serial));
    for (uint32_t id; (id = id_index_next(&roster->member_index, &search));)
        if (roster->members.items[id].update.thread == serial)
            return id;
    struct thread_update unknown = {.thread = serial, .pid = -1, .tid = -1, .ended = TIME_NEVER};
    return add_member(roster, &(struct member){.update = unknown});
}

static uint32_t intern_actor(struct roster *roster, uint32_t member,
                             const char name[THREAD_NAME_SIZE])
{
    uint64_t hash = name_hash(member, name);
    struct id_search search = id_search(hash);
    uint32_t id;
    while ((id = id_index_next(&roster->actor_index, &search))) {
        const struct actor *actor = &roster->actors.items[id];
        if (actor->member == member && memcmp(actor->name, name, THREAD_NAME_SIZE) == 0)
            return id;
    }
    struct actor actor = {.member = member};
    memcpy(actor.name, name, THREAD_NAME_SIZE);
    id = (uint32_t)roster->actors.count;
    vec_push(&roster->actors, actor);
    id_index_add(&roster->actor_index, hash, id);
    return id;
}

void roster_note(struct roster *roster, const struct thread_update *update)
{
    uint32_t id = intern_member(roster, update->thread);
    struct member *member = &roster->members.items[id];
    bool was_main = member->update.process && member->update.tid == member->update.pid;
    member->update = *update;
    member->announced = true;
    if (!was_main)
        index_process(roster, id);
    pad_name(member->update.name, update->name);
}

uint32_t roster_actor(struct roster *roster, const struct batch_sample *sample)
{
    uint32_t id = intern_member(roster, sample->thread);
    struct member *member = &roster->members.items[id];
    const char *latest = roster->actors.items[member->actor].name;
    if (!member->actor || strncmp(latest, sample->thread_name, THREAD_NAME_SIZE - 1) != 0) {
        char name[THREAD_NAME_SIZE];
        pad_name(name, sample->thread_name);
        member->actor = intern_actor(roster, id, name);
        if (!member->announced)
            pad_name(member->update.name, name);
    }
    struct actor *actor = &roster->actors.items[member->actor];
    actor->last_seen = MAX(actor->last_seen, sample->time);
    return member->actor;
}

/* --- Merging --- */

static uint64_t end_of(const struct roster *roster, const struct member *member)
{
    /* No update of its end will come for a thread that was never announced. */
    return member->announced ? member->update.ended : roster->actors.items[member->actor].last_seen;
}

static bool is_stale(const struct roster *roster, const struct member *member, uint64_t time)
{
    return member->merged || end_of(roster, member) < time;
}

static bool is_former_name(const struct roster *roster, uint32_t actor, uint64_t time)
{
    return roster->actors.items[actor].last_seen < time &&
           roster_member_of(roster, actor)->actor != actor;
}

size_t roster_count_stale(const struct roster *roster, uint64_t time)
{
    size_t count = 0;
    for (size_t id = 1; id < roster->members.count; id++)
        count += is_stale(roster, &roster->members.items[id], time);
    for (uint32_t id = 1; id < roster->actors.count; id++)
        count += is_former_name(roster, id, time);
    return count;
}

struct merger {
    struct roster *into;
    struct map live_processes;
    struct id_index groups;
    size_t max_groups;
};

static uint64_t group_hash(const struct thread_update *update)
{
    return name_hash((uint64_t)update->process << 32 | update->parent_process, update->name);
}

static uint32_t find_group(const struct merger *merger, const struct thread_update *update)
{
    struct id_search search = id_search(group_hash(update));
    uint32_t id;
    while ((id = id_index_next(&merger->groups, &search))) {
        const struct thread_update *group = &merger->into->members.items[id].update;
        if (group->process == update->process && group->parent_process == update->parent_process &&
            strcmp(group->name, update->name) == 0)
            break;
    }
    return id;
}

/* A group stays in its process, or below its parent, for as long as that is remembered. */
static uint32_t join_group(struct merger *merger, struct thread_update update, uint64_t threads)
{
    update.tid = -1;
    if (!map_get(&merger->live_processes, update.process)) {
        update.process = 0;
        update.pid = -1;
    }
    if (!map_get(&merger->live_processes, update.parent_process))
        update.parent_process = 0;
    uint32_t id = find_group(merger, &update);
    if (!id && merger->groups.count >= merger->max_groups) {
        update.process = update.parent_process = 0;
        update.pid = -1;
        pad_name(update.name, evicted_name);
        id = find_group(merger, &update);
    }
    if (!id) {
        id = add_member(merger->into,
                        &(struct member){.update = update, .merged = threads, .announced = true});
        id_index_add(&merger->groups, group_hash(&update), id);
        return id;
    }
    struct member *group = &merger->into->members.items[id];
    group->merged += threads;
    group->update.born = MIN(group->update.born, update.born);
    group->update.ended = MAX(group->update.ended, update.ended);
    return id;
}

static uint32_t *merge_members(const struct roster *old, struct roster *into, uint64_t time,
                               size_t max_groups)
{
    struct merger merger = {.into = into, .max_groups = max_groups};
    uint32_t *new_ids = mem_zalloc(old->members.count, sizeof *new_ids);
    for (size_t id = 1; id < old->members.count; id++)
        if (!is_stale(old, &old->members.items[id], time))
            map_put(&merger.live_processes, old->members.items[id].update.process, 1);
    for (size_t id = 1; id < old->members.count; id++) {
        struct member member = old->members.items[id];
        if (is_stale(old, &member, time)) {
            member.update.ended = end_of(old, &member);
            new_ids[id] = join_group(&merger, member.update, MAX(member.merged, 1));
        } else {
            member.actor = 0;
            new_ids[id] = add_member(into, &member);
        }
    }
    map_free(&merger.live_processes);
    id_index_free(&merger.groups);
    return new_ids;
}

uint32_t *roster_merge_stale(struct roster *roster, uint64_t time, size_t max_groups)
{
    struct roster old = *roster;
    roster_init(roster);
    uint32_t *members = merge_members(&old, roster, time, max_groups);
    uint32_t *former_names = mem_zalloc(roster->members.count, sizeof *former_names);
    uint32_t *new_ids = mem_zalloc(old.actors.count, sizeof *new_ids);
    for (uint32_t id = 1; id < old.actors.count; id++) {
        const struct actor *actor = &old.actors.items[id];
        uint32_t owner = members[actor->member];
        struct member *member = &roster->members.items[owner];
        const char *name = actor->name;
        if (member->merged && strcmp(member->update.name, evicted_name) == 0)
            name = evicted_name;
        else if (is_former_name(&old, id, time) && ++former_names[owner] > KEPT_NAMES)
            name = member->merged ? member->update.name : evicted_name;
        new_ids[id] = intern_actor(roster, owner, name);
        struct actor *kept = &roster->actors.items[new_ids[id]];
        kept->last_seen = MAX(kept->last_seen, actor->last_seen);
        if (old.members.items[actor->member].actor == id)
            member->actor = new_ids[id];
    }
    free(members);
    free(former_names);
    roster_free(&old);
    return new_ids;
}
