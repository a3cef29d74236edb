/* Times of day, as users type and read them. They are nanoseconds since 1970, in the local zone
 * unless the text names one. */
#ifndef SYMTOP_WHEN_H
#define SYMTOP_WHEN_H

#include <symtop/error.h>

#include <stdbool.h>
#include <stdint.h>

enum when_kind {
    WHEN_UNSET,
    WHEN_AGO,        /* "10m ago" */
    WHEN_FROM_START, /* "+30s" */
    WHEN_INSTANT,    /* with a zone */
    WHEN_DATED,      /* local; `ns` is what its clock shows, counted as if that were UTC */
    WHEN_DAYS_AGO,   /* local; `ns` counts from midnight, as for the next */
    WHEN_BARE,
};

struct when {
    enum when_kind kind;
    uint64_t ns;
    unsigned days_ago;
    char text[64]; /* as typed */
};

#define WHEN_EXAMPLES "14:05, 'yesterday 14:05', '2026-12-24 14:05:30', '10m ago' or +30s"

#define USUAL_SLICE_NS UINT64_C(60000000000)

/* A part of the data. Zeroed, it is all of it. */
struct slice {
    struct when since, until;
    struct when at; /* in place of those two */
    uint64_t width; /* around `at` */
    bool is_range;  /* typed as SINCE..UNTIL, so that a bare `until` is the next after `since` */
};

/* Holds `from` and not `to`. */
struct time_span {
    uint64_t from, to;
};

/* What the data covers. Without a time of day, the span is on a clock of its own. */
struct coverage {
    struct time_span span;
    bool has_time_of_day;
};

int when_parse(const char *text, struct when *when, struct error *error);
/* SINCE..UNTIL, where either may be missing, or one time for `at`. */
int slice_parse(const char *text, uint64_t width, struct slice *slice, struct error *error);

static inline bool slice_is_set(const struct slice *slice)
{
    return slice->since.kind || slice->until.kind || slice->at.kind;
}

/* The part of the data that the slice names. Fails, and says what the data covers, where that is
 * empty or ambiguous. */
int slice_resolve(const struct slice *slice, struct coverage data, uint64_t now,
                  struct time_span *span, struct error *error);
/* Sets the error for a span in which nothing was recorded. */
int slice_refuse_empty(struct time_span span, struct coverage data, struct error *error);

struct time_text {
    char text[64];
};

/* "14:05:30" */
struct time_text time_on_clock(uint64_t time);
/* "Dec 24 14:05:30" */
struct time_text time_with_day(uint64_t time);
/* "2026-12-24 14:05:30 CET" */
struct time_text time_in_full(uint64_t time);
/* "2026-12-24T14:05:30.250+01:00" */
struct time_text time_in_iso(uint64_t time);

#endif
