/* What a replay reads. */
#ifndef SYMTOP_REPLAY_OPTIONS_H
#define SYMTOP_REPLAY_OPTIONS_H

#include <symtop/unwind.h>
#include <symtop/when.h>

struct replay_source {
    const char *const *paths; /* files and folders; "-" is stdin */
    size_t path_count;
    struct slice slice;
    const char *store; /* the daemon's folder, in place of the paths; or NULL */
};

/* What the options point at must outlive the engine. */
struct replay_options {
    struct replay_source source;
    struct replay_source baseline; /* of a comparison; see struct baseline_facts */
    bool by_time;
    unsigned store_steps; /* see struct store_request */
    const char *symfs;
    enum unwind_method unwinder;
    uint64_t max_memory;
    /* The events to show, or none for all. */
    const char *const *events;
    size_t event_count;
};

static inline bool replay_compares(const struct replay_options *options)
{
    return options->baseline.path_count || options->baseline.store;
}

#endif
