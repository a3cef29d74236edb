/* A view that is a list of rows under sortable headings. The grid lays out the columns and draws
 * those that hold shares; the view supplies its rows and draws the rest. */
#ifndef UI_WIDGETS_GRID_H
#define UI_WIDGETS_GRID_H

#include "../state/view.h"
#include "list.h"

enum column_id {
    COLUMN_NONE,
    /* Drawn by the grid. */
    COLUMN_CHANGE,
    COLUMN_INTERVAL,
    COLUMN_TOTAL_CHANGE,
    COLUMN_BASELINE,
    COLUMN_SELF,
    COLUMN_TOTAL,
    COLUMN_SAMPLES,
    COLUMN_LOAD,
    COLUMN_BAR,
    COLUMN_TREND,
    /* Drawn by the view. */
    COLUMN_STATES,
    COLUMN_AGE,
    COLUMN_MEMORY,
    COLUMN_SERVICE,
    COLUMN_USER,
    COLUMN_TITLE,
    COLUMN_CPU,
    COLUMN_PID,
    COLUMN_TID,
    COLUMN_THREAD,
    COLUMN_REASON,
    COLUMN_NAME,
    COLUMN_SOURCE,
    COLUMN_MODULE,
    COLUMN_HOTTEST,
    COLUMN_COUNT,
};

struct column {
    enum column_id id;
    const char *title;
    int width;    /* at least */
    int growth;   /* its share of the spare room */
    int priority; /* the lowest gives way first */
    bool is_text, unsortable;
    int x; /* once laid out; negative where it gave way */
};

struct measures {
    struct amount self, total;
    struct amount lead; /* the one of those two that the view is about */
    uint64_t baseline_lead, baseline_total;
    const uint64_t *trend;
};

/* Texts sort upward and numbers downward; ties go by weight and then by `tie`. */
struct sort_key {
    const char *text;
    double number;
    uint64_t weight, tie;
    size_t item;
};

struct grid;

struct grid_type {
    /* Puts the rows in order, and fills the list. */
    void (*arrange)(struct grid *grid);
    struct measures (*measure)(const struct grid *grid, size_t row);
    void (*draw_cell)(const struct grid *grid, size_t row, enum column_id column, struct pen *pen);
};

struct grid {
    struct view view;
    const struct grid_type *type;
    struct list list;
    VEC(struct column) columns;
    enum column_id sort;
    bool compared;                  /* with a baseline, in the last answer */
    uint64_t lead_peak, trend_peak; /* the scales of the bars and the trends */
    int widest[COLUMN_COUNT];       /* of the texts seen so far, so that columns do not jitter */
    int headings_y;
};

/* Taking an answer is grid_begin(), grid_add() for each column from the left, and grid_finish(). */
void grid_begin(struct grid *grid, const struct grid_type *type, const struct totals *totals);
/* Leaves out a column that makes no sense at present. `title` is NULL for the usual one. */
void grid_add(struct grid *grid, enum column_id id, const char *title);
void grid_finish(struct grid *grid, enum column_id usual_sort);
void grid_arrange(struct grid *grid);
void grid_release(struct grid *grid);

/* The rank by the sorted column, as far as the grid knows it. */
struct sort_key grid_sort_key(const struct grid *grid, const struct measures *measures,
                              size_t item);
void sort_keys_sort(struct sort_key *ranks, size_t count);

/* These serve as a view's operations. */
void grid_draw(struct view *view, struct area area);
void grid_act(struct view *view, enum action action);
bool grid_click(struct view *view, int x, int y);

#endif
