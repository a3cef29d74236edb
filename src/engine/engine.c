#include <symtop/engine.h>
#include <symtop/engine_source.h>

#include <symtop/clock.h>
#include <symtop/comparison.h>
#include <symtop/formats.h>
#include <symtop/text.h>

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Past this the oldest go, so that a consumer that is stuck costs no memory. */
#define MAX_MESSAGES 256

struct engine {
    const struct engine_operations *operations;
    void *source;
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

static void names_arrived(void *engine)
{
    engine_notify(engine, NOTIFY_NAMES);
}

static void raise_notice(void *engine, const struct notice *notice)
{
    engine_add_notice(engine, *notice);
}

struct engine *engine_new(const struct engine_operations *operations, void *source,
                          const struct object_store_options *store_options, uint64_t max_memory,
                          struct error *error)
{
    int notification_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (notification_fd < 0) {
        error_set(error, errno, "cannot create an eventfd: %m");
        return NULL;
    }
    struct engine *engine = mem_zalloc(1, sizeof *engine);
    *engine = (struct engine){.operations = operations,
                              .source = source,
                              .store = object_store_new(store_options),
                              .created = clock_now(),
                              .notification_fd = notification_fd,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    object_store_on_change(engine->store, names_arrived, engine);
    object_store_on_notice(engine->store, raise_notice, engine);
    engine->profile = profile_new(engine->store, max_memory);
    return engine;
}

void engine_free(struct engine *engine)
{
    if (!engine)
        return;
    profile_free(engine->profile);
    object_store_free(engine->store);
    close(engine->notification_fd);
    vec_each (text, &engine->messages)
        free(*text);
    vec_free(&engine->messages);
    pthread_mutex_destroy(&engine->lock);
    free(engine);
}

void *engine_source(struct engine *engine)
{
    return engine->source;
}

struct object_store *engine_store(struct engine *engine)
{
    return engine->store;
}

bool engine_is_quitting(struct engine *engine)
{
    return engine->notifications & NOTIFY_QUIT;
}

void engine_notify(struct engine *engine, unsigned notifications)
{
    if (notifications & ~atomic_fetch_or(&engine->notifications, notifications))
        eventfd_write(engine->notification_fd, 1);
}

void engine_request_quit(struct engine *engine)
{
    engine_notify(engine, NOTIFY_QUIT);
}

int engine_notification_fd(struct engine *engine)
{
    return engine->notification_fd;
}

unsigned engine_take_notifications(struct engine *engine)
{
    eventfd_t ignored;
    eventfd_read(engine->notification_fd, &ignored);
    return atomic_fetch_and(&engine->notifications, NOTIFY_QUIT);
}

static char *pop_message(struct engine *engine)
{
    if (!engine->messages.count)
        return NULL;
    char **texts = engine->messages.items, *oldest = texts[0];
    memmove(texts, texts + 1, --engine->messages.count * sizeof *texts);
    return oldest;
}

char *engine_take_message(struct engine *engine)
{
    pthread_mutex_lock(&engine->lock);
    char *text = pop_message(engine);
    pthread_mutex_unlock(&engine->lock);
    return text;
}

void engine_say(struct engine *engine, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&engine->lock);
    if (engine->messages.count == MAX_MESSAGES)
        free(pop_message(engine));
    vec_push(&engine->messages, mem_strdup(text));
    pthread_mutex_unlock(&engine->lock);
    engine_notify(engine, NOTIFY_MESSAGE);
}

static bool is_same_notice(const struct notice *a, const struct notice *b)
{
    return strcmp(a->code, b->code) == 0 && (*a->code || strcmp(a->cause, b->cause) == 0);
}

void engine_add_notice(struct engine *engine, struct notice notice)
{
    pthread_mutex_lock(&engine->lock);
    size_t i = 0;
    while (i < engine->notice_count && !is_same_notice(&engine->notices[i], &notice))
        i++;
    bool is_new = i == engine->notice_count;
    if (i < MAX_NOTICES) {
        engine->notices[i] = notice;
        engine->notice_count += is_new;
    }
    pthread_mutex_unlock(&engine->lock);
    if (is_new) {
        engine_say(engine, "%s; %s", notice.cause, notice.remedy);
        engine_notify(engine, NOTIFY_STATE);
    }
}

struct profile *engine_profile(struct engine *engine)
{
    return engine->profile;
}

void engine_facts(struct engine *engine, struct run_facts *facts)
{
    memset(facts, 0, sizeof *facts);
    engine->operations->facts(engine->source, facts);
    facts->own_cpu_ns = clock_own_cpu();
    facts->elapsed_ns = clock_now() - engine->created;
    pthread_mutex_lock(&engine->lock);
    for (size_t i = 0; i < engine->notice_count && facts->notice_count < MAX_NOTICES; i++)
        facts->notices[facts->notice_count++] = engine->notices[i];
    pthread_mutex_unlock(&engine->lock);
    profile_notices(engine->profile, facts);
}

void engine_catch_up(struct engine *engine)
{
    if (engine->operations->catch_up)
        engine->operations->catch_up(engine->source);
    object_store_poll(engine->store);
}

void engine_want_kernel_names(struct engine *engine)
{
    object_store_want_kernel_names(engine->store);
}

void engine_set_paused(struct engine *engine, bool paused)
{
    if (engine->operations->set_paused)
        engine->operations->set_paused(engine->source, paused);
}

char *engine_command_output(struct engine *engine, size_t *size)
{
    *size = 0;
    return engine->operations->command_output
               ? engine->operations->command_output(engine->source, size)
               : NULL;
}

int engine_check_save(const char *path, struct error *error)
{
    return format_by_path(path, error) ? format_check_path(path, error) : -EINVAL;
}

int engine_save(struct engine *engine, const struct query *query, const struct table_style *style,
                const char *path, struct error *error)
{
    const struct format *format = format_by_path(path, error);
    if (!format)
        return -EINVAL;
    struct run_facts facts;
    profile_hold(engine->profile, query);
    engine_facts(engine, &facts);
    int result = format_save(
        format, &(struct report){engine->profile, query, style, &facts, .fail_above = NO_LIMIT},
        path, error);
    profile_release(engine->profile);
    return result;
}
