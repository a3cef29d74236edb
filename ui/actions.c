#include "actions.h"

#include "commands.h"

const struct action_info actions[ACTION_COUNT] = {
    [ACTION_UP] = {"up", "Up k", "previous row; flame: the frame above", .heading = "Moving"},
    [ACTION_DOWN] = {"down", "Down j", "next row; flame: the widest frame below", .hint = NULL},
    [ACTION_LEFT] = {"left", "Left", "close a branch, or go left", .hint = NULL},
    [ACTION_RIGHT] = {"right", "Right", "open a branch, or go right", .hint = NULL},
    [ACTION_PAGE_UP] = {"page-up", "PgUp", "a page up", .hint = "scroll",
                        .partner = ACTION_PAGE_DOWN},
    [ACTION_PAGE_DOWN] = {"page-down", "PgDn", "a page down", .hint = NULL},
    [ACTION_FIRST] = {"first", "Home g", "the first row", .hint = NULL},
    [ACTION_LAST] = {"last", "End G", "the last row; flame: the hottest leaf", .hint = NULL},

    [ACTION_NEXT_VIEW] = {"next-view", "Tab", "next view", command_tab, "view", .heading = "Views"},
    [ACTION_PREVIOUS_VIEW] = {"previous-view", "Shift-Tab", "previous view", .run = command_tab},
    [ACTION_FUNCTIONS] = {"functions", "1", "functions, with callers and hot lines",
                          .run = command_tab},
    [ACTION_TREE] = {"tree", "2", "call tree", .run = command_tab},
    [ACTION_FLAME] = {"flame", "3", "flame graph", .run = command_tab},
    [ACTION_THREADS] = {"threads", "4", "processes and threads", .run = command_tab},
    [ACTION_LIBRARIES] = {"libraries", "5", "libraries", .run = command_tab},
    [ACTION_ANNOTATE] = {"annotate", "a", "source and instructions of the function",
                         command_annotate, .hint = "annotate"},
    [ACTION_HEALTH] = {"health", "! H", "health: lost, cut and unnamed, and why", command_page,
                       .hint = "health"},
    [ACTION_OUTPUT] = {"output", "o", "output of the launched command", .run = command_page},

    [ACTION_FILTER] = {"filter", "/", "filter by regular expression", command_filter, "filter",
                       .heading = "Narrowing down"},
    [ACTION_ZOOM] = {"zoom", "Enter", "zoom into the selection", command_zoom, .hint = "zoom"},
    [ACTION_ZOOM_THREAD] = {"zoom-thread", "t", "zoom to its hottest thread", command_zoom,
                            .hint = "thread"},
    [ACTION_ZOOM_NAME] = {"zoom-name", "c", "zoom to all threads of that name", command_zoom,
                          .hint = "same name"},
    [ACTION_ZOOM_LIBRARY] = {"zoom-library", "d", "zoom to its library", command_zoom,
                             .hint = "library"},
    [ACTION_BACK] = {"back", "Esc Backspace", "undo a filter or zoom; close a page", command_back,
                     .hint = "back"},
    [ACTION_HIDE_KERNEL] = {"hide-kernel", "K", "hide kernel code", .run = command_select},
    [ACTION_HIDE_USER] = {"hide-user", "U", "hide user code", .run = command_select},
    [ACTION_STATES] = {"states", "w", "with --wall: all, running, waiting", command_select,
                       .hint = "states"},
    [ACTION_NEXT_EVENT] = {"next-event", "e", "next event", command_select, .hint = "event"},

    [ACTION_OPEN] = {"open", "+ =", "open a branch; show instructions", .hint = "fold",
                     .partner = ACTION_CLOSE, .heading = "Arranging"},
    [ACTION_CLOSE] = {"close", "-", "close a branch; hide instructions", .hint = NULL},
    [ACTION_OPEN_ALL] = {"open-all", "E", "open all branches", .hint = "all",
                         .partner = ACTION_CLOSE_ALL},
    [ACTION_CLOSE_ALL] = {"close-all", "C", "close all branches", .hint = NULL},
    [ACTION_REVERSE] = {"reverse", "r", "tree and flame graph bottom-up", command_arrange,
                        .hint = "reverse"},
    [ACTION_INLINE] = {"inline", "i", "inlined functions as frames", .run = command_select},
    [ACTION_PERCENT] = {"percent", "F", "percent of the zoom or of all", .run = command_arrange},
    [ACTION_SAMPLES] = {"samples", "n", "show sample counts", .run = command_arrange},
    [ACTION_SORT_PREVIOUS] = {"sort-previous", "<", "sort further left; previous hot line",
                              .hint = "sort", .partner = ACTION_SORT_NEXT},
    [ACTION_SORT_NEXT] = {"sort-next", "> F6", "sort further right; next hot line", .hint = NULL},

    [ACTION_FREEZE] = {"freeze", "Space", "freeze the picture; again: go live", command_time,
                       "freeze", .heading = "Time"},
    [ACTION_EARLIER] = {"earlier", "[", "move the window back", command_time, "time",
                        .partner = ACTION_LATER},
    [ACTION_LATER] = {"later", "]", "move the window forward", .run = command_time},
    [ACTION_SHRINK] = {"shrink", "{", "shrink the window", command_time, "window",
                       .partner = ACTION_WIDEN},
    [ACTION_WIDEN] = {"widen", "}", "widen the window", .run = command_time},
    [ACTION_BASELINE] = {"baseline", "b", "compare with this window; again: stop", command_time,
                         .hint = "baseline"},
    [ACTION_PAUSE] = {"pause", "f", "pause or resume sampling", .run = command_sampling},
    [ACTION_FORGET] = {"forget", "z", "forget the history on screen", .run = command_sampling},

    [ACTION_SAVE] = {"save", "P", "save what is shown to a file", command_save, "save",
                     .heading = "The rest"},
    [ACTION_NEXT_THEME] = {"next-theme", "T", "next theme", .run = command_theme},
    [ACTION_REDRAW] = {"redraw", "Ctrl-L", "redraw the screen", .run = command_terminal},
    [ACTION_SUSPEND] = {"suspend", "Ctrl-Z", "suspend to the shell", .run = command_terminal},
    [ACTION_HELP] = {"help", "? h F1", "this page", command_page, .hint = "help"},
    [ACTION_QUIT] = {"quit", "q F10 Ctrl-C", "quit", command_terminal, .hint = "quit"},
};

void action_run(struct ui *ui, enum action action)
{
    if (actions[action].run) {
        actions[action].run(ui, action);
    } else if (action != ACTION_NONE) {
        struct view *view = loading_settled_view(ui);
        view->type->act(view, action);
    }
}
