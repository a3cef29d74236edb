/* An engine over the daemon's store, for the screen. Its timeline comes from the store's totals,
 * and its profile holds only the spans of the latest query. */
#ifndef SYMTOP_BROWSER_H
#define SYMTOP_BROWSER_H

#include <symtop/engine.h>
#include <symtop/when.h>

struct browser_options {
    const char *folder;
    struct slice slice; /* the window to open with; zeroed for the latest */
    const char *event;  /* to open with, or NULL */
    uint64_t max_memory;
};

struct engine *browser_start(const struct browser_options *options, struct error *error);
void browser_free(struct engine *engine);

#endif
