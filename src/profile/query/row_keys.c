#include "row_keys.h"

#include <string.h>

/* These two have no padding, and hold 0 for whatever the keys leave out. */
struct label_key {
    uint32_t function, module, file, line;
};

struct group_key {
    uint64_t facts; /* a hash of those among the keys */
    uint32_t thread, process, cpu, reason;
    int64_t pid;
    char name[THREAD_NAME_SIZE];
};

static struct label_key label_key(const struct row_keys *keys, struct site site)
{
    bool by_function = (keys->keys & KEY_SYMBOL) || site.function < MARK_COUNT ||
                       ((keys->keys & KEY_SRCLINE) && !site.file);
    uint32_t module = keys->selection->symbolizer->functions.all.items[site.function].module;
    return (struct label_key){by_function ? site.function : 0, keys->keys & KEY_DSO ? module : 0,
                              site.file, site.line};
}

static uint64_t label_hash(struct label_key key)
{
    uint64_t hash = hash_step(0, (uint64_t)key.function << 32 | key.module);
    return hash_step(hash_mix(hash), (uint64_t)key.file << 32 | key.line);
}

static uint32_t intern_label(struct row_keys *keys, struct site site)
{
    struct label_key key = label_key(keys, site);
    struct id_search search = id_search(label_hash(key));
    uint32_t id;
    while ((id = id_index_next(&keys->label_index, &search))) {
        struct label_key known = label_key(keys, keys->labels.items[id - 1].site);
        if (memcmp(&known, &key, sizeof key) == 0)
            break;
    }
    if (!id) {
        vec_push(&keys->labels, (struct row_label){.site = site});
        id = (uint32_t)keys->labels.count;
        id_index_add(&keys->label_index, label_hash(key), id);
    }
    struct selection *selection = keys->selection;
    if (selection->filter)
        keys->labels.items[id - 1].matches_filter |= name_filter_matches_function(
            selection->filter, symbolizer_function(selection->symbolizer, site.function));
    return id;
}

static uint32_t label_of_function(struct row_keys *keys, uint32_t function)
{
    while (keys->function_labels.count <= function)
        vec_push(&keys->function_labels, 0);
    if (!keys->function_labels.items[function])
        keys->function_labels.items[function] =
            intern_label(keys, (struct site){.function = function});
    return keys->function_labels.items[function];
}

size_t row_keys_label(void *row_keys, uint32_t location, uint32_t labels[MAX_INLINE_DEPTH])
{
    struct row_keys *keys = row_keys;
    size_t count = frame_view_functions(&keys->selection->view, location, labels);
    if (!count || row_labels_are_functions(keys->keys))
        return count;
    if (!(keys->keys & KEY_SRCLINE)) {
        for (size_t i = 0; i < count; i++)
            labels[i] = label_of_function(keys, labels[i]);
        return count;
    }
    /* A function that stands for its inlined code too is at the innermost line. */
    const struct site *sites;
    size_t skipped = symbolizer_sites(keys->selection->symbolizer, location, &sites) - count;
    for (size_t i = 0; i < count; i++) {
        struct site site = sites[skipped + i];
        site.function = labels[i];
        labels[i] = intern_label(keys, site);
    }
    return count;
}

static struct site site_of_label(const struct row_keys *keys, uint32_t label)
{
    if (!label || row_labels_are_functions(keys->keys))
        return (struct site){.function = label};
    return keys->labels.items[label - 1].site;
}

const struct function *row_keys_function(const struct row_keys *keys, uint32_t label)
{
    return label ? symbolizer_function(keys->selection->symbolizer,
                                       site_of_label(keys, label).function)
                 : NULL;
}

bool row_keys_match_filter(const struct row_keys *keys, uint32_t label)
{
    if (!keys->selection->filter || !label)
        return true;
    if (row_labels_are_functions(keys->keys))
        return name_filter_matches_function(keys->selection->filter,
                                            row_keys_function(keys, label));
    return keys->labels.items[label - 1].matches_filter;
}

static uint64_t hash_facts(struct process_facts facts, unsigned keys)
{
    const char *const texts[] = {keys & KEY_CGROUP ? facts.cgroup : "",
                                 keys & KEY_USER ? facts.user : "",
                                 keys & KEY_TITLE ? facts.title : ""};
    uint64_t hash = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        hash = hash_step(hash_mix(hash), hash_bytes(texts[i], strlen(texts[i])));
    return hash;
}

