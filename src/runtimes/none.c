/* Until the runtimes' framework is in place, every stack stays native. */
#include <symtop/clock.h>
#include <symtop/runtimes.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
struct runtimes *runtimes_new(const struct runtimes_options *options)
{
    return NULL;
}
void runtimes_free(struct runtimes *runtimes)
{
}
void runtimes_add_rings(struct runtimes *runtimes, size_t ring_set,
                        const struct perf_event_attr *attr, const struct ring *rings, size_t count)
{
}
void runtimes_forget_thread(struct runtimes *runtimes, const struct thread *thread)
{
}
void runtimes_facts(struct runtimes *runtimes, struct run_facts *facts)
{
}
bool runtime_note_take(struct runtime_note *note, const struct record_layout *layout,
                       const struct perf_event_header *record)
{
    return false;
}
void runtime_note_free(struct runtime_note *note)
{
}
struct runtime_reader *runtime_reader_new(struct runtimes *runtimes)
{
    return NULL;
}
void runtime_reader_free(struct runtime_reader *reader)
{
}
void runtime_reader_prepare(struct runtime_reader *reader, struct unwinder *unwinder,
                            const struct thread *thread, uint64_t time)
{
}
bool runtime_reader_splice(struct runtime_reader *reader, const struct runtime_sample *sample,
                           struct unwound_stack *stack)
{
    return true;
}
void runtime_reader_collect(struct runtime_reader *reader, bool all, struct batch *batch)
{
}
uint64_t runtime_reader_oldest(const struct runtime_reader *reader)
{
    return TIME_NEVER;
}
uint64_t runtime_reader_deadline(const struct runtime_reader *reader, uint64_t now)
{
    return TIME_NEVER;
}
