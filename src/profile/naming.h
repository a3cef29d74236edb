/* Turns locations into functions and source lines, when a query asks and not before, and keeps the
 * answers until their object changes. */
#ifndef PROFILE_NAMING_H
#define PROFILE_NAMING_H

#include "stack_trie.h"

#include <symtop/query.h>
#include <symtop/string_pool.h>

/* A location's part in one function: the one that holds the code, or one inlined there. */
struct site {
    uint32_t function;
    uint32_t file; /* in the strings; 0 where unknown */
    uint32_t line;
};

/* Small, since a query reads one for every frame. */
struct location_name {
    uint32_t function : 30, named : 1;
    uint32_t checked : 1; /* in this epoch */
};

struct location_lines {
    uint32_t epoch;      /* of the last check */
    uint32_t generation; /* the object's, plus one; 0 for an answer that is provisional */
    uint32_t first_site, site_count;
};

struct known_function {
    struct function *function;
    uint32_t module; /* in the strings */
};

struct naming {
    const struct stack_trie *trie;
    struct object_store *store;
    VEC(struct known_function) functions; /* the marks come first */
    struct id_index function_index;
    struct string_pool strings; /* modules and files; 0 is "" */
    VEC(struct location_name) names;
    VEC(uint32_t) name_generations; /* as for lines */
    VEC(struct location_lines) lines;
    VEC(struct site) sites;
    uint64_t store_generation;
    uint32_t epoch, line_epoch;  /* grow whenever a name, or a name or line, may have changed */
    bool loading, lines_loading; /* this query has had a provisional answer */
    /* Symbols are bounded by the objects, but addresses without one are not. */
    uint64_t unnamed_bytes, max_unnamed_bytes;
};

void naming_init(struct naming *naming, const struct stack_trie *trie, struct object_store *store,
                 uint64_t max_unnamed_bytes);
void naming_free(struct naming *naming);
/* For when the locations get new ids. Functions stay. */
void naming_forget_locations(struct naming *naming);
/* Before each query. */
void naming_refresh(struct naming *naming);

void naming_look_up(struct naming *naming, uint32_t location);

static inline struct location_name naming_of(struct naming *naming, uint32_t location)
{
    if (!naming->names.items[location].checked)
        naming_look_up(naming, location);
    return naming->names.items[location];
}

static inline const struct function *naming_function(const struct naming *naming, uint32_t id)
{
    return naming->functions.items[id].function;
}

static inline bool naming_is_loading(const struct naming *naming)
{
    return naming->loading || naming->lines_loading;
}

/* Among libraries, a mark stands for itself. */
static inline const char *function_library(const struct function *function)
{
    return function->kind == FUNCTION_MARK ? function->name : function->module;
}

/* At least one site, outermost first, valid until the next call. Asks for the object's lines. */
size_t naming_sites(struct naming *naming, uint32_t location, const struct site **sites);

#endif
