/* An engine that reads recordings into one history: perf.data, symtop's or perf's, and folded
 * stacks. */
#ifndef SYMTOP_REPLAY_H
#define SYMTOP_REPLAY_H

#include <symtop/engine.h>
#include <symtop/replay_options.h>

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
