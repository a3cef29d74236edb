#include "file.h"

#include <symtop/clock.h>
#include <symtop/text.h>

#include <errno.h>
#include <fcntl.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#define APPLICATION_ID 0x73796d74 /* "symt" */
#define BUSY_MS 2000
#define MAX_BLOB_SIZE (256 << 20)
#define LAST_MS INT64_C(4600000000000) /* in the year 2115 */
#define LONGEST_BUCKET_MS INT64_C(86400000)
#define MAX_TOTAL (INT64_C(1) << 52)
#define TEXT_OF(macro) QUOTED(macro)
#define QUOTED(text) #text

static const char schema[] =
    "PRAGMA application_id = " TEXT_OF(APPLICATION_ID) "; PRAGMA user_version = " TEXT_OF(
        STORE_VERSION) ";"
                       "CREATE TABLE run (coarseness, host, target, command, scope, has_stacks, "
                       "stack_bytes);"
                       "CREATE TABLE events (id INTEGER PRIMARY KEY, name, type, config, "
                       "frequency, period, is_time,"
                       "  user_only, kernel_only, wall);"
                       "CREATE TABLE notices (code, cause, remedy);"
                       "CREATE TABLE runtimes (name, version, method, processes);"
                       "CREATE TABLE totals (bucket, event, start_ms, end_ms, sampled_ms, samples, "
                       "running, runnable,"
                       "  blocked, lost, PRIMARY KEY (bucket, event)) WITHOUT ROWID;"
                       "CREATE TABLE buckets (id INTEGER PRIMARY KEY, definitions, counts);";

struct store_file {
    sqlite3 *database;
    char *path;
    struct file_head head;
    bool is_written, is_draft;
    uint32_t last_bucket;
    sqlite3_stmt *add_bucket, *add_totals, *read_bucket;
};

