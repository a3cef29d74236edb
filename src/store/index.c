#include "index.h"

#include <symtop/search.h>

#include <errno.h>

static uint8_t unite_event(struct store_index *index, const struct event_info *event)
{
    size_t at = 0;
    while (at < index->event_count && (strcmp(index->events[at].name, event->name) != 0 ||
                                       index->events[at].wall != event->wall))
        at++;
    if (at == index->event_count && at < MAX_EVENTS)
        index->events[index->event_count++] = *event;
    return (uint8_t)at;
}

static void forget_totals(struct store_index *index, struct indexed_file *file)
{
    if (!file->last_bucket)
        return;
    size_t kept = 0;
    vec_each (totals, &index->totals)
        if (totals->file != file->listed.number)
            index->totals.items[kept++] = *totals;
    index->totals.count = kept;
    file->last_bucket = 0;
}

static void read_new_totals(struct store_index *index, struct indexed_file *file)
{
    char *path = folder_path(index->folder, &file->listed);
    struct store_file *opened;
    struct totals_list read = {0};
    struct error error;
    int result = store_file_open(path, &opened, &error);
    if (result == 0) {
        const struct file_head *head = store_file_head(opened);
        /* Its new inode may have the number of an earlier one. */
        if (file->coarseness != head->coarseness)
            forget_totals(index, file);
        file->coarseness = head->coarseness;
        for (size_t i = 0; i < MAX_EVENTS; i++)
            file->events[i] =
                i < head->event_count ? unite_event(index, &head->events[i]) : MAX_EVENTS;
        result = store_file_read_totals(opened, file->last_bucket, &read, &error);
    }
    vec_each (totals, &read) {
        file->last_bucket = totals->bucket;
        totals->file = file->listed.number;
        totals->event = file->events[totals->event];
        if (totals->event < MAX_EVENTS)
            vec_push(&index->totals, *totals);
    }
    free(file->fault);
    file->fault = result < 0 && result != -ENOENT ? mem_strdup(error.text) : NULL;
    store_file_close(opened);
    vec_free(&read);
    free(path);
}

static uint64_t number_at(const void *files, size_t at)
{
    return ((const struct indexed_file *)files)[at].listed.number;
}

struct indexed_file *index_find_file(const struct store_index *index, uint32_t number)
{
    size_t after = search_up_to(number, index->files.items, index->files.count, number_at);
    return after && index->files.items && number_at(index->files.items, after - 1) == number
               ? &index->files.items[after - 1]
               : NULL;
}

static int compare_totals(const void *left, const void *right)
{
    const struct bucket_totals *a = left, *b = right;
    int order =
        a->span.from != b->span.from ? ORDER(a->span.from, b->span.from) : ORDER(a->file, b->file);
    return order ? order : ORDER(a->bucket, b->bucket);
}

/* A file that was coarsened is another file under the same name. */
static void keep_unchanged_files(struct store_index *index, const struct file_listing *listing)
{
    struct store_index before = *index;
    index->files = (struct store_index){0}.files;
    vec_each (listed, listing) {
        struct indexed_file *known = index_find_file(&before, listed->number);
        if (index_find_file(index, listed->number))
            continue;
        if (known && known->listed.inode == listed->inode) {
            vec_push(&index->files, *known);
            known->fault = NULL;
        } else {
            vec_push(&index->files,
                     (struct indexed_file){.listed = {listed->number, .inode = listed->inode}});
        }
    }
    vec_each (file, &before.files)
        free(file->fault);
    vec_free(&before.files);
    size_t kept = 0;
    const struct indexed_file *file = NULL;
    vec_each (totals, &index->totals) {
        if (!file || file->listed.number != totals->file)
            file = index_find_file(index, totals->file);
        if (file && file->last_bucket)
            index->totals.items[kept++] = *totals;
    }
    index->totals.count = kept;
}

