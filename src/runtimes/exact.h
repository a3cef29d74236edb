/* Sets up exact frames: loads the BPF helper when the first image comes, and keeps it told of the
 * images. Loading takes a while, so it has a thread of its own. Where it fails, a notice says why.
 */
#ifndef RUNTIMES_EXACT_H
#define RUNTIMES_EXACT_H

#include "image.h"

#include <symtop/ring.h>
#include <symtop/runtimes_options.h>

struct exact;

struct exact *exact_new(const struct runtimes_options *options);
void exact_free(struct exact *exact);

/* As runtimes_add_rings(). */
void exact_add_rings(struct exact *exact, size_t ring_set, const struct perf_event_attr *attr,
                     const struct ring *rings, size_t count);

/* One thread calls both. The image's `exact_since` tells when the first has taken effect. */
void exact_add_image(struct exact *exact, struct image *image);
void exact_remove_image(struct exact *exact, struct image *image);

#endif
