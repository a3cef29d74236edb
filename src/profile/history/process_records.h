/* The latest cgroup, user, title and memory of each process. A zeroed list is empty. */
#ifndef PROFILE_HISTORY_PROCESS_RECORDS_H
#define PROFILE_HISTORY_PROCESS_RECORDS_H

#include <symtop/query.h>

struct process_records {
    struct map by_serial;
    uint64_t bytes;
};

void process_records_update(struct process_records *list, const struct process_update *update);
/* NULL where nothing is known. It lasts until the next change. */
const struct process_facts *process_records_find(const struct process_records *list,
                                                 uint32_t serial);
/* The reverse of an update. Returns false where nothing is known. */
bool process_records_export(const struct process_records *list, uint32_t serial,
                            struct process_update *update);
void process_records_free(struct process_records *list);

#endif
