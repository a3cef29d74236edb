/* From the thread map and raw samples to batches, for a live capture and a replay alike. */
#ifndef SYMTOP_RESOLVE_H
#define SYMTOP_RESOLVE_H

#include <symtop/batch.h>
#include <symtop/tasks.h>
#include <symtop/unwind.h>

struct thread_update thread_update_of(const struct thread *thread);

/* An entry with the thread's serial, and its name at that time. */
struct batch_sample thread_sample(const struct thread *thread, uint64_t time);

/* All of a sample's entry but its stack. */
struct batch_sample sample_fields(const struct record *record, const struct thread *thread,
                                  size_t event, uint64_t weight);

/* Unwinds the sample and adds it to the batch. */
void resolve_sample(struct unwinder *unwinder, const struct record *record,
                    const struct thread *thread, size_t event, uint64_t weight,
                    struct batch *batch);

#endif
