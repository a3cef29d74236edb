/* What tells a table's rows apart. A row is a group of samples (by thread, process, name, CPU or
 * reason) and a label of frames (by function, library or line). */
#ifndef PROFILE_QUERY_ROW_KEYS_H
#define PROFILE_QUERY_ROW_KEYS_H

#include "selection.h"

#define FRAME_KEYS (KEY_SYMBOL | KEY_DSO | KEY_SRCLINE)

struct row_label {
    struct site site; /* with the first function seen, if the keys do not tell functions apart */
    bool matches_filter;
};

struct row_keys {
    struct selection *selection;
    unsigned keys;
    VEC(struct row_label) labels;
    struct id_index label_index;
    VEC(uint32_t) function_labels; /* where lines do not matter; 0 until asked */
};

/* Then a label is a function's id, and needs no labeller. */
static inline bool row_labels_are_functions(unsigned keys)
{
    return (keys & (KEY_SYMBOL | KEY_SRCLINE)) == KEY_SYMBOL;
}

/* A dense tree's labeller. Without frame keys, 0 is the only label. */
size_t row_keys_label(void *row_keys, uint32_t location, uint32_t labels[MAX_INLINE_DEPTH]);
/* NULL for label 0. */
const struct function *row_keys_function(const struct row_keys *keys, uint32_t label);
bool row_keys_match_filter(const struct row_keys *keys, uint32_t label);
/* Sorts the selection's picks by group. */
void row_keys_group(const struct row_keys *keys);
/* Sets the row's identity and the fields of its keys, from one of its entries. Its texts are the
 * history's. */
void row_keys_describe(const struct row_keys *keys, uint32_t label,
                       const struct bucket_entry *entry, struct row *row);
void row_keys_free(struct row_keys *keys);

#endif
