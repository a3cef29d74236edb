/* The side of an engine that its source of samples uses: a live capture, or a replay. Every
 * function but the first two is thread-safe. */
#ifndef SYMTOP_ENGINE_SOURCE_H
#define SYMTOP_ENGINE_SOURCE_H

#include <symtop/error.h>
#include <symtop/objects.h>
#include <symtop/run.h>

struct engine;

/* All but `facts` may be NULL. */
struct engine_operations {
    /* Fills the facts, which start zeroed, apart from symtop's own cost and the engine's notices.
     */
    void (*facts)(void *source, struct run_facts *facts);
    void (*catch_up)(void *source);
    void (*set_paused)(void *source, bool paused);
    char *(*command_output)(void *source, size_t *size);
};

struct engine *engine_new(const struct engine_operations *operations, void *source,
                          const struct object_store_options *store_options, uint64_t max_memory,
                          struct error *error);
void engine_free(struct engine *engine);

void *engine_source(struct engine *engine);
struct object_store *engine_store(struct engine *engine);

void engine_notify(struct engine *engine, unsigned notifications);
/* Whether NOTIFY_QUIT has been raised. */
bool engine_is_quitting(struct engine *engine);
void engine_say(struct engine *engine, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds to the facts' notices, and says it the first time. It replaces one with the same code. */
void engine_add_notice(struct engine *engine, struct notice notice);
#define engine_notice(engine, ...) engine_add_notice(engine, notice_make(__VA_ARGS__))

#endif
