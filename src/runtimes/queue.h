/* Samples that need a read of their process, and the thread that does those reads. The thread
 * starts with the first sample. */
#ifndef RUNTIMES_QUEUE_H
#define RUNTIMES_QUEUE_H

#include "functions.h"
#include "images.h"

#include <symtop/late_unwinding.h>
#include <symtop/tasks.h>

struct queue;
struct queued_sample;

struct queue *queue_new(struct images *images, struct functions *functions,
                        struct object_store *store);
/* Returns false, and frees nothing, if its thread is stuck in a read. */
bool queue_free(struct queue *queue);

struct read_request {
    const struct thread *thread;
    const struct batch_sample *fields;
    const struct sample_record *record; /* NULL for a snapshot */
    bool is_wait;
    const struct unwound_stack *native;
    struct process_name process;
    struct image *image;              /* NULL if the process is yet to be opened */
    struct runtime_sighting sighting; /* for that case */
    const uint8_t *note;              /* NULL to read the frames from outside */
    size_t note_size;
    uint16_t misc; /* of the record */
    uint32_t copy_end;
};

/* Copies what it needs. Returns NULL if the queue is full. A stack runtime's samples are in no
 * hurry, and wait for queue_end_round(). */
struct queued_sample *queue_add(struct queue *queue, const struct read_request *request);

void queue_end_round(struct queue *queue, uint64_t now);

uint64_t queued_sample_time(const struct queued_sample *queued);

/* Waits a short, bounded time for the thread to run out of work. */
void queue_flush(struct queue *queue);

/* If the sample is ready, has waited too long, or is wanted `at_once`, adds it to the batch, ends
 * the caller's hold on it, and returns true. `batch` may be NULL. `unwinding` gets a tid
 * of 0 unless the sample is a stack runtime's. */
bool queue_take(struct queue *queue, struct queued_sample *queued, bool at_once, uint64_t now,
                struct batch *batch, struct late_unwinding *unwinding);

#endif
