#include "json_values.h"

#include "counts.h"

#include <symtop/text.h>
#include <symtop/when.h>

#include <errno.h>
#include <math.h>

void put(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, mem_checked(value)) != 0)
        mem_checked(NULL);
}

json_t *put_child(json_t *object, const char *key, json_t *child)
{
    put(object, key, child);
    return child;
}

json_t *append_object(json_t *array)
{
    json_t *object = mem_checked(json_object());
    return mem_checked(json_array_append_new(array, object) == 0 ? object : NULL);
}

void put_string(json_t *object, const char *key, const char *text)
{
    char *clean = text_cleaned(text ? text : "");
    put(object, key, json_string(clean));
    free(clean);
}

void put_count(json_t *object, const char *key, uint64_t count)
{
    put(object, key, json_integer((json_int_t)MIN(count, INT64_MAX)));
}

void put_real(json_t *object, const char *key, double value)
{
    put(object, key, json_real(round(value * 1000) / 1000));
}

void put_keys(json_t *object, const struct row *row, unsigned keys)
{
    if (row->function)
        put_string(object, "name", row->function->name);
    if (row->module)
        put_string(object, "object", row->module);
    if (row->file) {
        put_string(object, "file", row->file);
        put_count(object, "line", row->line);
    }
    if (keys & (KEY_COMM | KEY_TID))
        put_string(object, "comm", row->thread_name);
    if (keys & (KEY_PID | KEY_TID))
        put(object, "pid", json_integer(row->pid));
    if (keys & KEY_TID)
        put(object, "tid", json_integer(row->tid));
    if (keys & KEY_CPU)
        put(object, "cpu", json_integer((int32_t)row->cpu));
    if (keys & KEY_CGROUP) {
        put_string(object, "cgroup", row->facts.cgroup);
        put_string(object, "service", row->facts.service);
    }
    if (keys & KEY_USER)
        put_string(object, "user", row->facts.user);
    if (keys & KEY_TITLE)
        put_string(object, "title", row->facts.title);
    if (keys & KEY_REASON)
        put_string(object, "reason", row_reason_name(row));
}

void put_source(json_t *object, const struct report *report, struct window window)
{
    struct sample_source source = source_of(report, window);
    put_string(object, "target", source.target);
    put(object, "started_at",
        source.started_at ? json_string(time_in_iso(source.started_at).text) : json_null());
    put_string(object, "host", source.host);
    put_string(object, "command", source.command);
}

void put_notices(json_t *object, const struct run_facts *facts)
{
    json_t *notices = put_child(object, "notices", json_array());
    for (size_t i = 0; i < facts->notice_count; i++) {
        json_t *notice = append_object(notices);
        put_string(notice, "code", facts->notices[i].code);
        put_string(notice, "cause", facts->notices[i].cause);
        put_string(notice, "remedy", facts->notices[i].remedy);
    }
}

int json_write_document(json_t *document, FILE *out, struct error *error)
{
    int result = json_dumpf(document, out, JSON_INDENT(1) | JSON_REAL_PRECISION(15));
    json_decref(document);
    if (result != 0 && !ferror(out))
        return error_set(error, ENOMEM, "out of memory while writing JSON");
    fputc('\n', out);
    return 0;
}
