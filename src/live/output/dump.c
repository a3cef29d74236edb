#include "dump.h"

#include <symtop/clock.h>

#include <errno.h>

struct dump {
    const struct dump_sources *sources;
    uint64_t end;
    bool is_final, is_stamped;
    struct run_facts *at_switch; /* only the readers' counts */
};

static void count_readers(void *context)
{
    struct dump *dump = context;
    readers_describe(dump->sources->readers, dump->at_switch);
}

static struct segment *switch_to(struct dump *dump, struct segment *next, uint64_t from)
{
    return monitor_switch_segment(dump->sources->monitor, next, from, count_readers, dump);
}

static int close_segment(struct dump *dump, struct segment *segment, struct error *error)
{
    return outputs_close_segment(dump->sources->outputs, segment, dump->end,
                                 dump->at_switch->readers, dump->is_stamped, error);
}

static int dump_segment(struct dump *dump, struct error *error)
{
    struct segment *next = NULL;
    if (!dump->is_final && !(next = outputs_open_segment(dump->sources->outputs, dump->end, error)))
        return -EIO;
    readers_catch_up(dump->sources->readers);
    return close_segment(dump, switch_to(dump, next, dump->end), error);
}

static int dump_history(struct dump *dump, struct error *error)
{
    readers_catch_up(dump->sources->readers);
    return outputs_write_last(dump->sources->outputs, dump->is_stamped, error);
}

static int dump_rings(struct dump *dump, struct error *error)
{
    uint64_t last = dump->sources->options->output.last_ns;
    uint64_t from = readers_copy_rings(dump->sources->readers);
    if (last && dump->end > last)
        from = MAX(from, dump->end - last);
    from = MIN(from, dump->end);
    struct segment *segment = outputs_open_segment(dump->sources->outputs, from, error);
    switch_to(dump, segment, from);
    readers_unwind_copies(dump->sources->readers, from, dump->end);
    switch_to(dump, NULL, dump->end);
    return segment ? close_segment(dump, segment, error) : -EIO;
}

int dump_write(const struct dump_sources *sources, bool is_final, struct error *error)
{
    static int (*const writers[])(struct dump *, struct error *) = {
        [HELD_IN_SEGMENT] = dump_segment,
        [HELD_IN_HISTORY] = dump_history,
        [HELD_IN_RINGS] = dump_rings,
    };
    struct dump dump = {.sources = sources,
                        .end = MIN(clock_now(), monitor_end_time(sources->monitor)),
                        .is_final = is_final,
                        .is_stamped = sources->options->output.switches || !is_final,
                        .at_switch = mem_zalloc(1, sizeof *dump.at_switch)};
    int result = writers[outputs_holding(sources->outputs)](&dump, error);
    free(dump.at_switch);
    return result;
}
