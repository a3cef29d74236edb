/* A source of samples as its consumers see it: a live capture or a recording, filling a profile on
 * threads of its own. Every function here is thread-safe, and only engine_save() is slow. */
#ifndef SYMTOP_ENGINE_H
#define SYMTOP_ENGINE_H

#include <symtop/error.h>
#include <symtop/query.h>
#include <symtop/run.h>

struct engine;

struct profile *engine_profile(struct engine *engine);
void engine_facts(struct engine *engine, struct run_facts *facts);

enum engine_notification {
    NOTIFY_FIRST_SAMPLES = 1 << 0,
    NOTIFY_NAMES = 1 << 1,   /* symbols or lines have loaded */
    NOTIFY_STATE = 1 << 2,   /* the facts' state, progress or notices changed */
    NOTIFY_MESSAGE = 1 << 3, /* see engine_take_message() */
    NOTIFY_OUTPUT = 1 << 4,  /* the launched command wrote something */
    NOTIFY_QUIT = 1 << 5,    /* a signal, --duration, `stop` or a failure ends the run */
};

/* Raises NOTIFY_QUIT. Safe in a signal handler. */
void engine_request_quit(struct engine *engine);

/* Readable while there are notifications. */
int engine_notification_fd(struct engine *engine);
/* Returns and clears the notifications; NOTIFY_QUIT stays. */
unsigned engine_take_notifications(struct engine *engine);
/* The next line for the user, such as "sampling paused", to be freed; or NULL. Untrusted. */
char *engine_take_message(struct engine *engine);

/* Brings the history up to this moment. Call it before a refresh. */
void engine_catch_up(struct engine *engine);

/* Listing its symbols costs the kernel more than all else in a short run, so a live screen gets
 * uncached ones only after this call. NOTIFY_NAMES tells when. */
void engine_want_kernel_names(struct engine *engine);
/* Takes effect shortly; NOTIFY_STATE tells when. Does nothing to a recording. */
void engine_set_paused(struct engine *engine, bool paused);

/* A copy of the launched command's latest output, to be freed. Untrusted, and not terminated. */
char *engine_command_output(struct engine *engine, size_t *size);

/* Tells whether engine_save() knows the format and could write there. Changes nothing. */
int engine_check_save(const char *path, struct error *error);
/* Writes the selection in the format that the path's ending names. */
int engine_save(struct engine *engine, const struct query *query, const struct table_style *style,
                const char *path, struct error *error);

#endif
