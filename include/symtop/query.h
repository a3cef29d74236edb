/* Queries of the history. A query selects samples; each function below groups them its own way.
 * The screen and the files run the same queries, so what is saved is what was shown.
 *
 * The cost follows the distinct stacks in the window, not the samples. Names are resolved here,
 * with what has loaded so far. A result is the caller's own, and the strings and functions it
 * points at last until it is freed, whatever the history forgets meanwhile. Strings are untrusted.
 * Times count from the profile's origin. A pid or tid is -1 where it is unknown, or stands for
 * many. */
#ifndef SYMTOP_QUERY_H
#define SYMTOP_QUERY_H

#include <symtop/profile.h>

/* --- Selecting --- */

/* Holds `from` and not `to`. It is widened to whole buckets; totals tell the time really covered.
 */
struct window {
    uint64_t from, to;
};

#define WINDOW_ALL ((struct window){0, UINT64_MAX})

enum function_kind {
    FUNCTION_USER,
    FUNCTION_KERNEL,
    FUNCTION_JIT,
    FUNCTION_INLINED,
    FUNCTION_MARK, /* [truncated], [evicted], [unknown], [blocked], [runnable], a wait's reason */
};

/* Interned: the same function has the same id in every result, which lets a cursor or a zoom stay
 * with it. The struct never changes; code that gains a name becomes another function.
 *
 * A native function is one symbol of one file, but see enum function_match. Compiled and script
 * code is one function by its runtime and name, in every process and version. Where names tell a
 * JIT's tier, `name` is that of the highest tier seen, and `short_name` tells none. */
struct function {
    uint32_t id; /* small and dense; reused once the function is gone */
    enum function_kind kind;
    const char *name, *short_name; /* never NULL */
    const char *module;            /* the library; "" for a mark */
    bool named;
    bool script; /* of a Python, PHP or Ruby program; its kind is FUNCTION_JIT */
};

/* To keep a function beyond the result that it came in. Both accept NULL, on any thread. */
void function_ref(const struct function *function);
void function_unref(const struct function *function);

/* What a result keeps alive. */
struct result_refs;

enum zoom_kind {
    ZOOM_FUNCTION, /* stacks that hold `function` */
    ZOOM_PATH,     /* stacks that begin with `path` at their root or, if bottom_up, at their leaf */
    ZOOM_THREAD,   /* `id` is its serial */
    ZOOM_PROCESS,  /* `id` is its serial */
    ZOOM_THREAD_NAME,
    ZOOM_MODULE, /* stacks whose leaf lies in the library `name` */
    ZOOM_CPU,    /* `id` */
    ZOOM_CGROUP, /* this and the next two: processes whose fact is `name` */
    ZOOM_USER,
    ZOOM_TITLE,
};

struct zoom {
    enum zoom_kind kind;
    const struct function *function;
    const struct function **path;
    size_t path_length;
    bool bottom_up;
    uint32_t id;
    const char *name;
};

enum state_choice {
    STATES_ALL,
    STATES_RUNNING,
    STATES_WAITING,
};

/* Which frames of a stack with script frames are seen. Other stacks are the same in every mode. */
enum frame_mode {
    FRAMES_DEFAULT, /* the user chose none: as FRAMES_MIXED, unless a format has its own default */
    FRAMES_MIXED,   /* all but the runtime's dispatch frames, whose time is the script function's */
    FRAMES_SCRIPT,  /* native time is the self of the script function that called it */
    FRAMES_NATIVE,
    FRAMES_ALL,
};

#define TREE_NODES 20000
#define ALL_EVENTS SIZE_MAX /* for query_batches() and query_settle() */

struct query {
    size_t event;
    struct window window;
    /* With a baseline, results also hold what the same selection had in that window. */
    bool has_baseline;
    struct window baseline;
    const struct zoom *zooms; /* all must hold */
    size_t zoom_count;
    /* A regular expression, ignoring case unless it has a capital; literal text if it is no valid
     * one. It keeps the stacks in which a function, a library or the thread's name matches. Where
     * only some of the functions match, a table lists just those. NULL or "" for none. */
    const char *filter;
    /* As in perf: lists with commas, compared with the thread's name and the leaf. NULL for all. */
    const char *comms, *dsos, *symbols;
    /* The same for processes: pids or names; cgroups, with those below them, or services; users. */
    const char *processes, *cgroups, *users;
    /* As in perf top: drop the samples taken there. hide_user keeps only kernel frames. Since all
     * waiting happens in the kernel, hide_kernel keeps it, without its kernel frames. */
    bool hide_kernel, hide_user;
    bool hide_idle; /* waits for work */
    bool inline_frames;
    enum frame_mode frames;
    enum state_choice states;
    size_t max_tree_nodes; /* 0 for TREE_NODES */
};

