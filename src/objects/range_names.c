#include "range_names.h"

#include <symtop/memory.h>

#include <search.h>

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
}

bool range_names_add(struct range_names *names, uint64_t start, uint64_t size, const char *name,
                     const char *module)
{
    struct named_range range = {start, start + MIN(size, UINT64_MAX - start), name, module}, *old;
    if (range.start == range.end)
        return false;
    while ((old = find_overlap(names, range))) {
        if (old->start == range.start && old->end == range.end && old->name == name)
            return false;
        tdelete(old, &names->tree, compare_ranges);
        insert(names, (struct named_range){old->start, range.start, old->name, old->module});
        insert(names, (struct named_range){range.end, old->end, old->name, old->module});
        free(old);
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
    symbol->name = range->name;
    if (range->module)
        symbol->module = range->module;
}

void range_names_free(struct range_names *names)
{
    tdestroy(names->tree, free);
    names->tree = NULL;
}
