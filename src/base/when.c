/* From a typed time to an instant of the data, and back to text. */
#include <symtop/when.h>

#include <symtop/clock.h>
#include <symtop/memory.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

/* How far a bare time may lie outside the data, or after the start of its span. */
#define HALF_A_DAY (NS_PER_DAY / 2)

static struct tm *in_zone(uint64_t time, struct tm *local)
{
    localtime_r(&(time_t){(time_t)(time / NS_PER_S)}, local);
    return local;
}

#define FORMAT_TIME(result, format, time)                                                          \
    strftime((result).text, sizeof(result).text, format, in_zone(time, &(struct tm){0}))

struct time_text time_on_clock(uint64_t time)
{
    struct time_text result = {""};
    FORMAT_TIME(result, "%H:%M:%S", time);
    return result;
}

struct time_text time_with_day(uint64_t time)
{
    struct time_text result = {""};
    FORMAT_TIME(result, "%b %d %H:%M:%S", time);
    return result;
}

struct time_text time_in_full(uint64_t time)
{
    struct time_text result = {""};
    FORMAT_TIME(result, "%Y-%m-%d %H:%M:%S %Z", time);
    return result;
}

struct time_text time_in_iso(uint64_t time)
{
    struct time_text result = {""}, zone = {""};
    size_t length = FORMAT_TIME(result, "%Y-%m-%dT%H:%M:%S", time);
    FORMAT_TIME(zone, "%z", time);
    snprintf(result.text + length, sizeof result.text - length, ".%03u%.3s:%.2s",
             (unsigned)(time / NS_PER_MS % 1000), zone.text, zone.text + 3);
    return result;
}

/* What the local clock shows, counted as if it were UTC. */
static uint64_t reading_at(uint64_t time)
{
    return time + (uint64_t)in_zone(time, &(struct tm){0})->tm_gmtoff * NS_PER_S;
}

static uint64_t midnight_before(uint64_t time)
{
    return reading_at(time) / NS_PER_DAY * NS_PER_DAY;
}

/* When the local clock shows this, earliest first: twice as it is set back, never as it skips. */
static size_t find_instants(uint64_t reading, uint64_t instants[2])
{
    size_t count = 0;
    for (uint64_t near = reading - NS_PER_DAY, i = 0; i < 2; i++, near += 2 * NS_PER_DAY) {
        uint64_t instant = reading - (reading_at(near) - near);
        if (reading_at(instant) == reading && (!count || instant != instants[0]))
            instants[count++] = instant;
    }
    return count;
}

static uint64_t distance(uint64_t time, struct time_span span)
{
    return time < span.from ? span.from - time : time - MIN(time, span.to);
}

static int refuse(struct coverage data, struct error *error, const char *subject, const char *fault)
{
    if (!data.has_time_of_day)
        return error_set(error, ERANGE, "%s %s; the data covers +0s to +%.1fs", subject, fault,
                         clock_seconds(data.span.to - data.span.from));
    return error_set(error, ERANGE, "%s %s; the data covers %s to %s", subject, fault,
                     time_in_full(data.span.from).text, time_in_full(data.span.to).text);
}

/* The last occurrence in the data, or else the nearest to it. */
static int resolve_bare(const struct when *when, struct coverage data, uint64_t *time,
                        struct error *error)
{
    uint64_t least = HALF_A_DAY + 1, last_day = midnight_before(data.span.to) + NS_PER_DAY;
    for (uint64_t day = last_day - 3 * NS_PER_DAY, i = 0; i < 4; i++, day += NS_PER_DAY) {
        uint64_t instants[2];
        for (size_t at = 0, count = find_instants(day + when->ns, instants); at < count; at++) {
            if (distance(instants[at], data.span) <= least) {
                *time = instants[at];
                least = distance(*time, data.span);
            }
        }
    }
    return least <= HALF_A_DAY
               ? 0
               : refuse(data, error, when->text, "was skipped as the clocks changed");
}

static int resolve_dated(const struct when *when, uint64_t reading, struct coverage data,
                         uint64_t *time, struct error *error)
{
    uint64_t instants[2];
    size_t count = find_instants(reading, instants);
    if (!count)
        return refuse(data, error, when->text, "was skipped as the clocks changed");
    uint64_t first = distance(instants[0], data.span);
    uint64_t last = distance(instants[count - 1], data.span);
    *time = first <= last ? instants[0] : instants[count - 1];
    if (count == 1 || first || last)
        return 0;
    char fault[256];
    snprintf(fault, sizeof fault, "is ambiguous, as the clocks were set back: give %s or %s",
             time_in_iso(instants[0]).text, time_in_iso(instants[1]).text);
    return refuse(data, error, when->text, fault);
}

static int resolve(const struct when *when, struct coverage data, uint64_t now, uint64_t *time,
                   struct error *error)
{
    if (when->kind == WHEN_UNSET)
        return 0;
    if (!data.has_time_of_day && when->kind != WHEN_FROM_START)
        return refuse(data, error, when->text,
                      "cannot be found in data without a time of day, so count from its start");
    if (when->kind == WHEN_BARE)
        return resolve_bare(when, data, time, error);
    if (when->kind == WHEN_DATED)
        return resolve_dated(when, when->ns, data, time, error);
    if (when->kind == WHEN_DAYS_AGO)
        return resolve_dated(when, midnight_before(now) - when->days_ago * NS_PER_DAY + when->ns,
                             data, time, error);
    *time = when->kind == WHEN_FROM_START ? data.span.from + when->ns
            : when->kind == WHEN_AGO      ? now - MIN(when->ns, now)
                                          : when->ns;
    return 0;
}

static uint64_t next_occurrence(const struct when *bare, uint64_t after)
{
    for (uint64_t day = midnight_before(after);; day += NS_PER_DAY) {
        uint64_t instants[2];
        for (size_t at = 0, count = find_instants(day + bare->ns, instants); at < count; at++)
            if (instants[at] > after)
                return instants[at];
    }
}

int slice_refuse_empty(struct time_span span, struct coverage data, struct error *error)
{
    char subject[192];
    if (data.has_time_of_day)
        snprintf(subject, sizeof subject, "the span from %s to %s", time_in_full(span.from).text,
                 time_in_full(span.to).text);
    else
        snprintf(subject, sizeof subject, "the span from +%.1fs to +%.1fs",
                 clock_seconds(span.from - MIN(span.from, data.span.from)),
                 clock_seconds(span.to - MIN(span.to, data.span.from)));
    return refuse(data, error, subject, "is empty");
}

int slice_resolve(const struct slice *slice, struct coverage data, uint64_t now,
                  struct time_span *span, struct error *error)
{
    uint64_t middle = 0;
    *span = data.span;
    if (resolve(&slice->since, data, now, &span->from, error) < 0 ||
        resolve(&slice->until, data, now, &span->to, error) < 0 ||
        resolve(&slice->at, data, now, &middle, error) < 0)
        return -ERANGE;
    if (slice->at.kind)
        *span =
            (struct time_span){middle - MIN(middle, slice->width / 2), middle + slice->width / 2};
    if (slice->until.kind == WHEN_BARE && slice->since.kind) {
        /* Its last occurrence is the day before's where the data ends within the span. */
        uint64_t next = next_occurrence(&slice->until, span->from);
        if ((slice->is_range || span->to <= span->from) && next - span->from <= HALF_A_DAY)
            span->to = next;
    }
    if (MAX(span->from, data.span.from) >= MIN(span->to, data.span.to))
        return slice_refuse_empty(*span, data, error);
    *span = (struct time_span){MAX(span->from, data.span.from), MIN(span->to, data.span.to)};
    return 0;
}
