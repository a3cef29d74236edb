#include "dictionary.h"

#define LARGE_NODES 1500000
#define LARGE_DEFINITIONS 150000
#define LARGE_TEXT_BYTES ((size_t)12 << 20)
#define MAX_TEXT_LENGTH 4000
#define FIRST_SLOTS 1024

enum dictionary_column {
    COLUMN_TEXTS,
    COLUMN_FRAMES,
    COLUMN_GROUPS,
    COLUMN_CHAINS,      /* each a parent's distance, and how many nodes descend from it in a line */
    COLUMN_RANKS,       /* plus one; 0 for a call that is new */
    COLUMN_NEW_CALLEES, /* counted back from the last frame */
    DICTIONARY_COLUMNS,
};

void dictionary_init(struct dictionary *dictionary)
{
    *dictionary = (struct dictionary){.packed_texts = 1, .packed_nodes = 1};
    vec_push(&dictionary->texts, mem_strdup(""));
    vec_push(&dictionary->nodes, (struct frame_node){0});
    vec_push(&dictionary->callees, (struct callee_list){0});
}

void dictionary_free(struct dictionary *dictionary)
{
    vec_each (text, &dictionary->texts)
        free(*text);
    vec_each (list, &dictionary->callees)
        vec_free(list);
    for (size_t i = 0; i < TABLE_COUNT; i++) {
        vec_free(&dictionary->tables[i]);
        map_free(&dictionary->definition_ids[i]);
    }
    vec_free(&dictionary->texts);
    vec_free(&dictionary->nodes);
    vec_free(&dictionary->callees);
    map_free(&dictionary->text_ids);
    map_free(&dictionary->ranks);
    free(dictionary->node_slots);
    *dictionary = (struct dictionary){0};
}

bool dictionary_is_large(const struct dictionary *dictionary)
{
    return dictionary->nodes.count > LARGE_NODES || dictionary->text_bytes > LARGE_TEXT_BYTES ||
           dictionary->tables[TABLE_FRAMES].count + dictionary->tables[TABLE_GROUPS].count >
               LARGE_DEFINITIONS;
}

static void push_text(struct dictionary *dictionary, const char *text)
{
    vec_push(&dictionary->texts, mem_strndup(text, MAX_TEXT_LENGTH));
    dictionary->text_bytes += strnlen(text, MAX_TEXT_LENGTH);
}

uint32_t dictionary_add_text(struct dictionary *dictionary, const char *text)
{
    if (!text || !*text)
        return 0;
    uint64_t key = hash_bytes(text, strlen(text)), id = map_get(&dictionary->text_ids, key);
    if (!id) {
        id = dictionary->texts.count;
        push_text(dictionary, text);
        map_put(&dictionary->text_ids, key, id);
    }
    return (uint32_t)id;
}

static void push_definition(struct dictionary *dictionary, size_t table,
                            const struct definition *definition)
{
    vec_push(&dictionary->tables[table], *definition);
    if (table == TABLE_FRAMES)
        vec_push(&dictionary->callees, (struct callee_list){0});
}

uint32_t dictionary_define(struct dictionary *dictionary, enum definition_table table,
                           const struct definition *definition)
{
    uint64_t key = hash_bytes(definition, sizeof *definition);
    uint64_t found = map_get(&dictionary->definition_ids[table], key);
    if (!found) {
        push_definition(dictionary, table, definition);
        found = dictionary->tables[table].count;
        map_put(&dictionary->definition_ids[table], key, found);
    }
    return (uint32_t)found - 1;
}

/* A struct map would take four times the memory. */
static uint32_t *slot_of(const struct dictionary *dictionary, struct frame_node node)
{
    for (size_t i = hash_mix((uint64_t)node.parent << 32 | node.frame);; i++) {
        uint32_t *slot = &dictionary->node_slots[i & (dictionary->slot_count - 1)];
        const struct frame_node *known = &dictionary->nodes.items[*slot];
        if (!*slot || (known->parent == node.parent && known->frame == node.frame))
            return slot;
    }
}

uint32_t dictionary_add_node(struct dictionary *dictionary, uint32_t parent, uint32_t frame)
{
    if (4 * dictionary->nodes.count > 3 * dictionary->slot_count) {
        free(dictionary->node_slots);
        dictionary->slot_count = MAX(2 * dictionary->slot_count, FIRST_SLOTS);
        dictionary->node_slots = mem_zalloc(dictionary->slot_count, sizeof(uint32_t));
        for (uint32_t id = 1; id < dictionary->nodes.count; id++)
            *slot_of(dictionary, dictionary->nodes.items[id]) = id;
    }
    uint32_t *slot = slot_of(dictionary, (struct frame_node){parent, frame});
    if (!*slot) {
        *slot = (uint32_t)dictionary->nodes.count;
        vec_push(&dictionary->nodes, (struct frame_node){parent, frame});
    }
    return *slot;
}

static uint32_t caller_index(const struct dictionary *dictionary, uint32_t parent)
{
    return parent ? dictionary->nodes.items[parent].frame + 1 : 0;
}

