/* Turns locations into functions and source lines, when a query asks and not before, and keeps the
 * answers until their object changes. */
#ifndef PROFILE_HISTORY_SYMBOLIZER_H
#define PROFILE_HISTORY_SYMBOLIZER_H

#include "function_table.h"
#include "stack_trie.h"

/* A location's part in one function: the one that holds the code, or one inlined there. */
struct site {
    uint32_t function;
    uint32_t file; /* in the function table's strings; 0 where unknown */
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

struct symbolizer {
    const struct stack_trie *trie;
    struct object_store *store;
    struct function_table functions;
    VEC(struct location_name) names;
    VEC(uint32_t) name_generations; /* as for lines */
    VEC(struct location_lines) lines;
    VEC(struct site) sites;
    uint64_t store_generation;
    uint32_t epoch, line_epoch;  /* grow whenever a name, or a name or line, may have changed */
    bool loading, lines_loading; /* this query has had a provisional answer */
};

void symbolizer_init(struct symbolizer *symbolizer, const struct stack_trie *trie,
                     struct object_store *store);
void symbolizer_free(struct symbolizer *symbolizer);
/* Drops every answer, and the functions that nobody outside refers to. */
void symbolizer_forget(struct symbolizer *symbolizer);
/* Before each query. */
void symbolizer_refresh(struct symbolizer *symbolizer);

void symbolizer_look_up(struct symbolizer *symbolizer, uint32_t location);

static inline struct location_name symbolizer_name(struct symbolizer *symbolizer, uint32_t location)
{
    if (!symbolizer->names.items[location].checked)
        symbolizer_look_up(symbolizer, location);
    return symbolizer->names.items[location];
}

static inline const struct function *symbolizer_function(const struct symbolizer *symbolizer,
                                                         uint32_t id)
{
    return symbolizer->functions.all.items[id].function;
}

static inline bool symbolizer_is_loading(const struct symbolizer *symbolizer)
{
    return symbolizer->loading || symbolizer->lines_loading;
}

/* At least one site, outermost first, valid until the next call. Asks for the object's lines. */
size_t symbolizer_sites(struct symbolizer *symbolizer, uint32_t location,
                        const struct site **sites);

#endif
