/* The texts, frames, thread groups and stacks of one file of the store. Each bucket carries the
 * definitions that it is the first to use, and ids count up from there. Id 0 of the texts is "",
 * and of the stacks the empty one.
 *
 * A stack is a node with a parent and a frame. Its frame is stored as its rank among the frames
 * that its parent's has been seen to call, which is nearly always a small number. */
#ifndef STORE_DICTIONARY_H
#define STORE_DICTIONARY_H

#include "blob.h"

#include <symtop/map.h>
#include <symtop/stack_tree.h>

#define MAX_DEFINITIONS (UINT32_C(1) << 24)
#define TEXT_FIELDS 6

enum definition_table {
    TABLE_FRAMES,
    TABLE_GROUPS,
    TABLE_COUNT,
};

/* The order of these three is the format. */
enum frame_text {
    FRAME_MODULE,
    FRAME_NAME,
    FRAME_FILE, /* this and the next: of a script */
    FRAME_PATH,
    FRAME_CAUSE, /* this and the next: of a missing name */
    FRAME_REMEDY,
};

enum group_text {
    GROUP_THREAD,
    GROUP_PROCESS,
    GROUP_TITLE,
    GROUP_CGROUP,
    GROUP_SERVICE,
    GROUP_USER,
};

enum frame_kind {
    FRAME_OF_FILE,
    FRAME_OF_KERNEL,
    FRAME_OF_JIT,
    FRAME_OF_NOTHING,
    FRAME_OF_SCRIPT, /* plus its enum script_runtime */
};

struct definition {
    uint32_t texts[TEXT_FIELDS];
    uint64_t kind; /* of a frame */
    /* A script frame's address, an unnamed function's start, or whether a waker's stack is cut.
     * A group's pid, or 0 where it stands for many processes. */
    uint64_t number;
};

struct callee_list {
    uint32_t *items;
    size_t count, capacity;
};

struct dictionary {
    VEC(char *) texts;
    VEC(struct definition) tables[TABLE_COUNT];
    VEC(struct frame_node) nodes;
    VEC(struct callee_list) callees; /* by a frame's id plus one; the first has the roots */
    size_t text_bytes;

    /* For adding. */
    struct map text_ids, definition_ids[TABLE_COUNT], ranks;
    uint32_t *node_slots;
    size_t slot_count;
    size_t packed_texts, packed_definitions[TABLE_COUNT], packed_nodes;
};

void dictionary_init(struct dictionary *dictionary);
void dictionary_free(struct dictionary *dictionary);

/* A dictionary is either added to and packed, or unpacked into. These three return ids. */
uint32_t dictionary_add_text(struct dictionary *dictionary, const char *text);
uint32_t dictionary_define(struct dictionary *dictionary, enum definition_table table,
                           const struct definition *definition);
uint32_t dictionary_add_node(struct dictionary *dictionary, uint32_t parent, uint32_t frame);
/* What was added since the last call. */
struct blob dictionary_pack(struct dictionary *dictionary);
/* Whether it costs so much memory, or time to read, that a new file is due. */
bool dictionary_is_large(const struct dictionary *dictionary);

/* Returns false for a damaged blob. What is there stays sound, but no more can follow. */
bool dictionary_unpack(struct dictionary *dictionary, struct cursor packed);

static inline const char *dictionary_text(const struct dictionary *dictionary,
                                          const struct definition *definition, unsigned field)
{
    return dictionary->texts.items[definition->texts[field]];
}

#endif
