/* The state that the parts of the screen share.
 *
 * Whatever changes the answers (new samples, the window, a zoom) raises `version`, and a view asks
 * the history again only when it is on screen with an older one. Until the answer comes, it is
 * drawn and steered as it was. */
#ifndef UI_STATE_SCREEN_H
#define UI_STATE_SCREEN_H

#include "../config/config.h"
#include "period.h"
#include "prompt.h"
#include "timeline.h"
#include "view_selection.h"

#include <symtop/ui.h>

struct refresh;
struct save_job;
struct view;

enum tab {
    TAB_FUNCTIONS,
    TAB_TREE,
    TAB_FLAME,
    TAB_THREADS,
    TAB_LIBRARIES,
    TAB_SERVICES,
    TAB_COUNT,
};

/* A place where a click runs an action. */
struct button {
    struct area area;
    enum action action;
};

struct ui {
    struct engine *engine;
    struct profile *profile;
    struct run_facts facts;
    double own_cpu_percent; /* lately; negative until known */

    const struct config *config;
    uint64_t refresh_ns;
    struct theme theme;
    bool ascii;
    struct table_style style;
    bool percent_of_all, bottom_up;

    struct period period;
    struct view_selection selection;
    uint64_t version;
    uint64_t chosen_version; /* at the user's last change */
    struct refresh *refresh;
    struct totals totals;    /* for the header */
    uint64_t needed_samples; /* to decide a diff, as the last table found */

    struct view *tabs[TAB_COUNT];
    enum tab tab;
    uint64_t view_count;                  /* ever made */
    VEC(struct view *) pages;             /* lie over the tab, the last on top */
    const struct function *page_function; /* that a page is about; referenced */
    struct timeline timeline;
    struct prompt prompt;
    struct save_job *save; /* the first in line; NULL unless a file is being written */

    struct warnings messages; /* the latest, for the health page */
    char status[1024];
    uint64_t status_until;

    struct area body; /* as last drawn */
    VEC(struct button) buttons;
    bool quitting;
};

/* The view on top. */
struct view *ui_view(const struct ui *ui);
struct query ui_query(const struct ui *ui);
/* Never NULL, even before a recording has told its events. */
const struct event_info *ui_event(const struct ui *ui);
bool ui_is_live(const struct ui *ui);
/* False for input without times, such as folded stacks. */
bool ui_has_times(const struct ui *ui);
bool ui_is_diff(const struct ui *ui);
/* Of a time in the history; 0 where it is unknown. */
uint64_t ui_time_of_day(const struct ui *ui, uint64_t time);
struct key_label ui_key(const struct ui *ui, enum action action);

/* The user chose to see something else. */
void ui_query_changed(struct ui *ui);
/* The same, where the timeline shows something else too. */
void ui_selection_changed(struct ui *ui);

/* Shows a line for a few seconds, or until the next key. */
void ui_say(struct ui *ui, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same, and keeps it for the health page. */
void ui_report(struct ui *ui, const char *text);
/* Says the first, and keeps and frees them all. */
void ui_report_warnings(struct ui *ui, struct warnings *warnings);

/* Makes what the pen wrote since `from_x` clickable. */
void ui_add_button(struct ui *ui, const struct pen *pen, int from_x, enum action action);

#endif