/* Differences, as a text is mostly either that of the definition before or the next new one. */
static void pack_definitions(struct dictionary *dictionary, size_t table, struct blob *column)
{
    struct definition last = {0};
    for (size_t *id = &dictionary->packed_definitions[table]; *id < dictionary->tables[table].count;
         ++*id) {
        const struct definition *definition = &dictionary->tables[table].items[*id];
        for (size_t i = 0; i < TEXT_FIELDS; i++) {
            uint32_t text = definition->texts[i], before = last.texts[i];
            blob_put_number(column, !text            ? 0
                                    : text >= before ? 2 * (text - before) + 1
                                                     : 2 * (before - text));
            last.texts[i] = text ? text : before;
        }
        blob_put_number(column, definition->kind);
        blob_put_number(column, definition->number);
    }
}

static bool unpack_definitions(struct dictionary *dictionary, size_t table, struct cursor *column)
{
    struct definition last = {0};
    while (column->left) {
        struct definition definition = {0};
        for (size_t i = 0; i < TEXT_FIELDS; i++) {
            uint64_t code = blob_take_number(column);
            uint64_t text = code & 1 ? last.texts[i] + code / 2 : last.texts[i] - code / 2;
            if (text >= dictionary->texts.count)
                return false;
            last.texts[i] = (uint32_t)text;
            definition.texts[i] = code ? last.texts[i] : 0;
        }
        definition.kind = blob_take_number(column);
        definition.number = blob_take_number(column);
        if (column->overrun || dictionary->tables[table].count == MAX_DEFINITIONS)
            return false;
        push_definition(dictionary, table, &definition);
    }
    return true;
}

static void pack_call(struct dictionary *dictionary, struct frame_node node, struct blob *columns)
{
    uint32_t caller = caller_index(dictionary, node.parent);
    uint64_t key = (uint64_t)caller << 32 | node.frame, rank = map_get(&dictionary->ranks, key);
    blob_put_number(&columns[COLUMN_RANKS], rank);
    if (rank)
        return;
    struct callee_list *callees = &dictionary->callees.items[caller];
    vec_push(callees, node.frame);
    map_put(&dictionary->ranks, key, callees->count);
    blob_put_number(&columns[COLUMN_NEW_CALLEES],
                    dictionary->tables[TABLE_FRAMES].count - node.frame);
}

static bool unpack_call(struct dictionary *dictionary, uint32_t parent, struct cursor *columns)
{
    struct callee_list *callees = &dictionary->callees.items[caller_index(dictionary, parent)];
    uint64_t rank = blob_take_number(&columns[COLUMN_RANKS]),
             frames = dictionary->tables[TABLE_FRAMES].count;
    if (!rank) {
        uint64_t frame = frames - blob_take_number(&columns[COLUMN_NEW_CALLEES]);
        if (frame >= frames)
            return false;
        vec_push(callees, (uint32_t)frame);
        rank = callees->count;
    }
    if (rank > callees->count || columns[COLUMN_RANKS].overrun ||
        dictionary->nodes.count == MAX_DEFINITIONS)
        return false;
    vec_push(&dictionary->nodes, (struct frame_node){parent, callees->items[rank - 1]});
    return true;
}

struct blob dictionary_pack(struct dictionary *dictionary)
{
    struct blob columns[DICTIONARY_COLUMNS] = {0};
    while (dictionary->packed_texts < dictionary->texts.count)
        blob_put_text(&columns[COLUMN_TEXTS], dictionary->texts.items[dictionary->packed_texts++]);
    for (size_t table = 0; table < TABLE_COUNT; table++)
        pack_definitions(dictionary, table, &columns[COLUMN_FRAMES + table]);
    const struct frame_node *nodes = dictionary->nodes.items;
    for (size_t *id = &dictionary->packed_nodes; *id < dictionary->nodes.count;) {
        size_t first = *id;
        do
            pack_call(dictionary, nodes[(*id)++], columns);
        while (*id < dictionary->nodes.count && nodes[*id].parent == *id - 1);
        blob_put_number(&columns[COLUMN_CHAINS], first - nodes[first].parent);
        blob_put_number(&columns[COLUMN_CHAINS], *id - first);
    }
    return blob_pack(columns, DICTIONARY_COLUMNS);
}

static bool unpack_columns(struct dictionary *dictionary, struct cursor *columns)
{
    while (columns[COLUMN_TEXTS].left && dictionary->texts.count < MAX_DEFINITIONS)
        push_text(dictionary, cursor_string(&columns[COLUMN_TEXTS]));
    for (size_t table = 0; table < TABLE_COUNT; table++)
        if (!unpack_definitions(dictionary, table, &columns[COLUMN_FRAMES + table]))
            return false;
    while (columns[COLUMN_CHAINS].left) {
        uint64_t parent = dictionary->nodes.count - blob_take_number(&columns[COLUMN_CHAINS]);
        for (uint64_t left = blob_take_number(&columns[COLUMN_CHAINS]); left; left--) {
            if (parent >= dictionary->nodes.count ||
                !unpack_call(dictionary, (uint32_t)parent, columns))
                return false;
            parent = dictionary->nodes.count - 1;
        }
    }
    return !blob_is_overrun(columns, DICTIONARY_COLUMNS);
}

bool dictionary_unpack(struct dictionary *dictionary, struct cursor packed)
{
    struct blob room = {0};
    struct cursor columns[DICTIONARY_COLUMNS];
    bool is_sound = blob_unpack(packed, &room, columns, DICTIONARY_COLUMNS) &&
                    unpack_columns(dictionary, columns);
    vec_free(&room);
    return is_sound;
}
