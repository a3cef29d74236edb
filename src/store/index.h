/* The totals of every bucket in the store. Zeroed and given a folder, it is ready to be refreshed.
 */
#ifndef STORE_INDEX_H
#define STORE_INDEX_H

#include "file.h"
#include "folder.h"

#include <symtop/query.h>

struct indexed_file {
    struct listed_file listed;
    unsigned coarseness;
    uint32_t last_bucket;
    uint8_t events[MAX_EVENTS]; /* its own, to the index's; MAX_EVENTS where there is no room */
    char *fault;                /* why some of it cannot be read, or NULL */
};

struct store_index {
    const char *folder;
    VEC(struct indexed_file) files; /* by number */
    struct totals_list totals; /* by start; they name files by number, and the index's events */
    uint64_t longest;          /* of the buckets */
    uint64_t end;
    struct event_info events[MAX_EVENTS];
    size_t event_count;
};

int index_refresh(struct store_index *index, struct error *error);
void index_free(struct store_index *index);

struct indexed_file *index_find_file(const struct store_index *index, uint32_t number);
/* The first of the totals that may reach past this time. */
size_t index_search(const struct store_index *index, uint64_t time);
/* Appends the totals that a span selects. `file` is 0 for all. */
void index_select(const struct store_index *index, struct time_span span, uint32_t file,
                  struct totals_list *selected);
void index_timeline(const struct store_index *index, const struct query *query, uint64_t from,
                    uint64_t column_ns, struct timeline_column *columns, size_t count);

#endif
