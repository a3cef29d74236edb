/* The sink of a replay's recordings: it finds each part's place, has it loaded, and keeps the facts
 * of them all. Only merger_facts() may be called on another thread. */
#ifndef REPLAY_MERGER_H
#define REPLAY_MERGER_H

#include "part.h"

#include <symtop/engine.h>
#include <symtop/recording_sink.h>
#include <symtop/replay_options.h>

struct merger;

/* The options must outlive it. `abandon` ends a load that has failed. */
struct merger *merger_new(struct engine *engine, const struct replay_options *options,
                          void (*abandon)(struct engine *engine));
void merger_free(struct merger *merger);

/* For a survey to fill. Without one, parts are placed as they come, and none can precede the first
 * or bring another event. */
struct part_list *merger_parts(struct merger *merger);
/* After the survey. */
int merger_arrange(struct merger *merger, struct error *error);

/* `name` stands for the target where the recording names none. */
struct recording_sink merger_open_input(struct merger *merger, size_t input, const char *name);
int merger_close_input(struct merger *merger, struct error *error);
/* Adds the notices about the whole. */
int merger_finish(struct merger *merger, struct error *error);

void merger_facts(struct merger *merger, struct run_facts *facts);

#endif
