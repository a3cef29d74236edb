#include "shared_events.h"

#include <symtop/text.h>

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

static bool is_folded(const struct event_info *event)
{
    return event->type == PERF_TYPE_RAW && strcmp(event->name, FOLDED_EVENT) == 0;
}

/* Only the generic events have the same numbers on every machine. */
static bool counts_the_same(const struct event_info *a, const struct event_info *b)
{
    bool is_generic = a->type == PERF_TYPE_HARDWARE || a->type == PERF_TYPE_SOFTWARE ||
                      a->type == PERF_TYPE_HW_CACHE;
    return a->wall == b->wall && a->type == b->type &&
           (is_generic ? a->config == b->config : strcmp(a->name, b->name) == 0);
}

static bool is_same(const struct event_info *a, const struct event_info *b)
{
    return counts_the_same(a, b) && a->user_only == b->user_only &&
           a->kernel_only == b->kernel_only;
}

/* Sets `shown_as` to indexes among the known events. Two of one part are never the same. */
static void find_known(struct shared_events *events, struct part *part, bool may_add)
{
    unsigned taken = 0;
    for (size_t i = 0; i < part->event_count; i++) {
        size_t at = 0;
        while (at < events->known_count &&
               (taken >> at & 1 || !is_same(&events->known[at], &part->events[i])))
            at++;
        if (at == events->known_count && at < MAX_EVENTS && may_add)
            events->known[events->known_count++] = part->events[i];
        if (at == events->known_count) {
            text_append(events->left_out, sizeof events->left_out, ", ", part->events[i].name);
            at = EVENT_LEFT_OUT;
        } else if (may_add && is_folded(&part->events[i]) &&
                   part->events[i].period > events->known[at].period) {
            events->known[at] = part->events[i];
        }
        taken |= 1U << at;
        part->shown_as[i] = (uint8_t)at;
    }
}

static void set_weight_factor(const struct shared_events *events, struct part *part)
{
    part->weight_factor = 1;
    if (is_folded(&part->events[0]) && part->shown_as[0] != EVENT_LEFT_OUT)
        part->weight_factor = MAX((double)events->choice.events[part->shown_as[0]].period /
                                      (double)MAX(part->events[0].period, 1),
                                  1);
}

static void apply_choice(struct shared_events *events, struct part *part)
{
    unsigned shown = 0;
    for (size_t i = 0; i < part->event_count; i++) {
        if (part->shown_as[i] != EVENT_LEFT_OUT)
            part->shown_as[i] = events->choice.shown_as[part->shown_as[i]];
        shown |= 1U << part->shown_as[i];
    }
    events->are_mixed |= (~shown & ((1U << events->choice.count) - 1)) != 0;
    set_weight_factor(events, part);
}

int shared_events_unite(struct shared_events *events, struct part_list *parts,
                        const char *const *names, size_t name_count, struct error *error)
{
    vec_each (part, parts)
        if (part_is_kept(part))
            find_known(events, part, true);
    int result = event_choice_make(&events->choice, events->known, events->known_count, names,
                                   name_count, error);
    vec_each (part, parts) {
        if (part_is_kept(part))
            apply_choice(events, part);
        else
            memset(part->shown_as, EVENT_LEFT_OUT, sizeof part->shown_as);
    }
    return result;
}

void shared_events_admit(struct shared_events *events, struct part *part)
{
    find_known(events, part, false);
    apply_choice(events, part);
}

/* A bit for each shown event that the side has samples of. */
static unsigned sampled_on_side(const struct part_list *parts, bool is_baseline)
{
    unsigned sampled = 0;
    vec_each (part, parts)
        for (size_t i = 0; i < part->event_count && part->is_baseline == is_baseline; i++)
            if (part->sampled_events >> i & 1 || is_folded(&part->events[i]))
                sampled |= 1U << part->shown_as[i];
    return sampled & ~(1U << EVENT_LEFT_OUT);
}

static bool is_comparable(const struct event_info *a, const struct event_info *b, int leniency)
{
    return leniency == 0   ? is_same(a, b)
           : leniency == 1 ? counts_the_same(a, b)
                           : is_folded(a) || is_folded(b);
}

static bool find_pair(const struct event_choice *choice, const unsigned sampled[2], size_t pair[2])
{
    for (int leniency = 0; leniency < 3; leniency++)
        for (pair[1] = 0; pair[1] < choice->count; pair[1]++)
            for (pair[0] = 0; pair[0] < choice->count; pair[0]++)
                if (sampled[0] >> pair[0] & sampled[1] >> pair[1] & 1 &&
                    is_comparable(&choice->events[pair[0]], &choice->events[pair[1]], leniency))
                    return true;
    return false;
}

static void list_names(const struct event_choice *choice, unsigned events, char *text, size_t size)
{
    for (size_t i = 0; i < choice->count; i++)
        if (events >> i & 1)
            text_append(text, size, ", ",
                        choice->events[i].wall ? "wall clock" : choice->events[i].name);
}

static int refuse_unpaired(const struct event_choice *choice, const unsigned sampled[2],
                           struct error *error)
{
    char names[2][256] = {"", ""};
    for (size_t side = 0; side < 2; side++)
        list_names(choice, sampled[side], names[side], sizeof names[side]);
    return error_set(error, ENODATA,
                     "there is no event to compare: BEFORE has %s, and AFTER has %s; record both "
                     "with the same -e, while the target is busy",
                     sampled[0] ? names[0] : "no samples", sampled[1] ? names[1] : "no samples");
}

int shared_events_pair(struct shared_events *events, struct part_list *parts, bool by_time,
                       struct error *error)
{
    struct event_choice *choice = &events->choice;
    const unsigned sampled[] = {sampled_on_side(parts, true), sampled_on_side(parts, false)};
    size_t pair[2];
    if (!find_pair(choice, sampled, pair))
        return refuse_unpaired(choice, sampled, error);
    struct event_info before = choice->events[pair[0]], after = choice->events[pair[1]];
    if (by_time && is_folded(&before) != is_folded(&after))
        return error_set(error, ENODATA,
                         "folded stacks do not say how long a sample is, so they can be compared "
                         "with a recording only --by share");
    events->are_mixed = counts_the_same(&before, &after) && !is_same(&before, &after);
    list_names(choice, (sampled[0] & ~(1U << pair[0])) | (sampled[1] & ~(1U << pair[1])),
               events->left_out, sizeof events->left_out);
    choice->events[0] = is_folded(&after) && !is_folded(&before) ? before : after;
    choice->count = 1;
    vec_each (part, parts) {
        for (size_t i = 0; i < part->event_count; i++)
            part->shown_as[i] = part->shown_as[i] == pair[!part->is_baseline] ? 0 : EVENT_LEFT_OUT;
        set_weight_factor(events, part);
    }
    return 0;
}
