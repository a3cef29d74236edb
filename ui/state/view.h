/* A view is a table of operations, and a struct that starts with a struct view. */
#ifndef UI_STATE_VIEW_H
#define UI_STATE_VIEW_H

#include "../config/actions.h"
#include "../terminal/canvas.h"
#include "query_job.h"
#include "screen.h"

#include <symtop/comparison.h>

#define MAX_HINTS 14

/* What the cursor is on, for the actions that work in every view. It may point into itself. */
struct subject {
    bool zoomable;
    bool is_elsewhere; /* in stacks that the present zooms leave out */
    struct zoom zoom;  /* its path belongs to the subject */
    char label[160];
    const struct function *function;
    const char *module;
    struct {
        uint32_t serial; /* 0 where the view does not know the hottest */
        int32_t tid;
        char name[THREAD_NAME_SIZE];
    } thread;
};

struct view {
    const struct view_type *type;
    struct ui *ui;
    uint64_t serial;
    uint64_t version;                     /* of its answer */
    struct query_job *answered, *details; /* NULL until the first come */
    struct totals totals;                 /* of a tab's last answer */
};

/* Only `draw` and `act` are required. */
struct view_type {
    const char *title;
    size_t size;
    /* Says what it wants from the history. Nothing else here may ask, so keys stay quick. */
    void (*ask)(const struct view *view, struct query_job *job);
    /* Arranges what is in `answered`. */
    void (*take)(struct view *view);
    /* The function that it wants in `details`, or NULL. */
    const struct function *(*detailed)(const struct view *view);
    void (*draw)(struct view *view, struct area area);
    /* The line about the selection. */
    void (*describe)(struct view *view, struct pen *pen);
    void (*act)(struct view *view, enum action action);
    /* True for a click on what was selected already, which zooms. */
    bool (*click)(struct view *view, int x, int y);
    void (*subject)(struct view *view, struct subject *subject);
    void (*release)(struct view *view);
    /* For the footer, the most useful first. */
    enum action hints[MAX_HINTS];
    const char *hint_texts[ACTION_COUNT]; /* where an action's own does not fit */
};

struct view *view_new(const struct view_type *type, struct ui *ui);
void view_free(struct view *view);
/* There is something newer to show. */
bool view_is_stale(const struct view *view);
/* It does not even show what the user chose. */
bool view_is_outdated(const struct view *view);
/* Takes the job over; NULL for a view that asks none. */
void view_take(struct view *view, struct query_job *answered);

/* Shares of what the user chose as 100%. */
double view_percent(const struct view *view, uint64_t weight);
double view_baseline_percent(const struct view *view, uint64_t baseline_weight);
struct change view_change(const struct view *view, uint64_t weight, uint64_t baseline_weight);
/* Whether it is to be shown as a change. */
bool view_change_is_notable(const struct view *view, struct change change);

/* Says why there is nothing to show. */
void view_explain_emptiness(const struct view *view, struct area area);
void view_draw_notice(struct area area, const char *cause, const char *remedy);

/* The `ask` of the tree and the flame graph. */
void ask_for_tree(const struct view *view, struct query_job *job);

enum role function_role(const struct function *function);
enum role share_role(double percent);
void draw_function(struct pen *pen, enum role role, const struct function *function);
void describe_function(struct pen *pen, const struct function *function);
void describe_frame(struct pen *pen, const struct view *view, const struct tree_node *node);

void subject_set_zoom(struct subject *subject, struct zoom zoom, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void subject_set_thread(struct subject *subject, uint32_t serial, int32_t tid, const char *name);
/* Both zoom by the thread that was set. */
void subject_zoom_to_thread(struct subject *subject);
void subject_zoom_to_name(struct subject *subject);
void subject_set_process(struct subject *subject, uint32_t serial, int32_t pid, const char *name);
void subject_set_module(struct subject *subject, const char *module);
void subject_set_function(struct subject *subject, const struct function *function);
/* For a node of the tree or the flame graph. */
void subject_set_frame(struct subject *subject, const struct view *view, const struct tree *tree,
                       uint32_t node);
/* The same for a node in every tree, where `key` tells it from its siblings. */
uint64_t child_identity(uint64_t parent_identity, uint64_t key);

#endif
