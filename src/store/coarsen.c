#include "coarsen.h"

#include "counts.h"
#include "file.h"

#include <symtop/clock.h>

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static const struct coarseness {
    uint64_t width;
    uint64_t rare_below; /* a stack with less than one part in this many keeps only its leaf */
    bool keeps_processes;
} levels[MAX_COARSENESS] = {
    {60 * NS_PER_S, UINT64_MAX, true},
    {60 * NS_PER_S, 1000, true},
    {600 * NS_PER_S, 200, false},
};

struct coarsening {
    const struct coarseness *level;
    struct store_file *from, *into;
    struct file_head head;
    struct run_facts facts;
    bool has_written;
    struct dictionary old, new;
    VEC(uint32_t) new_nodes; /* by old id; 0 until it is needed */
    VEC(uint32_t) path;
    struct stack_counts read, merged;
    struct bucket_totals totals[MAX_EVENTS];
};

static uint32_t copy_definition(struct coarsening *work, enum definition_table table, uint32_t id)
{
    struct definition definition = work->old.tables[table].items[id];
    if (table == TABLE_GROUPS && !work->level->keeps_processes) {
        definition.number = definition.texts[GROUP_TITLE] = 0;
        definition.texts[GROUP_THREAD] = definition.texts[GROUP_PROCESS];
    }
    for (unsigned i = 0; i < TEXT_FIELDS; i++)
        definition.texts[i] =
            dictionary_add_text(&work->new, dictionary_text(&work->old, &definition, i));
    return dictionary_define(&work->new, table, &definition);
}

static uint32_t copy_stack(struct coarsening *work, uint32_t stack)
{
    const struct frame_node *nodes = work->old.nodes.items;
    while (work->new_nodes.count < work->old.nodes.count)
        vec_push(&work->new_nodes, 0);
    for (; stack && !work->new_nodes.items[stack]; stack = nodes[stack].parent)
        vec_push(&work->path, stack);
    uint32_t copy = work->new_nodes.items[stack];
    while (work->path.count) {
        uint32_t node = work->path.items[--work->path.count];
        copy = dictionary_add_node(&work->new, copy,
                                   copy_definition(work, TABLE_FRAMES, nodes[node].frame));
        work->new_nodes.items[node] = copy;
    }
    return copy;
}

/* A wait belongs to its innermost frame outside the kernel. */
static uint32_t copy_leaf(struct coarsening *work, uint32_t stack, bool is_running)
{
    const struct frame_node *nodes = work->old.nodes.items;
    const struct definition *frames = work->old.tables[TABLE_FRAMES].items;
    while (!is_running && nodes[stack].parent && frames[nodes[stack].frame].kind == FRAME_OF_KERNEL)
        stack = nodes[stack].parent;
    /* Without the script function above it, an interpreter's own frame would tell nothing. */
    uint32_t script = stack, root = 0;
    while (script && frames[nodes[script].frame].kind < FRAME_OF_SCRIPT)
        script = nodes[script].parent;
    if (script && script != stack)
        root = dictionary_add_node(&work->new, 0,
                                   copy_definition(work, TABLE_FRAMES, nodes[script].frame));
    return dictionary_add_node(&work->new, root,
                               copy_definition(work, TABLE_FRAMES, nodes[stack].frame));
}

static void merge_count(struct coarsening *work, struct stack_count count)
{
    struct batch_sample marks;
    tag_apply(count.tag, &marks);
    const uint64_t *weights = work->totals[marks.event < MAX_EVENTS ? marks.event : 0].weights;
    uint64_t whole = weights[STATE_RUNNING] + weights[STATE_RUNNABLE] + weights[STATE_BLOCKED];
    bool is_rare = count.stack && count.weight < whole / work->level->rare_below;
    if (is_rare && marks.event == WAKEUP_EVENT)
        return;
    count.stack = is_rare ? copy_leaf(work, count.stack, marks.state == STATE_RUNNING)
                          : copy_stack(work, count.stack);
    if (is_rare) {
        marks.cut = CUT_EVICTED;
        count.tag = tag_of(&marks);
    }
    uint64_t resident = map_get(&work->read.resident, count.group);
    count.group = copy_definition(work, TABLE_GROUPS, count.group);
    stack_counts_note_resident(&work->merged, count.group, resident);
    stack_counts_add(&work->merged, &count);
}

