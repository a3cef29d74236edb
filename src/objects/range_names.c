#include "range_names.h"

#include <symtop/memory.h>

#include <search.h>
#include <string.h>

/* The tree's node, and what the allocator adds to it and to two blocks of ours. */
#define RANGE_OVERHEAD 64

/* Shared by the pieces of a range that later ones have cut up. */
struct range_text {
    size_t pieces;
    char name[];
};

struct named_range {
    uint64_t start, end;
    struct range_text *text;
    const char *module;
};

/* The tree's ranges are disjoint, so a search finds one that overlaps the key. */
static int compare_ranges(const void *left, const void *right)
{
    const struct named_range *a = left, *b = right;
    return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct named_range *find_overlap(const struct range_names *names, struct named_range key)
{
    struct named_range **node = tfind(&key, &names->tree, compare_ranges);
    return node ? *node : NULL;
}

static void insert(struct range_names *names, struct named_range range)
{
    if (range.start >= range.end)
        return;
    struct named_range *copy = mem_zalloc(1, sizeof *copy);
    *copy = range;
    mem_checked(tsearch(copy, &names->tree, compare_ranges));
    names->bytes += sizeof *copy + RANGE_OVERHEAD;
    if (range.text->pieces++ == 0)
        names->bytes += strlen(range.text->name);
}

static void free_range(void *argument)
{
    struct named_range *range = argument;
    if (--range->text->pieces == 0)
        free(range->text);
    free(range);
}

bool range_names_add(struct range_names *names, uint64_t start, uint64_t size, const char *name,
                     const char *module)
{
    struct named_range range = {start, start + MIN(size, UINT64_MAX - start), NULL, module};
    if (range.start == range.end)
        return false;
    struct named_range *old = find_overlap(names, range);
    if (old && old->start == range.start && old->end == range.end &&
        strcmp(old->text->name, name) == 0)
        return false;
    size_t name_size = strlen(name) + 1;
    range.text = mem_zalloc(1, sizeof *range.text + name_size);
    memcpy(range.text->name, name, name_size);
    for (; old; old = find_overlap(names, range)) {
        tdelete(old, &names->tree, compare_ranges);
        insert(names, (struct named_range){old->start, range.start, old->text, old->module});
        insert(names, (struct named_range){range.end, old->end, old->text, old->module});
        names->bytes -= sizeof *old + RANGE_OVERHEAD;
        if (old->text->pieces == 1)
            names->bytes -= strlen(old->text->name);
        free_range(old);
    }
    insert(names, range);
    return true;
}

void range_names_find(const struct range_names *names, uint64_t address, struct symbol *symbol)
{
    struct named_range key = {.start = address, .end = address + 1};
    const struct named_range *range = key.end ? find_overlap(names, key) : NULL;
    if (!range)
        return;
    symbol->start = range->start;
    symbol->size = range->end - range->start;
    symbol->name = *range->text->name ? range->text->name : NULL;
    if (range->module)
        symbol->module = range->module;
}

void range_names_free(struct range_names *names)
{
    tdestroy(names->tree, free_range);
    *names = (struct range_names){0};
}
