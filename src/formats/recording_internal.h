/* What the readers of each format share. */
#ifndef FORMATS_RECORDING_INTERNAL_H
#define FORMATS_RECORDING_INTERNAL_H

#include "input.h"

#include <symtop/recording.h>

#include <stdatomic.h>

#define JOIN_COMMAND "`perf inject -i FOLDER -o - | symtop report -i -`"

struct perf_reader;

struct recording {
    char *name; /* for messages */
    int fd;
    bool seekable;
    uint64_t size; /* where it is seekable */
    struct input input;
    int read_error;
    _Atomic uint64_t bytes_read;
    atomic_bool abandoned;
    struct perf_reader *perf; /* NULL for folded stacks */
    const struct recording_sink *sink;
};

/* The cause follows the recording's name. */
void recording_warn(struct recording *recording, const char *remedy, const char *cause_format, ...)
    __attribute__((format(printf, 3, 4)));

/* Passes the batch on and clears it: always, or once it is large enough to be worth it. */
void recording_send(struct recording *recording, struct batch *batch);
void recording_send_if_full(struct recording *recording, struct batch *batch);

struct perf_reader *perf_reader_open(struct recording *recording, struct error *error);
int perf_reader_load(struct perf_reader *reader, struct error *error);
void perf_reader_free(struct perf_reader *reader);

/* Judges by the first bytes of a file, which are `all` of it or not. */
bool folded_recognize(const char *text, size_t size, bool all);
int folded_load(struct recording *recording, struct error *error);

#endif
