#include "engine_internal.h"

#include <symtop/clock.h>
#include <symtop/formats.h>
#include <symtop/pending_output.h>
#include <symtop/text.h>

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Past this the oldest go, so that a consumer that is stuck costs no memory. */
#define MAX_MESSAGES 256

static void names_arrived(void *engine)
{
    engine_notify(engine, NOTIFY_NAMES);
}

int engine_init(struct engine *engine, const struct engine_operations *operations,
                const struct object_store_options *store_options, uint64_t max_memory,
                struct error *error)
{
    *engine = (struct engine){.operations = operations, .created = clock_now()};
    pthread_mutex_init(&engine->lock, NULL);
    engine->notification_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (engine->notification_fd < 0)
        return error_set(error, errno, "cannot create an eventfd: %m");
    engine->store = object_store_new(store_options);
    object_store_on_change(engine->store, names_arrived, engine);
    engine->profile = profile_new(engine->store, max_memory);
    return 0;
}

void engine_release(struct engine *engine)
{
    profile_free(engine->profile);
    object_store_free(engine->store);
    if (engine->notification_fd >= 0)
        close(engine->notification_fd);
    vec_each (text, &engine->messages)
        free(*text);
    vec_free(&engine->messages);
    pthread_mutex_destroy(&engine->lock);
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

void engine_notice(struct engine *engine, const char *remedy, const char *cause_format, ...)
{
    struct notice notice = {0};
    va_list arguments;
    va_start(arguments, cause_format);
    vsnprintf(notice.cause, sizeof notice.cause, cause_format, arguments);
    va_end(arguments);
    text_copy(notice.remedy, sizeof notice.remedy, remedy);
    text_copy(notice.code, sizeof notice.code, remedy);
    engine_add_notice(engine, notice);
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
    engine->operations->facts(engine, facts);
    facts->own_cpu_ns = clock_own_cpu();
    facts->elapsed_ns = clock_now() - engine->created;
    pthread_mutex_lock(&engine->lock);
    facts->notice_count = engine->notice_count;
    memcpy(facts->notices, engine->notices, sizeof facts->notices);
    pthread_mutex_unlock(&engine->lock);
}

void engine_catch_up(struct engine *engine)
{
    if (engine->operations->catch_up)
        engine->operations->catch_up(engine);
    object_store_poll(engine->store);
}

void engine_want_kernel_names(struct engine *engine)
{
    object_store_want_kernel_names(engine->store);
}

void engine_set_paused(struct engine *engine, bool paused)
{
    if (engine->operations->set_paused)
        engine->operations->set_paused(engine, paused);
}

char *engine_command_output(struct engine *engine, size_t *size)
{
    *size = 0;
    return engine->operations->command_output ? engine->operations->command_output(engine, size)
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
    engine_facts(engine, &facts);
    pending_output_begin(path);
    int result =
        format_save(format, &(struct report){engine->profile, query, style, &facts}, path, error);
    pending_output_end(path);
    return result;
}
