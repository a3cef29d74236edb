#include <symtop/store_reader.h>

#include "decoder.h"
#include "steps.h"

#include <symtop/text.h>

#include <errno.h>

struct store_reader {
    char *folder;
    struct store_index index;
    struct bucket_decoder decoder;
    struct stack_counts counts;
    struct run_facts facts;

    /* Of the file read last, which the next load is likely to need again. */
    struct dictionary dictionary;
    struct listed_file defined;
    unsigned defined_coarseness;
    uint32_t defined_buckets;
    bool has_broken_definitions;
};

struct store_reader *store_reader_open(const char *folder, struct error *error)
{
    char *path = folder_resolve(folder, error);
    if (!path)
        return NULL;
    struct store_reader *reader = mem_zalloc(1, sizeof *reader);
    reader->index.folder = reader->folder = path;
    if (index_refresh(&reader->index, error) == 0)
        return reader;
    store_reader_close(reader);
    return NULL;
}

void store_reader_close(struct store_reader *reader)
{
    if (!reader)
        return;
    index_free(&reader->index);
    decoder_free(&reader->decoder);
    stack_counts_free(&reader->counts);
    dictionary_free(&reader->dictionary);
    free(reader->folder);
    free(reader);
}

void store_reader_refresh(struct store_reader *reader)
{
    struct error ignored;
    index_refresh(&reader->index, &ignored);
}

int store_reader_coverage(const struct store_reader *reader, struct coverage *coverage,
                          struct error *error)
{
    const struct store_index *index = &reader->index;
    if (index->totals.count) {
        *coverage = (struct coverage){{index->totals.items[0].span.from, index->end}, true};
        return 0;
    }
    vec_each (file, &index->files)
        if (file->fault)
            return error_set(error, ENODATA, "nothing in the store in %s can be read: %s",
                             reader->folder, file->fault);
    return error_set(
        error, ENODATA,
        "the store in %s holds nothing yet; `symtop daemon` adds to it every 5 seconds, "
        "and --dir names another",
        reader->folder);
}

const struct event_info *store_reader_events(const struct store_reader *reader, size_t *count)
{
    *count = reader->index.event_count;
    return reader->index.events;
}

struct time_span store_reader_round(const struct store_reader *reader, struct time_span span)
{
    struct totals_list selected = {0};
    index_select(&reader->index, span, 0, &selected);
    struct time_span rounded = selected.count ? selected.items[0].span : (struct time_span){0};
    vec_each (totals, &selected)
        rounded.to = MAX(rounded.to, totals->span.to);
    vec_free(&selected);
    return rounded;
}

void store_reader_timeline(const struct store_reader *reader, const struct query *query,
                           uint64_t from, uint64_t column_ns, struct timeline_column *columns,
                           size_t count)
{
    index_timeline(&reader->index, query, from, column_ns, columns, count);
}

static bool precedes(struct store_position a, struct store_position b)
{
    return a.file != b.file ? a.file < b.file : a.span.from < b.span.from;
}

bool store_reader_next(const struct store_reader *reader, struct store_position *position)
{
    /* Of a bucket that was coarsened meanwhile, the rest is passed over. */
    struct store_position end = {position->file, {position->span.to, 0}},
                          next = {.file = UINT32_MAX};
    vec_each (totals, &reader->index.totals) {
        struct store_position at = {totals->file, totals->span};
        if (!precedes(at, end) && precedes(at, next))
            next = at;
    }
    if (next.file != UINT32_MAX)
        *position = next;
    return next.file != UINT32_MAX;
}

struct store_position store_reader_last(const struct store_reader *reader)
{
    struct store_position last = {0};
    vec_each (totals, &reader->index.totals)
        if (precedes(last, (struct store_position){totals->file, totals->span}))
            last = (struct store_position){totals->file, totals->span};
    return last;
}

/* --- Loading --- */

