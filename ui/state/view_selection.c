#include "view_selection.h"

#include <symtop/text.h>

#include <string.h>

void view_selection_init(struct view_selection *selection, const struct query *query)
{
    *selection = (struct view_selection){.switches = *query};
    view_selection_set_filter(selection, query->filter ? query->filter : "");
}

static void pop(struct view_selection *selection)
{
    struct zoom *zoom = &selection->zooms.items[--selection->zooms.count];
    function_unref(zoom->function);
    for (size_t i = 0; zoom->path && i < zoom->path_length; i++)
        function_unref(zoom->path[i]);
    free(zoom->path);
    struct zoom_texts texts = selection->texts.items[--selection->texts.count];
    free(texts.label);
    free(texts.name);
}

void view_selection_free(struct view_selection *selection)
{
    while (selection->zooms.count)
        pop(selection);
    vec_free(&selection->zooms);
    vec_free(&selection->texts);
}

static bool same_zoom(const struct zoom *a, const struct zoom *b)
{
    return a->kind == b->kind && (!a->function || a->function->id == b->function->id) &&
           a->id == b->id && a->bottom_up == b->bottom_up && a->path_length == b->path_length &&
           (!a->name || strcmp(a->name, b->name) == 0) &&
           (!a->path || memcmp(a->path, b->path, a->path_length * sizeof *a->path) == 0);
}

bool view_selection_push(struct view_selection *selection, const struct zoom *zoom,
                         const char *label)
{
    vec_each (held, &selection->zooms)
        if (same_zoom(held, zoom))
            return false;
    struct zoom copy = *zoom;
    if (zoom->path) {
        copy.path = mem_zalloc(zoom->path_length, sizeof *copy.path);
        memcpy(copy.path, zoom->path, zoom->path_length * sizeof *copy.path);
    }
    function_ref(zoom->function);
    for (size_t i = 0; zoom->path && i < zoom->path_length; i++)
        function_ref(zoom->path[i]);
    struct zoom_texts texts = {mem_strdup(label), zoom->name ? mem_strdup(zoom->name) : NULL};
    copy.name = texts.name;
    vec_push(&selection->zooms, copy);
    vec_push(&selection->texts, texts);
    return true;
}

void view_selection_set_filter(struct view_selection *selection, const char *filter)
{
    text_copy(selection->filter, sizeof selection->filter, filter);
    selection->filter_depth = selection->zooms.count;
}

bool view_selection_undo(struct view_selection *selection)
{
    if (*selection->filter && selection->filter_depth >= selection->zooms.count)
        *selection->filter = '\0';
    else if (selection->zooms.count)
        pop(selection);
    else
        return false;
    return true;
}

bool view_selection_has_zoom(const struct view_selection *selection, enum zoom_kind kind)
{
    vec_each (zoom, &selection->zooms)
        if (zoom->kind == kind)
            return true;
    return false;
}

bool view_selection_is_partial(const struct view_selection *selection)
{
    const struct query *on = &selection->switches;
    return selection->zooms.count || *selection->filter || on->processes || on->cgroups ||
           on->users || on->comms || on->dsos || on->symbols || on->hide_kernel || on->hide_user ||
           on->hide_idle;
}

const char *frame_mode_name(enum frame_mode mode)
{
    static const char *const names[] = {[FRAMES_DEFAULT] = "mixed",
                                        [FRAMES_MIXED] = "mixed",
                                        [FRAMES_SCRIPT] = "script",
                                        [FRAMES_NATIVE] = "native",
                                        [FRAMES_ALL] = "all"};
    return names[mode];
}
