/* Keeps the store's closed files to --keep and --max-size. */
#ifndef STORE_RETENTION_H
#define STORE_RETENTION_H

#include "folder.h"

#include <symtop/store.h>

struct closed_file {
    struct listed_file listed;
    uint64_t end; /* of its last bucket */
    unsigned coarseness;
};

/* Zeroed and given the first two, it is ready to scan. */
struct retention {
    const char *folder;
    const struct store_options *options;
    VEC(struct closed_file) files; /* oldest first */
    uint32_t last_number;
    bool was_within_size; /* until then, a lower --max-size gets the time to coarsen */
};

/* While no file is open for writing. */
int retention_scan(struct retention *retention, struct error *error);
/* `reserved` is for the open file. With `now` 0, nothing expires. */
void retention_enforce(struct retention *retention, uint64_t reserved, uint64_t now);
void retention_free(struct retention *retention);

#endif
