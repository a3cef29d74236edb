#include "event_choice.h"

#include <symtop/events.h>
#include <symtop/text.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define NAME_SIZE sizeof((struct event_info){0}.name)

/* "cpu_core/cycles/P" and "cpu_core/cycles:P/" become "cycles:P". */
static void remove_pmu(const char *name, char plain[NAME_SIZE])
{
    const char *open = strchr(name, '/'), *close = strrchr(name, '/');
    if (!open || close - open < 2)
        text_copy(plain, NAME_SIZE, name);
    else
        snprintf(plain, NAME_SIZE, "%.*s%s%s", (int)(close - open - 1), open + 1,
                 close[1] && close[1] != ':' ? ":" : "", close + 1);
}

static bool is_generic(const struct event_info *event)
{
    return event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE;
}

/* A generic event has its PMU in the upper half of its config; a raw one has it as its type. */
static bool is_same_on_other_pmu(const struct event_info *a, const struct event_info *b)
{
    char plain_a[NAME_SIZE], plain_b[NAME_SIZE];
    remove_pmu(a->name, plain_a);
    remove_pmu(b->name, plain_b);
    if (strcmp(plain_a, plain_b) != 0 || a->user_only != b->user_only ||
        a->kernel_only != b->kernel_only)
        return false;
    if (is_generic(a) && a->type == b->type)
        return a->config != b->config && (uint32_t)a->config == (uint32_t)b->config;
    return a->type != b->type && strcmp(a->name, plain_a) != 0 && strcmp(b->name, plain_b) != 0;
}

enum name_match {
    MATCH_WHOLE,
    MATCH_WITHOUT_PMU,
    MATCH_START, /* "cycles" for "cycles:ppp", "cpu-clock" for "cpu-clock/period=1000/" */
    MATCH_MEANING,
    MATCH_COUNT,
};

static bool starts_with_event(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    return strncasecmp(name, wanted, length) == 0 &&
           (strchr(":/,", name[length]) || (length && wanted[length - 1] == '/'));
}

static bool matches(const struct event_info *event, const char *wanted, enum name_match how)
{
    char plain[NAME_SIZE];
    remove_pmu(event->name, plain);
    if (how == MATCH_WHOLE || how == MATCH_WITHOUT_PMU)
        return strcasecmp(how == MATCH_WHOLE ? event->name : plain, wanted) == 0;
    if (how == MATCH_START)
        return starts_with_event(plain, wanted) || starts_with_event(event->name, wanted);
    struct event parsed;
    struct error ignored;
    return !strchr(wanted, ':') && event_parse(wanted, &parsed, &ignored) == 0 &&
           parsed.type == event->type &&
           parsed.config == (is_generic(event) ? (uint32_t)event->config : event->config);
}

static void show(struct event_choice *choice, const struct event_info *recorded, size_t count,
                 size_t index, bool alone)
{
    if (choice->shown_as[index] != EVENT_LEFT_OUT)
        return;
    uint8_t place = (uint8_t)choice->count++;
    struct event_info *shown = &choice->events[place];
    *shown = recorded[index];
    choice->shown_as[index] = place;
    for (size_t other = 0; other < count && !alone; other++) {
        if (choice->shown_as[other] != EVENT_LEFT_OUT ||
            !is_same_on_other_pmu(&recorded[index], &recorded[other]))
            continue;
        choice->shown_as[other] = place;
        remove_pmu(recorded[index].name, shown->name);
        if (is_generic(shown))
            shown->config = (uint32_t)shown->config;
    }
}

static int show_named(struct event_choice *choice, const struct event_info *recorded, size_t count,
                      const char *wanted, struct error *error)
{
    for (enum name_match how = MATCH_WHOLE; how < MATCH_COUNT; how++)
        for (size_t i = 0; i < count; i++)
            if (matches(&recorded[i], wanted, how)) {
                show(choice, recorded, count, i, strchr(wanted, '/') != NULL);
                return 0;
            }
    char list[MAX_EVENTS * (NAME_SIZE + 2)] = "";
    for (size_t i = 0; i < count; i++) {
        size_t length = strlen(list);
        snprintf(list + length, sizeof list - length, "%s%s", i ? ", " : "", recorded[i].name);
    }
    return error_set(error, ENOENT, "the recording has no event '%.64s'; -e takes %s", wanted,
                     list);
}

int event_choice_make(struct event_choice *choice, const struct event_info *recorded, size_t count,
                      const char *const *names, size_t name_count, struct error *error)
{
    *choice = (struct event_choice){0};
    memset(choice->shown_as, EVENT_LEFT_OUT, sizeof choice->shown_as);
    for (size_t i = 0; i < count && !name_count; i++)
        show(choice, recorded, count, i, false);
    int result = 0;
    for (size_t i = 0; i < name_count && result == 0; i++)
        result = show_named(choice, recorded, count, names[i], error);
    return result;
}
