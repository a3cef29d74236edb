/* Where a recording's contents go. What the calls point at lasts only as long as the call. */
#ifndef SYMTOP_RECORDING_SINK_H
#define SYMTOP_RECORDING_SINK_H

#include <symtop/batch.h>
#include <symtop/records.h>
#include <symtop/run.h>
#include <symtop/stack_tree.h>

struct recording_sink {
    void *context;
    /* NULL for a survey: samples then come without frames, and folded stacks give none. */
    struct object_store *store;
    uint64_t max_memory;
    /* Once a recording: after the first `describe`, and before any sample, batch, pause or advance.
     */
    void (*begin)(void *context, uint64_t origin, const struct event_info *events, size_t count);
    /* The samples from `from` to `to` have no finer times. Before them; may be NULL. */
    void (*set_bucket)(void *context, uint64_t from, uint64_t to);
    void (*add)(void *context, const struct batch *batch);
    /* As profile_add_tree(); may be NULL. */
    void (*add_tree)(void *context, const struct batch *batch, const struct stack_tree *tree);
    void (*set_paused)(void *context, bool paused, uint64_t time);
    void (*set_event_paused)(void *context, size_t event, bool paused, uint64_t time);
    void (*advance)(void *context, uint64_t time);
    /* What the recording says of its run; replaces what it said before. */
    void (*describe)(void *context, const struct run_facts *facts);
    void (*warn)(void *context, const struct notice *notice);
    /* Another recording follows in the same file. */
    void (*next_part)(void *context);

    void (*side_band)(void *context, const struct record *record);
    void (*sample)(void *context, const struct record *record, size_t event, uint64_t weight);
};

#endif