static void put_in_order(struct store_index *index)
{
    const struct bucket_totals *all = index->totals.items;
    bool is_sorted = true;
    index->longest = index->end = 0;
    for (size_t i = 0; i < index->totals.count; i++) {
        is_sorted &= !i || compare_totals(&all[i - 1], &all[i]) <= 0;
        index->longest = MAX(index->longest, all[i].span.to - all[i].span.from);
        index->end = MAX(index->end, all[i].span.to);
    }
    if (!is_sorted)
        vec_sort(&index->totals, compare_totals);
}

int index_refresh(struct store_index *index, struct error *error)
{
    struct file_listing listing = {0};
    int result = folder_list(index->folder, &listing, error);
    keep_unchanged_files(index, &listing);
    for (size_t i = listing.count; i--;) {
        const struct listed_file *listed = &listing.items[i];
        struct indexed_file *file = index_find_file(index, listed->number);
        /* Two commits within one tick of the filesystem's clock look like one. */
        bool may_have_grown = file->listed.modified != listed->modified || listed->has_log;
        if (file->listed.inode != listed->inode || !may_have_grown)
            continue;
        file->listed = *listed;
        read_new_totals(index, file);
    }
    put_in_order(index);
    vec_free(&listing);
    return result;
}

void index_free(struct store_index *index)
{
    vec_each (file, &index->files)
        free(file->fault);
    vec_free(&index->files);
    vec_free(&index->totals);
}

static uint64_t start_at(const void *totals, size_t at)
{
    return ((const struct bucket_totals *)totals)[at].span.from;
}

size_t index_search(const struct store_index *index, uint64_t time)
{
    return time < index->longest ? 0
                                 : search_up_to(time - index->longest, index->totals.items,
                                                index->totals.count, start_at);
}

void index_select(const struct store_index *index, struct time_span span, uint32_t file,
                  struct totals_list *selected)
{
    const struct bucket_totals *all = index->totals.items;
    size_t before = selected->count;
    for (int by_middle = 1; by_middle >= 0 && selected->count == before && span.from < span.to;
         by_middle--) {
        for (size_t i = index_search(index, span.from);
             i < index->totals.count && all[i].span.from < span.to; i++) {
            uint64_t middle = all[i].span.from / 2 + all[i].span.to / 2;
            bool is_in =
                by_middle ? middle >= span.from && middle < span.to : all[i].span.to > span.from;
            if (is_in && (!file || all[i].file == file))
                vec_push(selected, all[i]);
        }
    }
}

static void add_part(struct timeline_column *column, const struct bucket_totals *totals,
                     enum state_choice states, double part)
{
    for (size_t state = 0; state < THREAD_STATE_COUNT; state++) {
        uint64_t weight = (uint64_t)((double)totals->weights[state] * part);
        column->state_weight[state] += weight;
        if (states == STATES_ALL || (states == STATES_RUNNING) == (state == STATE_RUNNING))
            column->all.weight += weight;
    }
    column->all.samples += (uint64_t)((double)totals->samples * part + 0.5);
    column->sampled_ns += (uint64_t)((double)totals->sampled_ns * part);
    column->lost += totals->lost ? MAX((uint64_t)((double)totals->lost * part), 1) : 0;
    column->shown = column->all;
}

void index_timeline(const struct store_index *index, const struct query *query, uint64_t from,
                    uint64_t column_ns, struct timeline_column *columns, size_t count)
{
    const struct bucket_totals *all = index->totals.items;
    uint64_t end = from + count * column_ns;
    for (size_t i = index_search(index, from); i < index->totals.count && all[i].span.from < end;
         i++) {
        struct time_span span = all[i].span;
        for (uint64_t at = MAX(span.from, from), next;
             all[i].event == query->event && at < MIN(span.to, end); at = next) {
            size_t column = (at - from) / column_ns;
            next = MIN(from + (column + 1) * column_ns, span.to);
            add_part(&columns[column], &all[i], query->states,
                     (double)(next - at) / (double)(span.to - span.from));
        }
    }
    bool is_clock = query->event < index->event_count && index->events[query->event].weight_is_time;
    for (size_t i = 0; i < count && is_clock; i++)
        columns[i].cpu_ns_per_weight =
            1 + (double)columns[i].lost / (double)MAX(columns[i].all.samples, 1);
}