/* --- Results --- */

/* Shares come from weights. */
struct amount {
    uint64_t samples, weight;
};

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
}

static inline bool amount_is_zero(struct amount amount)
{
    return !amount.samples && !amount.weight;
}

struct totals {
    struct window window; /* really covered */
    uint64_t sampled_ns;  /* its length without pauses */
    struct amount all;    /* everything in the window, of the chosen states */
    struct amount zoomed; /* after zooms, lists and hiding: the usual 100% */
    struct amount shown;  /* after the filter too */
    /* Of `all`. Kernel is running time only. Unnamed is where the leaf has no name, or is gone. */
    struct amount kernel, truncated, unnamed;
    /* Of `all`: the callers were given up at the memory bound; neither that nor truncated. */
    struct amount evicted, whole;
    struct amount idle;                       /* of `all`, what hide_idle left out */
    struct amount states[THREAD_STATE_COUNT]; /* of everything in the window */
    uint64_t lost;
    /* The CPU time that a unit of weight stands for, lost samples included; 0 but for a clock. */
    double cpu_ns_per_weight;
    struct amount baseline_all, baseline_zoomed;
    uint64_t baseline_sampled_ns;
    double baseline_cpu_ns_per_weight;
    bool loading; /* some names or lines are still to come */
};

/* The count to show: samples or, with --wall, time in sampling periods. */
uint64_t amount_count(struct amount amount, const struct event_info *event);
/* The weight in mean periods of `whole`, so that shares of these are shares of the weight. */
double amount_periods(struct amount amount, struct amount whole, const struct event_info *event);
double amount_percent(struct amount part, struct amount whole);
/* Percent of one CPU in the totals' window; negative for an event that is no clock. */
double totals_cpu_percent(const struct totals *totals, struct amount amount);

enum row_key {
    KEY_SYMBOL = 1 << 0,
    KEY_DSO = 1 << 1,
    KEY_COMM = 1 << 2,
    KEY_PID = 1 << 3,
    KEY_TID = 1 << 4,
    KEY_CPU = 1 << 5,
    KEY_SRCLINE = 1 << 6,
    KEY_REASON = 1 << 7,
    KEY_CGROUP = 1 << 8,
    KEY_USER = 1 << 9,
    KEY_TITLE = 1 << 10,
};

#define UNKNOWN_FACT "[unknown]"

/* The latest that is known of a process. No text is empty: a missing title is the process's name.
 */
struct process_facts {
    const char *cgroup, *service, *user, *title;
    uint64_t resident_bytes;
};

#define TREND_POINTS 10

/* Only the fields of the table's keys are set, and hottest_thread. */
struct row {
    uint64_t identity; /* the same for this row in every table of these keys */
    const struct function *function;
    const char *module;
    char thread_name[THREAD_NAME_SIZE]; /* also with KEY_PID and KEY_TID */
    int32_t pid, tid;
    uint32_t process, thread, cpu; /* cpu is UINT32_MAX where unknown */
    const char *file;              /* NULL without lines; `function` then tells the rows apart */
    uint32_t line;
    struct process_facts facts;
    const struct function *reason; /* the mark of a reason or else of a state; NULL while running */
    /* A row counts once in a sample's total, however often it recurs. Waiting time is the self of
     * the innermost user function, not of the scheduler or the [blocked] mark. */
    struct amount self, total;
    struct amount baseline_self, baseline_total;
    uint64_t trend[TREND_POINTS]; /* self weight a second, in equal parts of the window */
    /* By self. For a row without any, serial is 0: ask query_threads() under a zoom. */
    struct {
        uint32_t serial;
        int32_t tid;
        char name[THREAD_NAME_SIZE];
    } hottest_thread;
};

