/* Which image each process runs. Every call is thread-safe, but only one thread opens and expires.
 * An image is returned with a reference taken. */
#ifndef RUNTIMES_IMAGES_H
#define RUNTIMES_IMAGES_H

#include "exact.h"
#include "image.h"

#include <symtop/process_memory.h>
#include <symtop/run.h>

struct images;

/* A process between two execs. */
struct process_name {
    uint32_t serial;
    int32_t pid;
    const struct address_space *space; /* only compared; an exec replaces it */
};

/* Where a sample showed a runtime's object. */
struct runtime_sighting {
    const struct runtime *runtime;
    struct frame frame;
    uint64_t address; /* of that frame in the process */
};

struct images *images_new(const struct runtimes_options *options, struct exact *exact);
void images_free(struct images *images);

/* NULL until the process has been opened or noted. */
struct image *images_of_process(struct images *images, const struct process_name *process);
/* The image that a note names, if the process maps its interpreter; otherwise NULL. */
struct image *images_of_note(struct images *images, uint32_t id, const struct process_name *process,
                             uint64_t time);
/* For unwinding: the process's image, or else one whose interpreter it maps, if that has rules for
 * generated code. */
struct image *images_with_jit_rules(struct images *images, const struct process_name *process,
                                    uint64_t time);

/* Finds or makes the process's image, which can block. Returns NULL if the process is gone or its
 * runtime is not ready. */
struct image *images_open(struct images *images, const struct process_name *process, int32_t tid,
                          const struct runtime_sighting *sighting, struct process_memory *memory);
/* Says that the process's memory may not be read. */
void images_report_refusal(struct images *images, const struct runtime *runtime, int32_t pid);

void images_forget_process(struct images *images, uint32_t serial);
/* Drops the images that nothing runs any more. Call it now and then; it can block. */
void images_expire(struct images *images);

/* A sample of a running thread has come without a note. */
void images_count_late_sample(struct images *images, const struct image *image, uint64_t time);
void images_facts(struct images *images, struct run_facts *facts);

#endif