static struct group_key group_key(const struct row_keys *keys, const struct bucket_entry *entry)
{
    const struct thread_list *list = &keys->selection->history->threads;
    const struct thread_update *thread = &thread_list_thread_of(list, entry->key.comm)->update;
    struct group_key key = {0};
    if (keys->keys & KEY_TID)
        key.thread = thread->thread;
    if (keys->keys & (KEY_PID | KEY_TID)) {
        key.process = thread->process;
        key.pid = thread->pid;
    }
    if (keys->keys & (KEY_CGROUP | KEY_USER | KEY_TITLE))
        key.facts = hash_facts(
            thread_list_facts(list, thread_list_thread_of(list, entry->key.comm)), keys->keys);
    if (keys->keys & KEY_CPU)
        key.cpu = entry_cpu(entry);
    if (keys->keys & KEY_REASON)
        key.reason = selection_reason(keys->selection, entry);
    if (keys->keys & KEY_COMM)
        memcpy(key.name, list->comms.items[entry->key.comm].name, sizeof key.name);
    return key;
}

void row_keys_group(const struct row_keys *keys)
{
    VEC(struct group_key) groups = {0};
    vec_reserve(&groups, 1);
    struct id_index index = {0};
    struct pick_list *picks = &keys->selection->picks;
    const struct pick *previous = NULL;
    vec_each (pick, picks) {
        if (previous && !(keys->keys & KEY_REASON) &&
            previous->entry->key.comm == pick->entry->key.comm &&
            (!(keys->keys & KEY_CPU) || previous->entry->key.cpu == pick->entry->key.cpu)) {
            pick->group = previous->group;
            continue;
        }
        struct group_key key = group_key(keys, pick->entry);
        uint64_t hash = hash_step(0, hash_bytes(&key, sizeof key));
        struct id_search search = id_search(hash);
        uint32_t id;
        while ((id = id_index_next(&index, &search)) &&
               memcmp(&groups.items[id - 1], &key, sizeof key) != 0)
            continue;
        if (!id) {
            vec_push(&groups, key);
            id = (uint32_t)groups.count;
            id_index_add(&index, hash, id);
        }
        pick->group = id - 1;
        previous = pick;
    }
    selection_group(keys->selection, groups.count);
    vec_free(&groups);
    id_index_free(&index);
}

static void describe_group(const struct row_keys *keys, const struct bucket_entry *entry,
                           struct row *row)
{
    const struct thread_list *list = &keys->selection->history->threads;
    const struct thread_update *thread = &thread_list_thread_of(list, entry->key.comm)->update;
    struct group_key key = group_key(keys, entry);
    row->identity = hash_mix(row->identity ^ hash_bytes(&key, sizeof key));
    row->thread = key.thread;
    row->process = key.process;
    row->pid = (int32_t)key.pid;
    if (key.facts)
        row->facts = thread_list_facts(list, thread_list_thread_of(list, entry->key.comm));
    row->cpu = key.cpu;
    if (key.reason)
        row->reason = symbolizer_function(keys->selection->symbolizer, key.reason);
    if (keys->keys & KEY_TID)
        row->tid = thread->tid;
    const char *name = key.name;
    if (!(keys->keys & KEY_COMM) && (keys->keys & (KEY_PID | KEY_TID)))
        name = keys->keys & KEY_TID ? thread->name : thread_list_process_name(list, thread);
    memcpy(row->thread_name, name, THREAD_NAME_SIZE);
}

/* By the texts of the module and the file, whose ids change when the history is compacted. */
static uint64_t label_identity(const struct row_keys *keys, struct site site)
{
    const struct string_pool *strings = &keys->selection->symbolizer->functions.strings;
    struct label_key key = label_key(keys, site);
    const char *module = string_pool_text(strings, key.function ? 0 : key.module);
    const char *file = string_pool_text(strings, key.file);
    key.module = (uint32_t)hash_bytes(module, strlen(module));
    key.file = (uint32_t)hash_bytes(file, strlen(file));
    return label_hash(key);
}

void row_keys_describe(const struct row_keys *keys, uint32_t label,
                       const struct bucket_entry *entry, struct row *row)
{
    struct site site = site_of_label(keys, label);
    const struct function *function = row_keys_function(keys, label);
    row->identity = label_identity(keys, site);
    if (keys->keys & (KEY_SYMBOL | KEY_SRCLINE)) {
        row->function = function;
        row->module = function->module;
    } else if (keys->keys & KEY_DSO) {
        row->module = function_library(function);
    }
    if (site.file) {
        row->file = string_pool_text(&keys->selection->symbolizer->functions.strings, site.file);
        row->line = site.line;
    }
    if (keys->keys & ~(unsigned)FRAME_KEYS)
        describe_group(keys, entry, row);
}

void row_keys_free(struct row_keys *keys)
{
    vec_free(&keys->labels);
    vec_free(&keys->function_labels);
    id_index_free(&keys->label_index);
}
