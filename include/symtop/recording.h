/* Reads a recording: perf.data, symtop's or perf's, or folded stacks. Stacks that are already
 * unwound come out as batches; perf's come out as decoded records in time order. The file is read
 * once, front to back, in bounded memory. */
#ifndef SYMTOP_RECORDING_H
#define SYMTOP_RECORDING_H

#include <symtop/batch.h>
#include <symtop/error.h>
#include <symtop/records.h>
#include <symtop/run.h>

struct recording;

/* Where a recording goes. What the calls point at lasts only as long as the call. */
struct recording_sink {
    void *context;
    struct object_store *store;
    /* Once, before any sample, batch, pause or advance. */
    void (*begin)(void *context, uint64_t origin, const struct event_info *events, size_t count);
    void (*add)(void *context, const struct batch *batch);
    void (*set_paused)(void *context, bool paused, uint64_t time);
    void (*advance)(void *context, uint64_t time);
    /* What the recording says of its run; replaces what it said before. */
    void (*describe)(void *context, const struct run_facts *facts);
    void (*warn)(void *context, const char *cause, const char *remedy);

    void (*side_band)(void *context, const struct record *record);
    void (*sample)(void *context, const struct record *record, size_t event, uint64_t weight);
};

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
