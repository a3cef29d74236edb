/* Turns the names in folded stacks into frames and threads, within the bound on memory. Once names
 * fill their part of it, only a leaf that keeps recurring gets a new one. */
#ifndef FORMATS_FOLDED_NAMES_H
#define FORMATS_FOLDED_NAMES_H

#include <symtop/recording_sink.h>

struct folded_names;

struct folded_names *folded_names_new(const struct recording_sink *sink);
void folded_names_free(struct folded_names *names);

/* Sets the sample's thread from its name, and pushes its frames, leaf first, for as long as they
 * have names. `fields` are the sample's `depth` functions, outermost first, and are changed. */
void folded_names_resolve(struct folded_names *names, char **fields, struct batch_sample *sample,
                          struct batch *batch);
/* The lines that lost a name. */
uint64_t folded_names_dropped(const struct folded_names *names);

#endif
