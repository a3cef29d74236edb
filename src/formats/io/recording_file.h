/* A recording being read: its bytes, and where its contents go. The reader of each format has it.
 */
#ifndef FORMATS_IO_RECORDING_FILE_H
#define FORMATS_IO_RECORDING_FILE_H

#include "input.h"

#include <symtop/error.h>
#include <symtop/recording_sink.h>

#include <stdatomic.h>

#define JOIN_COMMAND "`perf inject -i FOLDER -o - | symtop report -i -`"

struct recording_file {
    char *name;             /* for errors */
    const char *short_name; /* without its folder, for notices */
    int fd;
    bool seekable;
    _Atomic uint64_t size; /* where it is seekable */
    uint64_t part_start;   /* of the recording at hand, from which the input counts its offset */
    struct input input;
    int read_error;
    _Atomic uint64_t bytes_read;
    atomic_bool abandoned;
    const struct recording_sink *sink;
};

/* "-" is stdin. It must not move afterwards, and is to be closed even after a failure. */
int recording_file_open(struct recording_file *recording, const char *path, struct error *error);
void recording_file_close(struct recording_file *recording);
/* Makes a pipe seekable, by copying it to a temporary file. Its offset must be 0. */
int recording_file_spool(struct recording_file *recording, struct error *error);
void recording_file_rewind(struct recording_file *recording);
/* Tells of a read that failed, which the input shows as its end. */
int recording_file_check(const struct recording_file *recording, struct error *error);

void recording_file_warn(struct recording_file *recording, struct notice notice);

/* Passes the batch on and clears it: always, or once it is large enough to be worth it. */
void recording_file_send(struct recording_file *recording, struct batch *batch);
void recording_file_send_if_full(struct recording_file *recording, struct batch *batch);

#endif
