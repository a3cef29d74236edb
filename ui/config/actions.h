/* Everything that a key can do. One table drives the keys, the help page, the footer and the names
 * under [keys] in the configuration. */
#ifndef UI_CONFIG_ACTIONS_H
#define UI_CONFIG_ACTIONS_H

/* In the order of the help page. */
enum action {
    ACTION_NONE,
    ACTION_UP,
    ACTION_DOWN,
    ACTION_LEFT,
    ACTION_RIGHT,
    ACTION_PAGE_UP,
    ACTION_PAGE_DOWN,
    ACTION_FIRST,
    ACTION_LAST,

    ACTION_NEXT_VIEW,
    ACTION_PREVIOUS_VIEW,
    ACTION_FUNCTIONS,
    ACTION_TREE,
    ACTION_FLAME,
    ACTION_THREADS,
    ACTION_LIBRARIES,
    ACTION_SERVICES,
    ACTION_ANNOTATE,
    ACTION_WAKERS,
    ACTION_HEALTH,
    ACTION_OUTPUT,

    ACTION_FILTER,
    ACTION_ZOOM,
    ACTION_ZOOM_THREAD,
    ACTION_ZOOM_NAME,
    ACTION_ZOOM_LIBRARY,
    ACTION_BACK,
    ACTION_HIDE_KERNEL,
    ACTION_HIDE_USER,
    ACTION_STATES,
    ACTION_HIDE_IDLE,
    ACTION_NEXT_EVENT,

    ACTION_OPEN,
    ACTION_CLOSE,
    ACTION_OPEN_ALL,
    ACTION_CLOSE_ALL,
    ACTION_REVERSE,
    ACTION_INLINE,
    ACTION_FRAMES,
    ACTION_PERCENT,
    ACTION_SAMPLES,
    ACTION_SORT_PREVIOUS,
    ACTION_SORT_NEXT,

    ACTION_FREEZE,
    ACTION_EARLIER,
    ACTION_LATER,
    ACTION_SHRINK,
    ACTION_WIDEN,
    ACTION_GO_TO_TIME,
    ACTION_NEXT_SPIKE,
    ACTION_PREVIOUS_SPIKE,
    ACTION_BASELINE,
    ACTION_PAUSE,
    ACTION_FORGET,
    ACTION_RESTORE,

    ACTION_SAVE,
    ACTION_NEXT_THEME,
    ACTION_REDRAW,
    ACTION_SUSPEND,
    ACTION_HELP,
    ACTION_QUIT,
    ACTION_COUNT,
};

struct action_info {
    const char *name; /* in the configuration, so it never changes */
    const char *keys;
    const char *help;
    const char *hint;    /* in the footer */
    enum action partner; /* shares that hint */
    const char *heading; /* starts a section of the help page */
};

extern const struct action_info actions[ACTION_COUNT];

#endif
