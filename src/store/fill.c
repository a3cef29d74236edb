/* A sink that is a profile. */
#include <symtop/store_reader.h>

struct filling {
    struct profile *profile;
    struct run_facts *facts;
};

static void describe(void *context, const struct run_facts *facts)
{
    *((struct filling *)context)->facts = *facts;
    ((struct filling *)context)->facts->notice_count = 0;
}

static void warn(void *context, const struct notice *notice)
{
    struct run_facts *facts = ((struct filling *)context)->facts;
    if (facts->notice_count < MAX_NOTICES)
        facts->notices[facts->notice_count++] = *notice;
}

static void set_event_paused(void *context, size_t event, bool paused, uint64_t time)
{
    profile_set_event_paused(((struct filling *)context)->profile, event, paused, time);
}

static void set_paused(void *context, bool paused, uint64_t time)
{
    set_event_paused(context, ALL_EVENTS, paused, time);
}

static void begin(void *context, uint64_t origin, const struct event_info *events, size_t count)
{
    (void)origin, (void)events, (void)count;
    profile_clear(((struct filling *)context)->profile);
    set_paused(context, true, 0);
}

static void set_bucket(void *context, uint64_t from, uint64_t to)
{
    profile_set_bucket(((struct filling *)context)->profile, from, to);
}

static void add(void *context, const struct batch *batch)
{
    profile_add(((struct filling *)context)->profile, batch);
}

static void add_tree(void *context, const struct batch *batch, const struct stack_tree *tree)
{
    profile_add_tree(((struct filling *)context)->profile, batch, tree);
}

static void advance(void *context, uint64_t time)
{
    profile_advance(((struct filling *)context)->profile, time);
}

void store_reader_fill(struct store_reader *reader, const struct store_request *request,
                       struct profile *profile, struct run_facts *facts)
{
    struct filling filling = {profile, facts};
    store_reader_load(reader, request,
                      &(struct recording_sink){.context = &filling,
                                               .store = profile_store(profile),
                                               .begin = begin,
                                               .set_bucket = set_bucket,
                                               .add = add,
                                               .add_tree = add_tree,
                                               .set_paused = set_paused,
                                               .set_event_paused = set_event_paused,
                                               .advance = advance,
                                               .describe = describe,
                                               .warn = warn});
}
