/* The summary for scripts. Fields may be added, but never renamed or removed. */
#include "exports.h"
#include "json_values.h"

#include <symtop/clock.h>

static void put_shares(json_t *object, const struct row *row, const struct table *table,
                       const struct event_info *event)
{
    put_count(object, "self_samples", amount_count(row->self, event));
    put_count(object, "total_samples", amount_count(row->total, event));
    put_real(object, "self_pct", amount_percent(row->self, table->totals.zoomed));
    put_real(object, "total_pct", amount_percent(row->total, table->totals.zoomed));
    put_count(object, "self_weight", row->self.weight);
    put_count(object, "total_weight", row->total.weight);
}

static json_t *list_rows(const struct report *report, const struct query *query, unsigned keys,
                         struct totals *totals)
{
    struct table table;
    query_table(report->profile, query, keys, &table);
    json_t *list = mem_checked(json_array());
    vec_each (row, &table.rows) {
        json_t *object = append_object(list);
        put_keys(object, row, keys);
        put_shares(object, row, &table, profile_event(report->profile, query->event));
    }
    *totals = table.totals;
    table_free(&table);
    return list;
}

static json_t *list_health(const struct report *report, const struct query *query)
{
    struct health health;
    query_health(report->profile, query, report->facts, &health);
    json_t *list = mem_checked(json_array());
    vec_each (row, &health.rows) {
        json_t *object = append_object(list);
        put_string(object, "problem", row->cut ? "truncated" : "unnamed");
        put_string(object, "object", row->object_name);
        put_count(object, "samples",
                  amount_count(row->amount, profile_event(report->profile, query->event)));
        put_real(object, "pct", amount_percent(row->amount, health.totals.all));
        put_string(object, "cause", row->advice.cause);
        put_string(object, "remedy", row->advice.remedy);
    }
    health_free(&health);
    return list;
}

static void add_waker(void *list, const char *waiter, const char *waker, uint64_t blocked_ns)
{
    json_t *object = append_object(list);
    put_string(object, "waiter", waiter);
    put_string(object, "waker", waker);
    put(object, "blocked_s", json_real(clock_seconds(blocked_ns)));
}

static json_t *describe_event(const struct report *report, size_t index)
{
    static const char *const state_keys[] = {"running_s", "runnable_s", "blocked_s"};
    const struct event_info *event = profile_event(report->profile, index);
    struct query query = *report->query;
    query.event = index;
    query.has_baseline = false;
    struct totals totals;
    json_t *functions = list_rows(report, &query, KEY_DSO | KEY_SYMBOL, &totals);

    json_t *object = mem_checked(json_object());
    put_string(object, "event", event->name);
    put_count(object, "frequency", event->frequency);
    put_count(object, "period", event->period);
    put(object, "wall", json_boolean(event->wall));
    put_real(object, "start_s", clock_seconds(run_elapsed(report->facts, totals.window.from)));
    put_real(object, "duration_s", clock_seconds(totals.window.to - totals.window.from));
    put_real(object, "sampled_s", clock_seconds(totals.sampled_ns));
    put_count(object, "samples", amount_count(totals.zoomed, event));
    put_count(object, "all_samples", amount_count(totals.all, event));
    put_count(object, "shown_samples", amount_count(totals.shown, event));
    put_count(object, "weight", totals.zoomed.weight);
    put_count(object, "lost", totals.lost);
    put_count(object, "lost_to_full_rings", report->facts->rings_had_room ? 0 : totals.lost);
    put_count(object, "truncated", amount_count(totals.truncated, event));
    put_count(object, "evicted", amount_count(totals.evicted, event));
    put_count(object, "unnamed", amount_count(totals.unnamed, event));
    put_count(object, "kernel", amount_count(totals.kernel, event));
    for (size_t state = 0; event->wall && state < THREAD_STATE_COUNT; state++)
        put_real(object, state_keys[state], clock_seconds(totals.states[state].weight));
    if (query.hide_idle)
        put_real(object, "idle_s", clock_seconds(totals.idle.weight));
    if (event->wall)
        folded_each_wakeup(report, add_waker, put_child(object, "wakers", json_array()));
    put(object, "health", list_health(report, &query));
    put(object, "functions", functions);
    put(object, "services", list_rows(report, &query, KEY_CGROUP, &totals));
    unsigned keys = report->style->keys;
    if (keys && (keys | KEY_DSO) != (KEY_DSO | KEY_SYMBOL))
        put(object, "rows", list_rows(report, &query, keys, &totals));
    return object;
}