struct table {
    struct totals totals;
    VEC(struct row) rows; /* by self, then total, then name */
    struct result_refs *refs;
};

enum compare_by {
    COMPARE_BY_SHARE,
    COMPARE_BY_TIME,
};

/* How a table is laid out, on the screen and as text. */
struct table_style {
    unsigned keys; /* of enum row_key */
    double percent_limit;
    size_t max_rows; /* 0 for all */
    bool show_samples, hide_total;
    enum compare_by by;
};

static inline const char *row_reason_name(const struct row *row)
{
    return row->reason ? row->reason->name : "[running]";
}

void query_table(struct profile *profile, const struct query *query, unsigned keys,
                 struct table *table);
void table_free(struct table *table);

/* Node 0 is the root, which has no function; 0 also stands for "no such node". */
struct tree_node {
    const struct function *function;
    uint32_t parent, first_child, next_sibling; /* siblings in no particular order */
    bool pruned;               /* it has children that were left out; a zoom brings them in */
    struct amount self, total; /* self is the part that goes no further */
    uint64_t baseline_weight;  /* total */
    uint64_t waiting_weight;   /* the part of the total that was not running */
};

struct tree {
    struct totals totals;
    VEC(struct tree_node) nodes; /* a parent comes before its children */
    struct result_refs *refs;
};

/* Under function zooms, the top-down tree starts at the last one's outermost call, and the
 * bottom-up one at its innermost. A path zoom always speaks of whole stacks. The heaviest nodes
 * get their children first, until the tree has max_tree_nodes. */
void query_tree(struct profile *profile, const struct query *query, bool bottom_up,
                struct tree *tree);
void tree_free(struct tree *tree);

struct neighbour {
    const struct function *function;
    const struct function *next; /* of a caller: its own most frequent caller, or NULL */
    struct amount amount;
};

#define HOT_LINE_TEXTS 12

struct hot_line {
    const char *file;
    uint32_t line;
    char *text; /* of the first HOT_LINE_TEXTS lines, where the source can be read; else NULL */
    struct amount self;
};

/* One stack that ended waits. */
struct waker {
    uint64_t identity;
    char thread_name[THREAD_NAME_SIZE];
    /* Outermost first, and none for a waker outside the target. */
    const struct function **functions;
    size_t depth;
    size_t lead; /* the innermost script function, or else that outside the C library */
    struct amount amount;
};

struct waker_list {
    struct amount sum;
    VEC(struct waker) wakers; /* heaviest first */
    struct result_refs *refs;
};

/* Who ended the selected waits under a function or, with NULL, all of them. */
void query_wakers(struct profile *profile, const struct query *query,
                  const struct function *function, struct waker_list *list);
void waker_list_free(struct waker_list *list);

struct function_details {
    struct amount reasons[WAIT_REASON_COUNT]; /* of its total, where that is blocked */
    struct waker_list wakers;
    struct amount self, total;
    VEC(struct neighbour) callers, callees; /* heaviest first */
    VEC(struct hot_line) lines;             /* heaviest first */
    bool loading;
    struct result_refs *refs;
};

void query_function(struct profile *profile, const struct query *query,
                    const struct function *function, struct function_details *details);
void function_details_free(struct function_details *details);

/* One thread or, where `merged` is above 1, the long-dead threads of one name. */
struct thread_row {
    uint32_t thread, process, parent_process;
    int32_t pid, tid;
    char name[THREAD_NAME_SIZE];         /* its latest */
    char process_name[THREAD_NAME_SIZE]; /* the main thread's, else the same */
    struct process_facts facts;
    int64_t born;   /* negative before the origin; INT64_MIN where unknown */
    uint64_t ended; /* UINT64_MAX while it lives */
    bool born_in_run;
    uint64_t merged;
    struct amount amount, baseline, states[THREAD_STATE_COUNT];
    uint64_t trend[TREND_POINTS];
    const struct function *hottest; /* NULL without samples */
    uint64_t hottest_weight;
};

struct thread_table {
    struct totals totals;
    /* The threads that lived in the window, idle ones too unless a zoom or filter excludes them. */
    VEC(struct thread_row) rows;
    struct result_refs *refs;
};

void query_threads(struct profile *profile, const struct query *query, struct thread_table *table);
void thread_table_free(struct thread_table *table);