static int write_bucket(struct coarsening *work, struct error *error)
{
    vec_each (count, &work->read.all)
        merge_count(work, *count);
    stack_counts_clear(&work->read);
    struct blob definitions = dictionary_pack(&work->new);
    struct blob counts = stack_counts_pack(&work->merged, work->head.events);
    int result = store_file_append(work->into, work->totals, &definitions, &counts,
                                   work->has_written ? NULL : &work->facts, error);
    work->has_written = true;
    memset(work->totals, 0, sizeof work->totals);
    vec_free(&definitions);
    vec_free(&counts);
    return result;
}

static void add_totals(struct bucket_totals *sum, const struct bucket_totals *more)
{
    sum->span = (struct time_span){sum->span.to ? sum->span.from : more->span.from, more->span.to};
    sum->sampled_ns = MIN(sum->sampled_ns + more->sampled_ns, sum->span.to - sum->span.from);
    sum->samples += more->samples;
    sum->lost += more->lost;
    for (size_t i = 0; i < THREAD_STATE_COUNT; i++)
        sum->weights[i] += more->weights[i];
}

static uint64_t period_of(const struct coarsening *work, struct time_span span)
{
    return (span.from / 2 + span.to / 2) / work->level->width;
}

static int copy_buckets(struct coarsening *work, const struct totals_list *list,
                        struct error *error)
{
    const struct bucket_totals *first = list->items;
    uint32_t last_read = 0;
    vec_each (totals, list) {
        if (totals->bucket != last_read) {
            int result = period_of(work, totals->span) == period_of(work, first->span)
                             ? 0
                             : write_bucket(work, error);
            first = work->totals[0].span.to ? first : totals;
            struct cursor definitions, counts;
            if (result < 0 || (result = store_file_read_bucket(work->from, ++last_read,
                                                               &definitions, &counts, error)) < 0)
                return result;
            if (totals->bucket != last_read || !dictionary_unpack(&work->old, definitions) ||
                !stack_counts_unpack(&work->read, counts, &work->old, work->head.events))
                return store_file_refuse_bucket(work->from, last_read, error);
        }
        add_totals(&work->totals[totals->event], totals);
    }
    return write_bucket(work, error);
}

static int write_draft(struct coarsening *work, const char *draft, struct error *error)
{
    struct totals_list totals = {0};
    work->head = *store_file_head(work->from);
    work->level = &levels[MIN(work->head.coarseness, MAX_COARSENESS - 1)];
    work->head.coarseness = (unsigned)(work->level - levels) + 1;
    int result = store_file_read_facts(work->from, &work->facts, error);
    if (result == 0 && (result = store_file_read_totals(work->from, 0, &totals, error)) == 0 &&
        (result = store_file_create(draft, &work->head, true, &work->into, error)) == 0)
        result = copy_buckets(work, &totals, error);
    store_file_close(work->into);
    vec_free(&totals);
    return result;
}

static int replace(const char *draft, const char *path, struct error *error)
{
    int fd = open(draft, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    int result = fd >= 0 && fsync(fd) == 0 && rename(draft, path) == 0
                     ? 0
                     : error_set(error, errno, DRAFT_NAME ": %m");
    if (fd >= 0)
        close(fd);
    return result;
}

int coarsen_file(const char *folder, const struct listed_file *file, struct error *error)
{
    char *path = folder_path(folder, file), *draft = mem_printf("%s/" DRAFT_NAME, folder);
    struct coarsening *work = mem_zalloc(1, sizeof *work);
    dictionary_init(&work->old);
    dictionary_init(&work->new);
    unlink(draft);
    if (file->has_log)
        store_file_recover(path);
    int result = store_file_open(path, &work->from, error);
    if (result == 0)
        result = write_draft(work, draft, error);
    store_file_close(work->from);
    /* A log that a reader keeps open would be taken for the new file's. */
    struct listed_file now = *file;
    if (result == 0 && folder_measure(folder, &now) && now.has_log)
        result = error_set(error, EBUSY, "%s is being read", file->name);
    if (result < 0 || (result = replace(draft, path, error)) < 0)
        unlink(draft);
    dictionary_free(&work->old);
    dictionary_free(&work->new);
    stack_counts_free(&work->read);
    stack_counts_free(&work->merged);
    vec_free(&work->new_nodes);
    vec_free(&work->path);
    free(work);
    free(draft);
    free(path);
    return result;
}
