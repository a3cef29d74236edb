/* An engine that samples running code. */
#ifndef SYMTOP_LIVE_H
#define SYMTOP_LIVE_H

#include <symtop/live_options.h>

struct live;

/* Opens the control channels, and forks the command, held before its exec. Call it on the main
 * thread, before any other exists and before signals are blocked. The options must outlive it.
 * live_free() is due after a failure too. */
enum exit_status live_new(const struct live_options *options, struct live **made,
                          struct error *error);
/* Returns STATUS_OK once sampling runs. The functions below need that. */
enum exit_status live_start(struct live *live, struct error *error);
struct engine *live_engine(struct live *live);

/* Thread-safe, and never blocks. */
void live_request(struct live *live, enum live_request request);

/* Ends sampling and a launched command, and completes the files. Returns symtop's exit status, or
 * a negative errno after a failure. If an output is still pending then (pending_output.h), its
 * writer is stuck, and live_free() would be too. */
int live_finish(struct live *live, struct error *error);
void live_free(struct live *live);

#endif
