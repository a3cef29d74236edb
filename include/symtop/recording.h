/* Reads a recording: perf.data, symtop's or perf's, or folded stacks. Stacks that are already
 * unwound come out as batches; perf's come out as decoded records in time order. The file is read
 * once, front to back, in bounded memory. */
#ifndef SYMTOP_RECORDING_H
#define SYMTOP_RECORDING_H

#include <symtop/error.h>
#include <symtop/recording_sink.h>

struct recording;

/* "-" is stdin. Refuses a foreign or unsupported file. `rereadable` has a pipe copied to a file. */
struct recording *recording_open(const char *path, bool rereadable, struct error *error);
/* Once. A file that is cut or damaged gives what precedes the fault, and a warning. */
int recording_load(struct recording *recording, const struct recording_sink *sink,
                   struct error *error);
/* Readies a file for another load. Before the first, it does nothing. */
int recording_rewind(struct recording *recording, struct error *error);
void recording_close(struct recording *recording);

bool recording_is_perf_data(const struct recording *recording);
/* 0 for a pipe. */
uint64_t recording_size(const struct recording *recording);
/* Whether its header shows that another recording may follow in the same file. */
bool recording_has_sequel(const struct recording *recording);

/* These two may be called from any thread. Progress is 0 to 1, or negative for a pipe. */
double recording_progress(const struct recording *recording);
/* Makes the load end soon, as if the file ended here. */
void recording_abandon(struct recording *recording);

#endif
