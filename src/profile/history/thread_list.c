#include "thread_list.h"

#include <symtop/clock.h>
#include <symtop/map.h>

#include <string.h>

/* A live thread keeps this many of its former names. */
#define KEPT_NAMES 4

static const char evicted_name[THREAD_NAME_SIZE] = "[evicted]";

void thread_list_init(struct thread_list *list)
{
    *list = (struct thread_list){0};
    vec_push(&list->records, (struct thread_record){0});
    vec_push(&list->comms, (struct thread_comm){0});
}

void thread_list_free(struct thread_list *list)
{
    vec_free(&list->records);
    vec_free(&list->comms);
    id_index_free(&list->record_index);
    id_index_free(&list->comm_index);
    id_index_free(&list->process_index);
    process_records_free(&list->processes);
}

uint64_t thread_list_memory(const struct thread_list *list)
{
    return list->records.count * (sizeof(struct thread_record) + ID_INDEX_BYTES + ID_INDEX_BYTES) +
           list->comms.count * (sizeof(struct thread_comm) + ID_INDEX_BYTES) +
           list->processes.bytes;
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

static void index_process(struct thread_list *list, uint32_t id)
{
    const struct thread_update *update = &list->records.items[id].update;
    if (update->process && update->tid == update->pid)
        id_index_add(&list->process_index, hash_step(0, update->process), id);
}

const char *thread_list_process_name(const struct thread_list *list,
                                     const struct thread_update *thread)
{
    /* A thread that calls exec takes the main thread's place. */
    struct id_search search = id_search(hash_step(0, thread->process));
    uint32_t latest = 0;
    for (uint32_t id; (id = id_index_next(&list->process_index, &search));)
        if (list->records.items[id].update.process == thread->process)
            latest = MAX(latest, id);
    return latest ? list->records.items[latest].update.name : thread->name;
}

struct process_facts thread_list_facts(const struct thread_list *list,
                                       const struct thread_record *record)
{
    const struct process_facts *known = process_records_find(&list->processes, record->facts);
    struct process_facts facts = known ? *known : (struct process_facts){"", "", "", "", 0};
    if (!*facts.title || !record->update.process)
        facts.title = thread_list_process_name(list, &record->update);
    const char **texts[] = {&facts.cgroup, &facts.service, &facts.user, &facts.title};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = **texts[i] ? *texts[i] : UNKNOWN_FACT;
    return facts;
}

static uint32_t add_record(struct thread_list *list, const struct thread_record *record)
{
    uint32_t id = (uint32_t)list->records.count;
    vec_push(&list->records, *record);
    /* A group answers to its first record's serial in queries, but takes no update. */
    if (!record->merged)
        id_index_add(&list->record_index, hash_step(0, record->update.thread), id);
    index_process(list, id);
    return id;
}

static uint32_t intern_record(struct thread_list *list, uint32_t serial)
{
    struct id_search search = id_search(hash_step(0, serial));
    for (uint32_t id; (id = id_index_next(&list->record_index, &search));)
        if (list->records.items[id].update.thread == serial)
            return id;
    struct thread_update unknown = {.thread = serial, .pid = -1, .tid = -1, .ended = TIME_NEVER};
    return add_record(list, &(struct thread_record){.update = unknown});
}

static uint32_t intern_comm(struct thread_list *list, uint32_t record,
                            const char name[THREAD_NAME_SIZE])
{
    uint64_t hash = name_hash(record, name);
    struct id_search search = id_search(hash);
    uint32_t id;
    while ((id = id_index_next(&list->comm_index, &search))) {
        const struct thread_comm *comm = &list->comms.items[id];
        if (comm->record == record && memcmp(comm->name, name, THREAD_NAME_SIZE) == 0)
            return id;
    }
    struct thread_comm comm = {.record = record};
    memcpy(comm.name, name, THREAD_NAME_SIZE);
    id = (uint32_t)list->comms.count;
    vec_push(&list->comms, comm);
    id_index_add(&list->comm_index, hash, id);
    return id;
}

void thread_list_update(struct thread_list *list, const struct thread_update *update)
{
    uint32_t id = intern_record(list, update->thread);
    struct thread_record *record = &list->records.items[id];
    bool was_main = record->update.process && record->update.tid == record->update.pid;
    record->update = *update;
    record->facts = update->process;
    record->announced = true;
    if (!was_main)
        index_process(list, id);
    pad_name(record->update.name, update->name);
}

uint32_t thread_list_comm(struct thread_list *list, const struct batch_sample *sample)
{
    uint32_t id = intern_record(list, sample->thread);
    struct thread_record *record = &list->records.items[id];
    const char *latest = list->comms.items[record->comm].name;
    if (!record->comm || strncmp(latest, sample->thread_name, THREAD_NAME_SIZE - 1) != 0) {
        char name[THREAD_NAME_SIZE];
        pad_name(name, sample->thread_name);
        record->comm = intern_comm(list, id, name);
        if (!record->announced)
            pad_name(record->update.name, name);
    }
    struct thread_comm *comm = &list->comms.items[record->comm];
    comm->last_seen = MAX(comm->last_seen, sample->time);
    return record->comm;
}

/* --- Merging --- */

static uint64_t end_of(const struct thread_list *list, const struct thread_record *record)
{
    /* No update of its end will come for a thread that was never announced. */
    return record->announced ? record->update.ended : list->comms.items[record->comm].last_seen;
}

static bool is_stale(const struct thread_list *list, const struct thread_record *record,
                     uint64_t time)
{
    return record->merged || end_of(list, record) < time;
}

static bool is_former_name(const struct thread_list *list, uint32_t comm, uint64_t time)
{
    return list->comms.items[comm].last_seen < time &&
           thread_list_thread_of(list, comm)->comm != comm;
}

size_t thread_list_count_stale(const struct thread_list *list, uint64_t time)
{
    size_t count = 0;
    for (size_t id = 1; id < list->records.count; id++)
        count += is_stale(list, &list->records.items[id], time);
    for (uint32_t id = 1; id < list->comms.count; id++)
        count += is_former_name(list, id, time);
    return count;
}

struct thread_merge {
    const struct thread_list *old;
    struct thread_list *into;
    struct map owners; /* a hash of a cgroup and a user, to the first process that had them */
    struct map live_processes;
    struct id_index groups;
    size_t max_groups;
};

static uint64_t group_hash(const struct thread_update *update)
{
    return name_hash((uint64_t)update->process << 32 | update->parent_process, update->name);
}

static uint32_t find_group(const struct thread_merge *merge, const struct thread_update *update,
                           uint32_t facts)
{
    struct id_search search = id_search(group_hash(update));
    uint32_t id;
    while ((id = id_index_next(&merge->groups, &search))) {
        const struct thread_update *group = &merge->into->records.items[id].update;
        if (group->process == update->process && group->parent_process == update->parent_process &&
            merge->into->records.items[id].facts == facts && strcmp(group->name, update->name) == 0)
            break;
    }
    return id;
}

static uint32_t owner_of(struct thread_merge *merge, uint32_t process)
{
    const struct process_facts *facts = process_records_find(&merge->old->processes, process);
    if (!facts)
        return 0;
    uint64_t key = hash_step(hash_bytes(facts->cgroup, strlen(facts->cgroup)),
                             hash_bytes(facts->user, strlen(facts->user)));
    if (!map_get(&merge->owners, key))
        map_put(&merge->owners, key, process);
    return (uint32_t)map_get(&merge->owners, key);
}

/* A group stays in its process, or below its parent, for as long as that is known. */
static uint32_t join_group(struct thread_merge *merge, struct thread_update update, uint32_t facts,
                           uint64_t threads)
{
    update.tid = -1;
    if (!map_get(&merge->live_processes, update.process)) {
        update.process = 0;
        update.pid = -1;
        facts = owner_of(merge, facts);
    }
    if (!map_get(&merge->live_processes, update.parent_process))
        update.parent_process = 0;
    uint32_t id = find_group(merge, &update, facts);
    if (!id && merge->groups.count >= merge->max_groups) {
        update.process = update.parent_process = facts = 0;
        update.pid = -1;
        pad_name(update.name, evicted_name);
        id = find_group(merge, &update, facts);
    }
    if (!id) {
        id =
            add_record(merge->into,
                       &(struct thread_record){
                           .update = update, .merged = threads, .facts = facts, .announced = true});
        id_index_add(&merge->groups, group_hash(&update), id);
        return id;
    }
    struct thread_record *group = &merge->into->records.items[id];
    group->merged += threads;
    group->update.born = MIN(group->update.born, update.born);
    group->update.ended = MAX(group->update.ended, update.ended);
    return id;
}

static uint32_t *merge_records(const struct thread_list *old, struct thread_list *into,
                               uint64_t time, size_t max_groups)
{
    struct thread_merge merge = {.old = old, .into = into, .max_groups = max_groups};
    uint32_t *new_ids = mem_zalloc(old->records.count, sizeof *new_ids);
    for (size_t id = 1; id < old->records.count; id++)
        if (!is_stale(old, &old->records.items[id], time))
            map_put(&merge.live_processes, old->records.items[id].update.process, 1);
    for (size_t id = 1; id < old->records.count; id++) {
        struct thread_record record = old->records.items[id];
        if (is_stale(old, &record, time)) {
            record.update.ended = end_of(old, &record);
            new_ids[id] = join_group(&merge, record.update, record.facts, MAX(record.merged, 1));
        } else {
            record.comm = 0;
            new_ids[id] = add_record(into, &record);
        }
    }
    struct process_update update;
    vec_each (record, &into->records)
        if (process_records_export(&old->processes, record->facts, &update))
            process_records_update(&into->processes, &update);
    map_free(&merge.owners);
    map_free(&merge.live_processes);
    id_index_free(&merge.groups);
    return new_ids;
}

uint32_t *thread_list_merge_stale(struct thread_list *list, uint64_t time, size_t max_groups)
{
    struct thread_list old = *list;
    thread_list_init(list);
    uint32_t *records = merge_records(&old, list, time, max_groups);
    uint32_t *former_names = mem_zalloc(list->records.count, sizeof *former_names);
    uint32_t *new_ids = mem_zalloc(old.comms.count, sizeof *new_ids);
    for (uint32_t id = 1; id < old.comms.count; id++) {
        const struct thread_comm *comm = &old.comms.items[id];
        uint32_t owner = records[comm->record];
        struct thread_record *record = &list->records.items[owner];
        const char *name = comm->name;
        if (record->merged && strcmp(record->update.name, evicted_name) == 0)
            name = evicted_name;
        else if (is_former_name(&old, id, time) && ++former_names[owner] > KEPT_NAMES)
            name = record->merged ? record->update.name : evicted_name;
        new_ids[id] = intern_comm(list, owner, name);
        struct thread_comm *kept = &list->comms.items[new_ids[id]];
        kept->last_seen = MAX(kept->last_seen, comm->last_seen);
        if (old.records.items[comm->record].comm == id)
            record->comm = new_ids[id];
    }
    free(records);
    free(former_names);
    thread_list_free(&old);
    return new_ids;
}
