/* Writing the files of -o, at a dump or at the end, while the readers go on. */
#include "live_internal.h"
#include "outputs.h"
#include "readers.h"

#include <errno.h>

/* Makes a new segment the current one, knowing the threads and the pauses. */
static struct segment *switch_to(struct live *live, struct segment *next, uint64_t from)
{
    pthread_rwlock_wrlock(&live->map_lock);
    /* Only a pause of every event is one for the files. */
    if (live->plan.event_count == 1 || pausing_is_total(live)) {
        vec_each (pause, &live->pauses[0].pauses) {
            if (pause->to <= from)
                continue;
            outputs_pause_segment(live->outputs, next, true, MAX(pause->from, from));
            if (pause->to != TIME_NEVER)
                outputs_pause_segment(live->outputs, next, false, pause->to);
        }
    }
    struct run_facts facts = {0};
    readers_describe(live->readers, &facts);
    struct segment *before = outputs_swap_segment(live->outputs, next, &facts);
    if (next) {
        follow_announce_all(live);
        follow_publish(live);
    }
    pthread_rwlock_unlock(&live->map_lock);
    return before;
}

static int dump_rings(struct live *live, bool stamped, struct error *error)
{
    uint64_t end = MIN(clock_now(), live->end), last = live->options->output.last_ns;
    uint64_t from = readers_copy_rings(live->readers);
    if (last && end > last)
        from = MAX(from, end - last);
    from = MIN(from, end);
    struct segment *segment = outputs_open_segment(live->outputs, from, error);
    switch_to(live, segment, from);
    readers_unwind_copies(live->readers, from, end);
    switch_to(live, NULL, end);
    return segment ? outputs_close_segment(live->outputs, segment, end, stamped, error) : -EIO;
}

static int dump_segment(struct live *live, bool is_final, bool stamped, struct error *error)
{
    uint64_t end = MIN(clock_now(), live->end);
    struct segment *next = NULL;
    if (!is_final && !(next = outputs_open_segment(live->outputs, end, error)))
        return -EIO;
    readers_catch_up(live->readers);
    return outputs_close_segment(live->outputs, switch_to(live, next, end), end, stamped, error);
}

int dump_write(struct live *live, bool is_final, struct error *error)
{
    const struct output_options *output = &live->options->output;
    bool stamped = output->switches || !is_final;
    if (!output->files.count)
        return 0;
    if (live->options->sampling.overwrite)
        return dump_rings(live, stamped, error);
    if (!output->last_ns)
        return dump_segment(live, is_final, stamped, error);
    readers_catch_up(live->readers);
    return outputs_write_last(live->outputs, stamped, error);
}
