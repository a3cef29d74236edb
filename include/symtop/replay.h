/* An engine that reads a recording: perf.data, symtop's or perf's, or folded stacks. */
#ifndef SYMTOP_REPLAY_H
#define SYMTOP_REPLAY_H

#include <symtop/engine.h>
#include <symtop/unwind.h>

struct replay_options {
    const char *path; /* "-" is stdin */
    const char *symfs;
    enum unwind_method unwinder;
    uint64_t max_memory;
    /* The events to show, or none for all. They must outlive the engine. */
    const char *const *events;
    size_t event_count;
};

/* Refuses a foreign or unsupported file at once, and loads the rest on a thread of its own:
 * RUN_LOADING becomes RUN_RECORDED, or NOTIFY_QUIT tells of a failure. */
struct engine *replay_start(const struct replay_options *options, struct error *error);

/* Whether the input is still being written, as far as symtop can tell. */
bool replay_reads_pipe(struct engine *engine);
/* Makes the load end soon, as if the file ended here. Any thread may call it. */
void replay_abandon(struct engine *engine);

/* Waits for the load to end, or with `abandon` cuts it short. Returns how the load went. */
int replay_finish(struct engine *engine, bool abandon, struct error *error);
void replay_free(struct engine *engine);

#endif