struct store_load {
    struct store_reader *reader;
    const struct store_request *request;
    const struct recording_sink *sink;
    struct load_plan plan;
    struct indexed_file *indexed;
    struct store_file *file;
    unsigned coarseness;
};

static void set_fault(struct indexed_file *file, const struct error *error)
{
    free(file->fault);
    file->fault = mem_strdup(error->text);
}

static int open_file(struct store_load *load, struct error *error)
{
    struct store_reader *reader = load->reader;
    const struct listed_file *listed = &load->indexed->listed;
    char *path = folder_path(reader->folder, listed);
    int result = store_file_open(path, &load->file, error);
    free(path);
    if (result == -ENOENT ||
        (result == 0 && store_file_head(load->file)->coarseness != load->indexed->coarseness))
        return error_set(error, ESTALE, "%s: the daemon has just coarsened or dropped it",
                         listed->name);
    if (result == 0 &&
        (reader->defined.number != listed->number || reader->defined.inode != listed->inode ||
         reader->defined_coarseness != load->indexed->coarseness ||
         !reader->dictionary.texts.count)) {
        dictionary_free(&reader->dictionary);
        dictionary_init(&reader->dictionary);
        decoder_next_file(&reader->decoder);
        reader->defined = *listed;
        reader->defined_coarseness = load->indexed->coarseness;
        reader->defined_buckets = 0;
        reader->has_broken_definitions = false;
    }
    return result;
}

static int read_bucket(struct store_load *load, uint32_t bucket, struct error *error)
{
    struct store_reader *reader = load->reader;
    struct cursor definitions, counts;
    for (; reader->defined_buckets < bucket; reader->defined_buckets++) {
        int result = store_file_read_bucket(load->file, reader->defined_buckets + 1, &definitions,
                                            &counts, error);
        if (result < 0)
            return result;
        if (reader->has_broken_definitions ||
            !dictionary_unpack(&reader->dictionary, definitions)) {
            reader->has_broken_definitions = true;
            return store_file_refuse_bucket(load->file, reader->defined_buckets + 1, error);
        }
    }
    int result = store_file_read_bucket(load->file, bucket, &definitions, &counts, error);
    if (result == 0 && !stack_counts_unpack(&reader->counts, counts, &reader->dictionary,
                                            store_file_head(load->file)->events))
        result = store_file_refuse_bucket(load->file, bucket, error);
    return result;
}

static uint64_t time_of_step(const struct store_load *load, size_t step)
{
    struct time_span span = load->plan.steps.items[step].span;
    return span.from / 2 + span.to / 2 - load->request->realtime_offset;
}

/* A survey learns from an empty sample that the event has some. */
static void send_totals(struct store_load *load, const struct chosen_totals *chosen)
{
    const struct bucket_totals *totals = &chosen->totals;
    uint64_t time = time_of_step(load, chosen->step);
    struct batch batch = {0};
    load->plan.steps.items[chosen->step].sampled_ns[totals->event] += totals->sampled_ns;
    if (totals->lost)
        vec_push(&batch.losses, (struct batch_loss){time, totals->lost, UINT32_MAX, true,
                                                    .event = (uint32_t)totals->event});
    if (!load->sink->store && (totals->samples || totals->weights[STATE_BLOCKED]))
        vec_push(&batch.samples,
                 (struct batch_sample){.time = time, .event = (uint8_t)totals->event});
    if (!batch_is_empty(&batch))
        load->sink->add(load->sink->context, &batch);
    batch_free(&batch);
}

