/* The formats that are reached only by name or ending, and what they share. */
#ifndef FORMATS_FORMAT_LIST_H
#define FORMATS_FORMAT_LIST_H

#include <symtop/formats.h>

extern const struct format format_folded, format_json, format_svg, format_pprof;

/* One line on what the samples are and what they lack, to be freed. Untrusted. */
char *format_describe(const struct report *report, const struct totals *totals);

/* The count for the next of a series of amounts, which it adds to `sum`. Rounding the running sum
 * keeps many short waits from adding up to nothing. */
uint64_t amount_count_next(struct amount *sum, struct amount next, const struct event_info *event);

#endif
