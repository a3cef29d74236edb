/* A program image that holds a runtime: what one exec made, in the process and all its forks. */
#ifndef RUNTIMES_IMAGE_H
#define RUNTIMES_IMAGE_H

#include "bpf/protocol.h"
#include "runtime.h"

#include <stdatomic.h>

/* For one version of one runtime. */
struct runtime_counts {
    _Atomic uint64_t processes, samples, resolved;
    atomic_bool is_readable, has_helper;
    /* The samples with a note, and those without: before the helper had their image, and after. */
    _Atomic uint64_t noted, early, unnoted;
};

/* Only the atomic fields change once an image can be found. */
struct image {
    uint32_t id; /* from 1, never reused */
    struct image_key key;
    const struct runtime *runtime;
    struct interpreter interpreter;
    uint64_t code_address; /* somewhere in the interpreter's object */
    bool is_readable;
    struct runtime_counts *counts;
    _Atomic uint64_t exact_since; /* when the helper got it, or TIME_NEVER */
    _Atomic uint32_t references;
};

/* Takes a use of the object. The caller has the one reference. */
struct image *image_new(const struct runtime *runtime, struct object *object, uint64_t bias);
/* Both accept NULL. */
struct image *image_ref(struct image *image);
void image_unref(struct image *image);

/* Sets the splice's places as the runtime wants them. */
void image_place(const struct image *image, struct splice *splice);

/* Counts a sample, if it was taken inside the interpreter. */
void image_count_sample(const struct image *image, const struct unwound_stack *native,
                        bool has_names);

/* Returns false where the process is gone or may not be inspected. `parent` may be NULL. */
bool image_key_of_process(int32_t pid, struct image_key *key, int32_t *parent);

#endif
