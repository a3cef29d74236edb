/* The interned functions. Each is one counted block with its own strings, so that a result or the
 * screen can keep it after its object, or the table, has gone. */
#ifndef PROFILE_HISTORY_FUNCTION_TABLE_H
#define PROFILE_HISTORY_FUNCTION_TABLE_H

#include "function_matching.h"
#include "id_index.h"
#include "stack_trie.h"

#include <symtop/query.h>
#include <symtop/string_pool.h>

struct interned_function {
    struct function *function; /* NULL where the id is free */
    uint32_t module;           /* in the strings */
};

struct function_table {
    VEC(struct interned_function) all; /* the marks come first */
    VEC(uint32_t) free_ids;
    struct id_index index;
    struct string_pool strings; /* modules and files; 0 is "" */
    struct function_matching matching;
    uint64_t bytes;
};

void function_table_init(struct function_table *table);
void function_table_free(struct function_table *table);

/* These return ids. */
uint32_t function_table_add(struct function_table *table, struct object *object,
                            const struct symbol *symbol);
uint32_t function_table_add_inlined(struct function_table *table, struct object *object,
                                    uint32_t holder, const struct source_place *place);
uint32_t function_table_add_string(struct function_table *table, const char *text);

/* Frees the functions that nobody outside refers to. The others keep their ids; strings do not. */
void function_table_sweep(struct function_table *table);

/* Among libraries, a mark stands for itself. */
static inline const char *function_library(const struct function *function)
{
    return function->kind == FUNCTION_MARK ? function->name : function->module;
}

#endif