static json_t *list_runtimes(const struct run_facts *facts)
{
    static const char *const methods[] = {
        [METHOD_NONE] = "none", [METHOD_APPROXIMATE] = "approximate", [METHOD_EXACT] = "exact"};
    json_t *list = mem_checked(json_array());
    for (size_t i = 0; i < facts->runtime_count; i++) {
        const struct runtime_facts *runtime = &facts->runtimes[i];
        json_t *object = append_object(list);
        put_string(object, "name", runtime->name);
        put_string(object, "version", runtime->version);
        put_count(object, "processes", runtime->processes);
        put_string(object, "method", methods[runtime->method]);
        put_count(object, "samples", runtime->samples);
        put_count(object, "resolved", runtime->resolved);
    }
    return list;
}

static void put_facts(json_t *summary, const struct run_facts *facts)
{
    put_string(summary, "ending", facts->ending);
    put_string(summary, "scope", facts->scope);
    put_count(summary, "throttles", facts->throttles);
    put_real(summary, "counted_s", clock_seconds(facts->counted_ns));
    put_real(summary, "unsampled_s", clock_seconds(facts->unsampled_ns));
    put_real(summary, "own_cpu_s", clock_seconds(facts->own_cpu_ns));
    put_count(summary, "processes", facts->live_processes);
    json_t *threads = put_child(summary, "threads", json_object());
    put_count(threads, "live", facts->threads.live);
    put_count(threads, "started", facts->threads.started);
    put_count(threads, "exited", facts->threads.exited);
    json_t *counters = put_child(summary, "counters", json_object());
    put_count(counters, "opened", facts->counters.opened);
    put_count(counters, "closed", facts->counters.closed);
    json_t *readers = put_child(summary, "readers", json_array());
    for (size_t i = 0; i < facts->reader_count; i++) {
        json_t *reader = append_object(readers);
        put_string(reader, "cpus", facts->readers[i].cpus);
        put_count(reader, "samples", facts->readers[i].samples);
        put_count(reader, "wakeups", facts->readers[i].wakeups);
        put_count(reader, "bytes", facts->readers[i].bytes);
    }
    put(summary, "runtimes", list_runtimes(facts));
    put_notices(summary, facts);
}

static int write_json(const struct report *report, FILE *out, struct error *error)
{
    json_t *summary = mem_checked(json_object()), *events = mem_checked(json_array());
    put_count(summary, "version", JSON_VERSION);
    struct table table;
    query_table(report->profile, report->query, KEY_CPU, &table);
    put_source(summary, report, table.totals.window);
    table_free(&table);
    put_facts(summary, report->facts);
    size_t event_count = profile_event_count(report->profile);
    for (size_t i = 0; i < MAX(event_count, 1); i++) {
        json_t *event = describe_event(report, i);
        if (i == report->query->event && json_object_update(summary, event) != 0)
            mem_checked(NULL);
        if (json_array_append_new(events, event) != 0)
            mem_checked(NULL);
    }
    if (event_count > 1)
        put(summary, "events", json_incref(events));
    json_decref(events);
    return json_write_document(summary, out, error);
}

const struct format format_json = {.name = "json",
                                   .endings = {".json"},
                                   .all_events = true,
                                   .all_frames = true,
                                   .write = write_json,
                                   .write_diff = diff_json_write};