static void load_file(struct store_load *load, const struct chosen_totals *first,
                      const struct chosen_totals *end)
{
    struct store_reader *reader = load->reader;
    struct error error;
    load->indexed = index_find_file(&reader->index, first->totals.file);
    load->coarseness = MAX(load->coarseness, load->indexed->coarseness);
    bool reads = load->sink->store;
    int opened = reads ? open_file(load, &error) : 0, result = opened;
    for (const struct chosen_totals *chosen = first; chosen < end && opened == 0; chosen++) {
        if (reads && (chosen == first || chosen[-1].totals.bucket != chosen->totals.bucket))
            result = read_bucket(load, chosen->totals.bucket, &error);
        if (result == 0)
            send_totals(load, chosen);
        else
            set_fault(load->indexed, &error);
        if (reads && (chosen + 1 == end || chosen[1].step != chosen->step)) {
            decoder_send(&reader->decoder, &reader->dictionary, &reader->counts,
                         load->indexed->events, time_of_step(load, chosen->step), load->sink);
            stack_counts_clear(&reader->counts);
        }
    }
    if (opened < 0)
        set_fault(load->indexed, &error);
    store_file_close(load->file);
    load->file = NULL;
}

/* Those of the last file in the request, or else in the store. */
static void describe_run(struct store_load *load)
{
    struct store_reader *reader = load->reader;
    const struct store_index *index = &reader->index;
    const struct indexed_file *last =
        load->plan.chosen.count
            ? index_find_file(index,
                              load->plan.chosen.items[load->plan.chosen.count - 1].totals.file)
        : index->totals.count
            ? index_find_file(index, index->totals.items[index->totals.count - 1].file)
            : NULL;
    struct store_file *file = NULL;
    struct error ignored;
    char *path = last ? folder_path(reader->folder, &last->listed) : NULL;
    memset(&reader->facts, 0, sizeof reader->facts);
    if (path && store_file_open(path, &file, &ignored) == 0)
        store_file_read_facts(file, &reader->facts, &ignored);
    store_file_close(file);
    free(path);
    reader->facts.is_stored = true;
    reader->facts.realtime_offset = load->request->realtime_offset;
    load->sink->describe(load->sink->context, &reader->facts);
}

static void send_notices(const struct store_load *load)
{
    const struct store_reader *reader = load->reader;
    const struct recording_sink *sink = load->sink;
    const char *fault = NULL;
    size_t faulty = 0;
    for (size_t i = 0; i < reader->facts.notice_count; i++)
        sink->warn(sink->context, &reader->facts.notices[i]);
    vec_each (file, &reader->index.files) {
        faulty += file->fault != NULL;
        fault = file->fault ? file->fault : fault;
    }
    struct notice notice = notice_make(NOTICE_STORE_DAMAGED, faulty, fault ? fault : "");
    if (faulty)
        sink->warn(sink->context, &notice);
    notice = notice_make(NOTICE_STORE_COARSE, load->coarseness > 2 ? "ten minutes" : "a minute",
                         load->coarseness > 1 ? ", and rare stacks keep only their leaf" : "");
    if (load->coarseness)
        sink->warn(sink->context, &notice);
}

void store_reader_load(struct store_reader *reader, const struct store_request *request,
                       const struct recording_sink *sink)
{
    struct store_load load = {reader, request, sink,
                              .plan = load_plan_make(&reader->index, request)};
    const struct load_plan *plan = &load.plan;
    uint64_t offset = request->realtime_offset;
    uint64_t start = plan->steps.count ? plan->steps.items[0].span.from : request->spans[0].from;
    describe_run(&load);
    sink->begin(sink->context, start - offset, reader->index.events, reader->index.event_count);
    vec_each (step, &plan->steps)
        if (sink->set_bucket)
            sink->set_bucket(sink->context, step->span.from - offset, step->span.to - offset);
    for (size_t first = 0, end = 0; first < plan->chosen.count; first = end) {
        const struct chosen_totals *chosen = plan->chosen.items;
        while (end < plan->chosen.count && chosen[end].totals.file == chosen[first].totals.file)
            end++;
        if (!request->is_abandoned || !*request->is_abandoned)
            load_file(&load, chosen + first, chosen + end);
    }
    load_plan_send_pauses(plan, reader->index.event_count, offset, sink);
    if (plan->steps.count)
        sink->advance(sink->context, plan->steps.items[plan->steps.count - 1].span.to - offset);
    send_notices(&load);
    load_plan_free(&load.plan);
}
