#include <symtop/browser.h>

#include "event_choice.h"
#include "stored_input.h"

#include <symtop/clock.h>
#include <symtop/engine_source.h>
#include <symtop/store.h>

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#define ORIGIN NS_PER_DAY

struct browser {
    struct engine *engine;
    uint64_t start; /* the time of day at the origin */
    struct window opening;
    size_t first_event;
    atomic_bool is_abandoned;

    pthread_mutex_t lock; /* held from a query's start to its end */
    struct store_reader *reader;
    struct store_request loaded;
    struct run_facts of_load;

    pthread_mutex_t facts_lock;
    struct run_facts facts;
};

static struct time_span span_of(const struct browser *browser, struct window window)
{
    uint64_t length = profile_length(engine_profile(browser->engine)) + BUCKET_NS;
    return (struct time_span){browser->start + MIN(window.from, length),
                              browser->start + MIN(window.to, length)};
}

static void hold(void *context, const struct query *query)
{
    struct browser *browser = context;
    struct store_request request = {{span_of(browser, query->window)},
                                    TREND_POINTS,
                                    .realtime_offset = browser->start - ORIGIN,
                                    .is_abandoned = &browser->is_abandoned};
    if (query->has_baseline)
        request.spans[1] = span_of(browser, query->baseline);
    pthread_mutex_lock(&browser->lock);
    if (browser->loaded.steps &&
        memcmp(request.spans, browser->loaded.spans, sizeof request.spans) == 0)
        return;
    browser->loaded = request;
    store_reader_fill(browser->reader, &request, engine_profile(browser->engine),
                      &browser->of_load);
    pthread_mutex_lock(&browser->facts_lock);
    browser->facts = browser->of_load;
    pthread_mutex_unlock(&browser->facts_lock);
    engine_notify(browser->engine, NOTIFY_STATE);
}

static void release(void *context)
{
    pthread_mutex_unlock(&((struct browser *)context)->lock);
}

static void abandon(void *context)
{
    ((struct browser *)context)->is_abandoned = true;
}

static void draw_timeline(void *context, const struct query *query, uint64_t from,
                          uint64_t column_ns, struct timeline_column *columns, size_t count)
{
    struct browser *browser = context;
    pthread_mutex_lock(&browser->lock);
    store_reader_timeline(browser->reader, query, browser->start + from, column_ns, columns, count);
    pthread_mutex_unlock(&browser->lock);
}

static void give_facts(void *source, struct run_facts *facts)
{
    struct browser *browser = source;
    pthread_mutex_lock(&browser->facts_lock);
    *facts = browser->facts;
    pthread_mutex_unlock(&browser->facts_lock);
    facts->state = RUN_RECORDED;
    facts->is_stored = facts->is_paged = true;
    facts->realtime_offset = browser->start - ORIGIN;
    facts->default_event = browser->first_event;
    facts->opening_from = browser->opening.from;
    facts->opening_to = browser->opening.to;
}

static void advance(struct browser *browser)
{
    struct coverage coverage;
    struct error ignored;
    if (store_reader_coverage(browser->reader, &coverage, &ignored) == 0 &&
        coverage.span.to > browser->start)
        profile_advance(engine_profile(browser->engine),
                        coverage.span.to - browser->start + ORIGIN);
}

/* The screen must not wait for a load. */
static void catch_up(void *source)
{
    struct browser *browser = source;
    if (pthread_mutex_trylock(&browser->lock) != 0)
        return;
    store_reader_refresh(browser->reader);
    advance(browser);
    pthread_mutex_unlock(&browser->lock);
}

static int choose_opening(struct browser *browser, const struct browser_options *options,
                          struct error *error)
{
    struct coverage coverage;
    struct time_span span;
    int result = store_reader_coverage(browser->reader, &coverage, error);
    if (result < 0 || (result = stored_span(browser->reader, &options->slice, &span, error)) < 0)
        return result;
    browser->start = coverage.span.from / STORE_BUCKET_NS * STORE_BUCKET_NS;
    if (slice_is_set(&options->slice))
        browser->opening = (struct window){span.from - browser->start, span.to - browser->start};
    struct event_choice choice;
    size_t count;
    const struct event_info *events = store_reader_events(browser->reader, &count);
    result =
        event_choice_make(&choice, events, count, &options->event, options->event != NULL, error);
    while (result == 0 && choice.shown_as[browser->first_event] != 0)
        browser->first_event++;
    return result;
}

static void free_browser(struct browser *browser)
{
    store_reader_close(browser->reader);
    engine_free(browser->engine);
    pthread_mutex_destroy(&browser->lock);
    pthread_mutex_destroy(&browser->facts_lock);
    free(browser);
}

struct engine *browser_start(const struct browser_options *options, struct error *error)
{
    static const struct engine_operations operations = {.facts = give_facts, .catch_up = catch_up};
    struct browser *browser = mem_zalloc(1, sizeof *browser);
    pthread_mutex_init(&browser->lock, NULL);
    pthread_mutex_init(&browser->facts_lock, NULL);
    if ((browser->reader = store_reader_open(options->folder, error)) &&
        choose_opening(browser, options, error) == 0)
        browser->engine =
            engine_new(&operations, browser, &(struct object_store_options){.recorded = true},
                       options->max_memory, error);
    if (!browser->engine) {
        free_browser(browser);
        return NULL;
    }
    struct profile *profile = engine_profile(browser->engine);
    size_t count;
    const struct event_info *events = store_reader_events(browser->reader, &count);
    profile_begin(profile, ORIGIN, events, count);
    profile_set_pager(profile,
                      (struct profile_pager){browser, hold, release, abandon, draw_timeline});
    advance(browser);
    engine_notify(browser->engine, NOTIFY_FIRST_SAMPLES | NOTIFY_STATE);
    return browser->engine;
}

void browser_free(struct engine *engine)
{
    if (engine)
        free_browser(engine_source(engine));
}
