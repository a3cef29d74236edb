#include "stored_input.h"

#include <symtop/clock.h>

#include <errno.h>

int stored_span(const struct store_reader *reader, const struct slice *slice,
                struct time_span *span, struct error *error)
{
    struct coverage coverage;
    struct time_span asked;
    int result = store_reader_coverage(reader, &coverage, error);
    if (result < 0 ||
        (result = slice_resolve(slice, coverage, clock_read(CLOCK_REALTIME), &asked, error)) < 0)
        return result;
    *span = store_reader_round(reader, asked);
    if (span->from < span->to)
        return 0;
    struct error empty;
    slice_refuse_empty(asked, coverage, &empty);
    return error_set(error, ERANGE, "%s, but the daemon was not running then", empty.text);
}
