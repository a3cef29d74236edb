/* Reads a recording: perf.data, symtop's or perf's, or folded stacks. Stacks that are already
 * unwound come out as batches; perf's come out as decoded records in time order. The file is read
 * once, front to back, in bounded memory. */
#ifndef SYMTOP_RECORDING_H
#define SYMTOP_RECORDING_H

#include <symtop/error.h>
#include <symtop/recording_sink.h>

struct recording;

/* "-" is stdin. Refuses a foreign or unsupported file. */
struct recording *recording_open(const char *path, struct error *error);
/* Once. A file that is cut or damaged gives what precedes the fault, and a warning. */
int recording_load(struct recording *recording, const struct recording_sink *sink,
                   struct error *error);
void recording_close(struct recording *recording);

/* These two may be called from any thread. Progress is 0 to 1, or negative for a pipe. */
double recording_progress(struct recording *recording);
/* Makes the load end soon, as if the file ended here. */
void recording_abandon(struct recording *recording);

#endif