static int fail(const struct store_file *file, struct error *error)
{
    int code = sqlite3_errcode(file->database), system = sqlite3_system_errno(file->database);
    bool is_system = (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && system;
    int result = code == SQLITE_FULL ? ENOSPC
                 : is_system         ? system
                 : file->is_written  ? EIO
                                     : EBADMSG;
    return error_set(error, result, "%s: %s", text_file_name(file->path),
                     is_system ? strerror(system) : sqlite3_errmsg(file->database));
}

/* `types` has a letter for each value: i for a uint64_t, t for a text, b for a struct blob. */
static bool run_with(sqlite3_stmt *statement, const char *types, va_list values)
{
    for (int i = 1; *types; i++, types++) {
        if (*types == 'i') {
            sqlite3_bind_int64(statement, i, (sqlite3_int64)va_arg(values, uint64_t));
        } else if (*types == 't') {
            sqlite3_bind_text(statement, i, va_arg(values, const char *), -1, SQLITE_STATIC);
        } else {
            const struct blob *blob = va_arg(values, const struct blob *);
            sqlite3_bind_blob64(statement, i, blob->items, blob->count, SQLITE_STATIC);
        }
    }
    sqlite3_step(statement);
    return sqlite3_reset(statement) == SQLITE_OK;
}

/* `kept`, unless NULL, holds the statement from one call to the next. */
static bool run(struct store_file *file, sqlite3_stmt **kept, const char *sql, const char *types,
                ...)
{
    sqlite3_stmt *own = NULL, **statement = kept ? kept : &own;
    if (!*statement && sqlite3_prepare_v2(file->database, sql, -1, statement, NULL) != SQLITE_OK)
        return false;
    va_list values;
    va_start(values, types);
    bool is_done = run_with(*statement, types, values);
    va_end(values);
    if (own)
        sqlite3_finalize(own);
    return is_done;
}

static bool execute(struct store_file *file, const char *sql)
{
    return sqlite3_exec(file->database, sql, NULL, NULL, NULL) == SQLITE_OK;
}

/* The file may be another user's, so its schema gets to run nothing. */
static struct store_file *connect_to(const char *path, int mode, bool *is_open)
{
    struct store_file *file = mem_zalloc(1, sizeof *file);
    file->path = mem_strdup(path);
    *is_open =
        sqlite3_open_v2(path, &file->database, mode | SQLITE_OPEN_NOFOLLOW | SQLITE_OPEN_NOMUTEX,
                        NULL) == SQLITE_OK;
    sqlite3 *database = mem_checked(file->database);
    sqlite3_db_config(database, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(database, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
    sqlite3_drop_modules(database, NULL);
    sqlite3_limit(database, SQLITE_LIMIT_LENGTH, MAX_BLOB_SIZE);
    sqlite3_busy_timeout(database, BUSY_MS);
    return file;
}

void store_file_close(struct store_file *file)
{
    if (!file)
        return;
    sqlite3_finalize(file->add_bucket);
    sqlite3_finalize(file->add_totals);
    sqlite3_finalize(file->read_bucket);
    /* It then opens without files beside it. With a reader at work, it just stays as it is. */
    sqlite3_busy_timeout(file->database, 0);
    if (file->is_written && !file->is_draft)
        execute(file, "PRAGMA journal_mode = DELETE");
    sqlite3_close(file->database);
    free(file->path);
    free(file);
}

void store_file_recover(const char *path)
{
    bool is_open;
    struct store_file *file = connect_to(path, SQLITE_OPEN_READWRITE, &is_open);
    file->is_written = is_open;
    store_file_close(file);
}

/* --- Writing --- */

int store_file_create(const char *path, const struct file_head *head, bool is_draft,
                      struct store_file **file, struct error *error)
{
    /* SQLite gives its logs the mode of the file. */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set(error, errno, "%s: %m", text_file_name(path));
    close(fd);
    bool is_open;
    struct store_file *made = connect_to(path, SQLITE_OPEN_READWRITE, &is_open);
    made->head = *head;
    made->is_written = true;
    made->is_draft = is_draft;
    /* Small pages waste less behind each blob. */
    if (is_open && execute(made, "PRAGMA page_size = 1024; PRAGMA cache_size = 64") &&
        execute(made, is_draft
                          ? "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF"
                          : "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                            "PRAGMA wal_autocheckpoint = 64; PRAGMA journal_size_limit = 98304")) {
        *file = made;
        return 0;
    }
    int result = fail(made, error);
    store_file_close(made);
    unlink(path);
    return result;
}

static bool write_head(struct store_file *file)
{
    bool is_done = execute(file, schema);
    for (uint64_t i = 0; i < file->head.event_count && is_done; i++) {
        const struct event_info *event = &file->head.events[i];
        is_done =
            run(file, NULL, "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                "itiiiiiiii", i, event->name, (uint64_t)event->type, event->config,
                event->frequency, event->period, (uint64_t)event->weight_is_time,
                (uint64_t)event->user_only, (uint64_t)event->kernel_only, (uint64_t)event->wall);
    }
    return is_done;
}

static bool write_facts(struct store_file *file, const struct run_facts *facts)
{
    bool is_done = execute(file, "DELETE FROM run; DELETE FROM notices; DELETE FROM runtimes") &&
                   run(file, NULL, "INSERT INTO run VALUES (?, ?, ?, ?, ?, ?, ?)", "ittttii",
                       (uint64_t)file->head.coarseness, facts->host, facts->target, facts->command,
                       facts->scope, (uint64_t)facts->has_stacks, (uint64_t)facts->stack_bytes);
    for (size_t i = 0; i < facts->notice_count && is_done; i++) {
        const struct notice *notice = &facts->notices[i];
        is_done = run(file, NULL, "INSERT INTO notices VALUES (?, ?, ?)", "ttt", notice->code,
                      notice->cause, notice->remedy);
    }
    for (size_t i = 0; i < facts->runtime_count && is_done; i++) {
        const struct runtime_facts *runtime = &facts->runtimes[i];
        is_done = run(file, NULL, "INSERT INTO runtimes VALUES (?, ?, ?, ?)", "ttii", runtime->name,
                      runtime->version, (uint64_t)runtime->method, runtime->processes);
    }
    return is_done;
}

static bool write_totals(struct store_file *file, uint64_t bucket, uint64_t event,
                         const struct bucket_totals *totals)
{
    uint64_t start = totals->span.from / NS_PER_MS,
             end = MAX(totals->span.to / NS_PER_MS, start + 1);
    uint64_t unsampled = totals->span.to - totals->span.from - totals->sampled_ns;
    return run(file, &file->add_totals, "INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
               "iiiiiiiiii", bucket, event, start, end,
               end - start - MIN(unsampled / NS_PER_MS, end - start), totals->samples,
               totals->weights[STATE_RUNNING], totals->weights[STATE_RUNNABLE],
               totals->weights[STATE_BLOCKED], totals->lost);
}

int store_file_append(struct store_file *file, const struct bucket_totals *totals,
                      const struct blob *definitions, const struct blob *counts,
                      const struct run_facts *facts, struct error *error)
{
    uint64_t bucket = ++file->last_bucket;
    bool is_done = execute(file, "BEGIN") && (bucket > 1 || write_head(file)) &&
                   (!facts || write_facts(file, facts)) &&
                   run(file, &file->add_bucket, "INSERT INTO buckets VALUES (?, ?, ?)", "ibb",
                       bucket, definitions, counts);
    for (size_t event = 0; event < file->head.event_count && is_done; event++)
        is_done = write_totals(file, bucket, event, &totals[event]);
    if (is_done && execute(file, "COMMIT"))
        return 0;
    int result = fail(file, error);
    execute(file, "ROLLBACK");
    return result;
}

/* --- Reading --- */

static uint64_t number_at(sqlite3_stmt *row, int column)
{
    return (uint64_t)sqlite3_column_int64(row, column);
}

static void copy_text_at(sqlite3_stmt *row, int column, char *into, size_t size)
{
    const char *text = (const char *)sqlite3_column_text(row, column);
    text_copy(into, size, text ? text : "");
}

/* `take` returns false for a row that cannot be true. */
static int each_row(struct store_file *file, const char *sql,
                    bool (*take)(sqlite3_stmt *row, void *into), void *into, struct error *error)
{
    sqlite3_stmt *row;
    int state = sqlite3_prepare_v2(file->database, sql, -1, &row, NULL);
    if (state != SQLITE_OK)
        return fail(file, error);
    while ((state = sqlite3_step(row)) == SQLITE_ROW && take(row, into))
        continue;
    int result = state == SQLITE_DONE  ? 0
                 : state == SQLITE_ROW ? error_set(error, EBADMSG, "%s: it holds impossible values",
                                                   text_file_name(file->path))
                                       : fail(file, error);
    sqlite3_finalize(row);
    return result;
}

static bool take_number(sqlite3_stmt *row, void *into)
{
    *(uint64_t *)into = number_at(row, 0);
    return true;
}

static bool take_event(sqlite3_stmt *row, void *into)
{
    struct file_head *head = into;
    if (head->event_count == MAX_EVENTS)
        return false;
    struct event_info *event = &head->events[head->event_count++];
    *event = (struct event_info){.type = (uint32_t)number_at(row, 1),
                                 .config = number_at(row, 2),
                                 .frequency = number_at(row, 3),
                                 .period = number_at(row, 4),
                                 .weight_is_time = number_at(row, 5),
                                 .user_only = number_at(row, 6),
                                 .kernel_only = number_at(row, 7),
                                 .wall = number_at(row, 8)};
    copy_text_at(row, 0, event->name, sizeof event->name);
    return event->period || !(event->wall || event->weight_is_time);
}

static int read_head(struct store_file *file, struct error *error)
{
    uint64_t application = 0, version = 0, coarseness = 0;
    const char *name = text_file_name(file->path);
    /* In this order, since the daemon may commit both in between. */
    int result = each_row(file, "PRAGMA user_version", take_number, &version, error);
    if (result < 0 ||
        (result = each_row(file, "PRAGMA application_id", take_number, &application, error)) < 0)
        return result;
    if (!application && !version)
        return error_set(error, ENOENT, "%s has no bucket yet", name);
    if (application != APPLICATION_ID)
        return error_set(error, EBADMSG, "%s: it is another program's database", name);
    if (version > STORE_VERSION)
        return error_set(error, ENOTSUP, "%s: it is of version %u, and this symtop reads up to %d",
                         name, (unsigned)version, STORE_VERSION);
    result = each_row(file, "SELECT coarseness FROM run", take_number, &coarseness, error);
    file->head.coarseness = (unsigned)coarseness;
    return result < 0 ? result
                      : each_row(file,
                                 "SELECT name, type, config, frequency, period, is_time, user_only,"
                                 "  kernel_only, wall FROM events ORDER BY id",
                                 take_event, &file->head, error);
}

int store_file_open(const char *path, struct store_file **file, struct error *error)
{
    bool is_open;
    struct store_file *opened = connect_to(path, SQLITE_OPEN_READONLY, &is_open);
    int result = is_open ? read_head(opened, error) : fail(opened, error);
    if (result < 0)
        store_file_close(opened);
    *file = result < 0 ? NULL : opened;
    return result;
}

const struct file_head *store_file_head(const struct store_file *file)
{
    return &file->head;
}

static bool take_run(sqlite3_stmt *row, void *into)
{
    struct run_facts *facts = into;
    copy_text_at(row, 0, facts->host, sizeof facts->host);
    copy_text_at(row, 1, facts->target, sizeof facts->target);
    copy_text_at(row, 2, facts->command, sizeof facts->command);
    copy_text_at(row, 3, facts->scope, sizeof facts->scope);
    facts->has_stacks = number_at(row, 4);
    facts->stack_bytes = (uint32_t)number_at(row, 5);
    return true;
}

static bool take_notice(sqlite3_stmt *row, void *into)
{
    struct run_facts *facts = into;
    if (facts->notice_count == MAX_NOTICES)
        return false;
    struct notice *notice = &facts->notices[facts->notice_count++];
    copy_text_at(row, 0, notice->code, sizeof notice->code);
    copy_text_at(row, 1, notice->cause, sizeof notice->cause);
    copy_text_at(row, 2, notice->remedy, sizeof notice->remedy);
    return true;
}

static bool take_runtime(sqlite3_stmt *row, void *into)
{
    struct run_facts *facts = into;
    if (facts->runtime_count == MAX_RUNTIMES)
        return false;
    struct runtime_facts *runtime = &facts->runtimes[facts->runtime_count++];
    uint64_t method = number_at(row, 2);
    *runtime = (struct runtime_facts){.method = method > METHOD_EXACT ? METHOD_APPROXIMATE
                                                                      : (enum runtime_method)method,
                                      .processes = number_at(row, 3)};
    copy_text_at(row, 0, runtime->name, sizeof runtime->name);
    copy_text_at(row, 1, runtime->version, sizeof runtime->version);
    return true;
}

int store_file_read_facts(struct store_file *file, struct run_facts *facts, struct error *error)
{
    facts->notice_count = facts->runtime_count = 0;
    int result =
        each_row(file, "SELECT host, target, command, scope, has_stacks, stack_bytes FROM run",
                 take_run, facts, error);
    if (result == 0)
        result =
            each_row(file, "SELECT code, cause, remedy FROM notices", take_notice, facts, error);
    return result < 0 ? result
                      : each_row(file, "SELECT name, version, method, processes FROM runtimes",
                                 take_runtime, facts, error);
}

static bool take_totals(sqlite3_stmt *row, void *into)
{
    uint64_t bucket = number_at(row, 0), start = number_at(row, 2), end = number_at(row, 3);
    struct bucket_totals totals = {
        .bucket = (uint32_t)bucket,
        .event = number_at(row, 1),
        .span = {start * NS_PER_MS, end * NS_PER_MS},
        .sampled_ns = number_at(row, 4) * NS_PER_MS,
        .samples = number_at(row, 5),
        .weights = {number_at(row, 6), number_at(row, 7), number_at(row, 8)},
        .lost = number_at(row, 9)};
    uint64_t all_bits =
        totals.samples | totals.lost | totals.weights[0] | totals.weights[1] | totals.weights[2];
    bool is_possible = bucket - 1 < INT32_MAX && totals.event < MAX_EVENTS && start < end &&
                       end < LAST_MS && end - start <= LONGEST_BUCKET_MS &&
                       number_at(row, 4) <= end - start && all_bits < MAX_TOTAL;
    if (is_possible)
        vec_push((struct totals_list *)into, totals);
    return is_possible;
}

int store_file_read_totals(struct store_file *file, uint32_t after, struct totals_list *list,
                           struct error *error)
{
    char sql[192];
    snprintf(
        sql, sizeof sql,
        "SELECT bucket, event, start_ms, end_ms, sampled_ms, samples, running, runnable, blocked,"
        " lost FROM totals WHERE bucket > %u ORDER BY bucket, event",
        after);
    return each_row(file, sql, take_totals, list, error);
}

static struct cursor blob_at(sqlite3_stmt *row, int column)
{
    const void *bytes = sqlite3_column_blob(row, column);
    return cursor_over(bytes, (size_t)sqlite3_column_bytes(row, column));
}

int store_file_refuse_bucket(const struct store_file *file, uint32_t bucket, struct error *error)
{
    return error_set(error, EBADMSG, "%s: its bucket %u is damaged", text_file_name(file->path),
                     bucket);
}

int store_file_read_bucket(struct store_file *file, uint32_t bucket, struct cursor *definitions,
                           struct cursor *counts, struct error *error)
{
    if (!file->read_bucket &&
        sqlite3_prepare_v2(file->database, "SELECT definitions, counts FROM buckets WHERE id = ?",
                           -1, &file->read_bucket, NULL) != SQLITE_OK)
        return fail(file, error);
    sqlite3_reset(file->read_bucket);
    sqlite3_bind_int64(file->read_bucket, 1, bucket);
    int state = sqlite3_step(file->read_bucket);
    if (state != SQLITE_ROW)
        return state == SQLITE_DONE ? store_file_refuse_bucket(file, bucket, error)
                                    : fail(file, error);
    *definitions = blob_at(file->read_bucket, 0);
    *counts = blob_at(file->read_bucket, 1);
    return 0;
}
