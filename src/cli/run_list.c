#include "commands.h"

#include <errno.h>
#include <string.h>

struct event_listing {
    const char *filter;
    struct permissions permissions;
    size_t shown, absent, forbidden;
};

static const char *kind_of(uint32_t type)
{
    return type == PERF_TYPE_HARDWARE   ? "hardware"
           : type == PERF_TYPE_HW_CACHE ? "cache"
           : type == PERF_TYPE_SOFTWARE ? "software"
                                        : "tracepoint";
}

static void list_event(void *context, const char *name, const char *alias, uint32_t type)
{
    struct event_listing *listing = context;
    const char *filter = listing->filter;
    if (filter && !strcasestr(name, filter) && !strcasestr(kind_of(type), filter) &&
        !(alias && strcasestr(alias, filter)))
        return;
    struct event event = {0};
    struct error error;
    /* Closing a tracepoint takes the kernel tens of milliseconds, and there are thousands. */
    int result = type == PERF_TYPE_TRACEPOINT ? (listing->permissions.kernel ? 0 : -EACCES)
                                              : event_parse(name, &event, &error);
    if (result == 0 && type != PERF_TYPE_TRACEPOINT)
        result = event_probe(&event, &listing->permissions, &error);
    listing->absent += result == -ENOENT;
    listing->forbidden += result == -EACCES;
    if (result < 0)
        return;
    listing->shown++;
    printf("%-44s %s%s%s%s\n", name, kind_of(type), event.user_only ? ", user code only" : "",
           alias ? ", also " : "", alias ? alias : "");
}

int run_list(const struct options *options)
{
    struct event_listing listing = {.filter = options->list_filter};
    struct error error;
    if (permissions_probe(&listing.permissions, &error) < 0) {
        message("%s", error.text);
        return STATUS_FAILURE;
    }
    int result = events_each(list_event, &listing, &error);
    fflush(stdout);
    if (!listing.shown && listing.filter)
        message("no event that works here matches '%s'", listing.filter);
    if (listing.absent)
        message("left out: %zu that this machine lacks; virtual machines often have no hardware "
                "counters",
                listing.absent);
    if (listing.forbidden)
        message("left out: %zu that happen only in the kernel; run symtop as root for those",
                listing.forbidden);
    if (result < 0)
        message("%s", error.text);
    return STATUS_OK;
}