struct timeline_column {
    struct amount all, shown; /* `shown` is what the query selects */
    uint64_t state_weight[THREAD_STATE_COUNT];
    uint64_t sampled_ns, lost;
    double cpu_ns_per_weight; /* as in struct totals */
};

/* Column i covers column_ns from `from + i * column_ns`. The query's own window is ignored. */
void query_timeline(struct profile *profile, const struct query *query, uint64_t from,
                    uint64_t column_ns, struct timeline_column *columns, size_t count);

/* For a profile that holds only a part of a longer history at a time. */
struct profile_pager {
    void *context;
    /* Loads the query's windows, which stay until the release. It may take long. */
    void (*hold)(void *context, const struct query *query);
    void (*release)(void *context);
    void (*abandon)(void *context); /* no more answers are wanted */
    /* Takes the place of query_timeline(), and gets zeroed columns. */
    void (*timeline)(void *context, const struct query *query, uint64_t from, uint64_t column_ns,
                     struct timeline_column *columns, size_t count);
};

/* Before any other thread has the profile. */
void profile_set_pager(struct profile *profile, struct profile_pager pager);
/* All but a timeline's queries go between the first two. Without a pager, the three do nothing. */
void profile_hold(struct profile *profile, const struct query *query);
void profile_release(struct profile *profile);
void profile_abandon(struct profile *profile);

/* Samples that one object's missing names or unwinding rules account for. */
struct health_row {
    char object_name[256]; /* "" for stacks without any frame */
    size_t other_objects;  /* that a sum holds beside its heaviest, which it is named after */
    enum stack_cut cut;    /* STACK_WHOLE for a row about names */
    struct amount amount;
    struct advice advice;
};

/* Equal texts in one result are one pointer. */
static inline bool health_same_cause(const struct health_row *a, const struct health_row *b)
{
    return a->cut == b->cut && a->advice.cause == b->advice.cause;
}

struct health {
    struct totals totals;
    /* Both are heaviest first, and of the whole window, whatever is zoomed. */
    VEC(struct health_row) rows;   /* by cause and object */
    VEC(struct health_row) causes; /* summed across objects */
    struct result_refs *refs;
};

/* The remedies suit the run that `facts` describes; it may be NULL. */
void query_health(struct profile *profile, const struct query *query, const struct run_facts *facts,
                  struct health *health);
void health_free(struct health *health);

/* --- For exports --- */

struct stack_entry {
    const struct function *function;
    struct frame frame; /* no object for a mark */
    const char *name;   /* the function's or, for compiled code, that of this very version */
};

struct selected_stack {
    const struct stack_entry *entries; /* outermost first, with the marks */
    size_t depth;
    const char *thread_name;
    int32_t pid, tid;
    struct amount amount;
};

/* Visits each distinct pair of thread and stack of addresses once. `visit` must neither call into
 * the profile nor wait, and the stack's functions and objects last only during the visit. */
void query_stacks(struct profile *profile, const struct query *query,
                  void (*visit)(void *context, const struct selected_stack *stack), void *context,
                  struct totals *totals);

/* The same for each selected wait and the stack that ended it, which has no pid or tid. */
void query_wakeups(struct profile *profile, const struct query *query,
                   void (*visit)(void *context, const struct selected_stack *waiter,
                                 const struct selected_stack *waker),
                   void *context);

/* Hands the selection back as batches, a bucket at a time and oldest first, with the bucket's time
 * (on the records' clock, not from the origin) and `count` samples in each entry. An evicted stack
 * has CUT_EVICTED and the frames that were kept. The query's frame mode selects samples, but drops
 * no frame. `visit` may take its time: it reads a copy, and the history goes on meanwhile. */
void query_batches(struct profile *profile, const struct query *query,
                   void (*visit)(void *context, const struct batch *batch), void *context);

/* The pauses, oldest first, to be freed; an open one ends at UINT64_MAX. Returns their number. */
size_t profile_pauses(struct profile *profile, struct window **pauses);

/* The same for one event, whose pauses include those of the whole run. */
size_t profile_event_pauses(struct profile *profile, size_t event, struct window **pauses);

/* Loads all the names that the query needs, and lines if `keys` or inlining need them, and waits.
 */
void query_settle(struct profile *profile, const struct query *query, unsigned keys);

#endif
