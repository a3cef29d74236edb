#include <symtop/resolve.h>

#include <symtop/clock.h>
#include <symtop/text.h>

struct thread_update thread_update_of(const struct thread *thread)
{
    struct thread_update update = {.thread = thread->serial,
                                   .process = thread->process_serial,
                                   .parent_process = thread->parent_process_serial,
                                   .pid = thread->pid,
                                   .tid = thread->tid,
                                   .born = thread->started,
                                   .ended = thread->ended,
                                   .born_in_run = thread->born != 0};
    text_copy(update.name, sizeof update.name, thread_name_at(thread, TIME_NEVER));
    return update;
}

struct batch_sample thread_sample(const struct thread *thread, uint64_t time)
{
    struct batch_sample sample = {.time = time, .thread = thread->serial};
    text_copy(sample.thread_name, sizeof sample.thread_name, thread_name_at(thread, time));
    return sample;
}

struct batch_sample sample_fields(const struct record *record, const struct thread *thread,
                                  size_t event, uint64_t weight)
{
    struct batch_sample sample = thread_sample(thread, record->time);
    sample.weight = weight;
    sample.count = 1;
    sample.cpu = record->cpu;
    sample.event = (uint8_t)event;
    return sample;
}

void resolve_sample(struct unwinder *unwinder, const struct record *record,
                    const struct thread *thread, size_t event, uint64_t weight, struct batch *batch)
{
    struct unwound_stack stack =
        unwind_sample(unwinder, record, thread_space_at(thread, record->time));
    struct batch_sample sample = sample_fields(record, thread, event, weight);
    sample.cut = (uint8_t)stack.cut;
    batch_add_sample(batch, &sample, stack.frames, stack.depth);
}
