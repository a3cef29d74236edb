/* The files that symtop writes from the history. */
#ifndef SYMTOP_FORMATS_H
#define SYMTOP_FORMATS_H

#include <symtop/error.h>
#include <symtop/query.h>

#include <stdio.h>

/* What to write. */
struct report {
    struct profile *profile;
    const struct query *query;
    const struct table_style *style;
    const struct run_facts *facts;
    double fail_above;     /* of a comparison; negative for none */
    int compression_level; /* of a recording; 0 for none */
    bool omits_threads;    /* from pprof, as a server makes a series of each label */
};

struct format {
    const char *name;       /* for --format */
    const char *endings[3]; /* ended by NULL */
    bool binary;
    bool private_file; /* created with mode 0600, and an existing file is kept as FILE.old */
    bool all_events;   /* it holds every event, not just the query's */
    bool all_frames;   /* format_save() keeps a runtime's dispatch frames, unless the user chose */
    bool has_lines;
    /* Writes with the names that have loaded so far. The caller checks the stream for errors. */
    int (*write)(const struct report *report, FILE *out, struct error *error);
    /* The same for `symtop diff`; NULL where the format cannot hold a comparison. */
    int (*write_diff)(const struct report *report, FILE *out, struct error *error);
};

extern const struct format format_text, format_pprof, format_perf_data;

/* Both ignore letter case. The error lists the formats that exist. */
const struct format *format_by_name(const char *name, struct error *error);
const struct format *format_by_path(const char *path, struct error *error);

/* The length of the path without the format's ending. */
size_t format_stem_length(const struct format *format, const char *path);

/* Tells before a run whether format_save() could write there after it. Changes nothing. */
int format_check_path(const char *path, struct error *error);

/* Calls the one of the two that suits the report. */
int format_write(const struct format *format, const struct report *report, FILE *out,
                 struct error *error);

/* Waits for names, then writes the file, which appears under its name only when whole.
 * "-" is stdout. */
int format_save(const struct format *format, const struct report *report, const char *path,
                struct error *error);

#endif
