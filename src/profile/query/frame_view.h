/* The functions that a query sees at a location: none if it hides the code, and several if it shows
 * inlined ones. */
#ifndef PROFILE_QUERY_FRAME_VIEW_H
#define PROFILE_QUERY_FRAME_VIEW_H

#include "../history/symbolizer.h"

struct frame_view {
    const struct query *query;
    struct symbolizer *symbolizer;
};

static inline bool frame_view_hides(const struct frame_view *view, uint32_t location)
{
    const struct query *query = view->query;
    if (!query->hide_kernel && !query->hide_user)
        return false;
    if (location < MARK_COUNT)
        return query->hide_user && location == MARK_TRUNCATED;
    const struct object *object = view->symbolizer->trie->locations.items[location].object;
    return object_kind(object) == OBJECT_KERNEL ? query->hide_kernel : query->hide_user;
}

/* Their ids, outermost first. Returns their number. */
static inline size_t frame_view_functions(const struct frame_view *view, uint32_t location,
                                          uint32_t functions[MAX_INLINE_DEPTH])
{
    if (frame_view_hides(view, location))
        return 0;
    if (!view->query->inline_frames) {
        functions[0] = symbolizer_name(view->symbolizer, location).function;
        return 1;
    }
    const struct site *sites;
    size_t count = symbolizer_sites(view->symbolizer, location, &sites);
    for (size_t i = 0; i < count; i++)
        functions[i] = sites[i].function;
    return count;
}

/* The function whose self a selected sample is. Its leaf is either seen or a mark. */
static inline uint32_t frame_view_leaf_function(const struct frame_view *view, uint32_t leaf)
{
    uint32_t functions[MAX_INLINE_DEPTH];
    size_t count = frame_view_functions(view, leaf, functions);
    return count ? functions[count - 1] : leaf;
}

#endif
