/* The threads of the history. Samples point at a comm, which is a thread under one of its names.
 * Item 0 of both arrays is unused. */
#ifndef PROFILE_HISTORY_THREAD_LIST_H
#define PROFILE_HISTORY_THREAD_LIST_H

#include "id_index.h"
#include "process_records.h"

struct thread_record {
    struct thread_update update;
    uint64_t merged; /* the threads that it stands for, once it is a group of dead ones */
    uint32_t facts;  /* its process's serial or, in a group, that of one with its cgroup and user */
    uint32_t comm;   /* of its latest sample, or 0 */
    bool announced;  /* false for a thread that only samples have told of */
};

struct thread_comm {
    uint32_t record;
    char name[THREAD_NAME_SIZE]; /* padded with zeros */
    uint64_t last_seen;
};

struct thread_list {
    VEC(struct thread_record) records;
    VEC(struct thread_comm) comms;
    struct id_index record_index, comm_index;
    struct id_index process_index; /* of main threads */
    struct process_records processes;
};

void thread_list_init(struct thread_list *list);
void thread_list_free(struct thread_list *list);
void thread_list_update(struct thread_list *list, const struct thread_update *update);
uint32_t thread_list_comm(struct thread_list *list, const struct batch_sample *sample);
/* The name of the thread's main thread, else its own. */
const char *thread_list_process_name(const struct thread_list *list,
                                     const struct thread_update *thread);
/* The texts last until the list changes. */
struct process_facts thread_list_facts(const struct thread_list *list,
                                       const struct thread_record *record);
uint64_t thread_list_memory(const struct thread_list *list);

/* The threads that ended before `time`, and the names given up before it. */
size_t thread_list_count_stale(const struct thread_list *list, uint64_t time);
/* Merges those by name, into at most `max_groups` and [evicted]. Returns each old comm's new id,
 * to be freed. */
uint32_t *thread_list_merge_stale(struct thread_list *list, uint64_t time, size_t max_groups);

static inline const struct thread_record *thread_list_thread_of(const struct thread_list *list,
                                                                uint32_t comm)
{
    return &list->records.items[list->comms.items[comm].record];
}

#endif
