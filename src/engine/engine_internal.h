/* The part of an engine that a live capture and a replay share. Each embeds it as its first member
 * and supplies the operations. */
#ifndef ENGINE_INTERNAL_H
#define ENGINE_INTERNAL_H

#include <symtop/engine.h>

#include <pthread.h>
#include <stdatomic.h>

/* All but `facts` may be NULL. */
struct engine_operations {
    /* Fills the facts, which start zeroed, apart from the notices and symtop's own cost. */
    void (*facts)(struct engine *engine, struct run_facts *facts);
    void (*catch_up)(struct engine *engine);
    void (*set_paused)(struct engine *engine, bool paused);
    char *(*command_output)(struct engine *engine, size_t *size);
};

struct engine {
    const struct engine_operations *operations;
    struct object_store *store;
    struct profile *profile;
    uint64_t created;
    int notification_fd;
    atomic_uint notifications;

    pthread_mutex_t lock; /* guards what follows */
    VEC(char *) messages;
    struct notice notices[MAX_NOTICES];
    size_t notice_count;
};

/* engine_release() is safe after a failure too. */
int engine_init(struct engine *engine, const struct engine_operations *operations,
                const struct object_store_options *store_options, uint64_t max_memory,
                struct error *error);
void engine_release(struct engine *engine);

void engine_notify(struct engine *engine, unsigned notifications);
void engine_say(struct engine *engine, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Adds to the facts' notices, and says it the first time. It replaces one with the same code. */
void engine_add_notice(struct engine *engine, struct notice notice);
void engine_notice(struct engine *engine, const char *remedy, const char *cause_format, ...)
    __attribute__((format(printf, 3, 4)));

#endif
