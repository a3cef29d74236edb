/* The command line. One table of options drives parsing, --help and the configuration's defaults.
 */
#ifndef CLI_OPTIONS_H
#define CLI_OPTIONS_H

#include <symtop/live.h>
#include <symtop/push_options.h>
#include <symtop/replay_options.h>
#include <symtop/store.h>
#include <symtop/ui.h>

enum subcommand {
    TOP = 1 << 0,
    RECORD = 1 << 1,
    REPORT = 1 << 2,
    LIST = 1 << 3,
    DIFF = 1 << 4,
    DAEMON = 1 << 5,
    HISTORY = 1 << 6,
};

/* The subcommands that read what was sampled before. */
#define READING (REPORT | DIFF | HISTORY)
#define SAMPLING (TOP | RECORD | DAEMON)

struct options {
    enum subcommand subcommand;
    struct live_options live;
    struct ui_options view;
    const char *format, *list_filter;
    VEC(const char *) inputs; /* for diff, BEFORE and AFTER */
    struct slice slice;
    struct replay_source source, baseline; /* what follows from those two */
    struct store_options store;
    struct push_options push;
    double fail_above;
    VEC(const char *) report_events; /* as the recording names them */
    bool stdio, zero, wants_help, wants_version;
    bool has_frequency, has_period, has_call_graph, has_window;
    VEC(const struct option_entry *) typed; /* on the command line, not in the configuration */
    VEC(char *) texts;                      /* owned, and pointed into by the fields above */
};

enum option_value {
    VALUE_NONE,
    VALUE_REQUIRED,
    VALUE_OPTIONAL,
};

struct option_entry {
    const char *section; /* set on the first option of each section of the help */
    char letter;         /* or 0 */
    const char *name;    /* or NULL */
    const char *value;   /* its placeholder: NULL for none, in brackets if optional */
    unsigned subcommands;
    bool configurable;
    /* `value` may be changed, and lasts. Fails with a message that does not name the option. */
    int (*apply)(struct options *options, char *value, struct error *error);
    const char *help;
};

extern const struct option_entry option_table[];
extern const size_t option_count;

/* Sets the built-in defaults, and takes the subcommand off the arguments. */
int options_init(struct options *options, int *argc, char ***argv, struct error *error);
/* A config_default_fn, whose context is the options. */
int options_apply_default(void *context, const char *name, const char *value, struct error *error);
int options_parse(struct options *options, int argc, char **argv, struct error *error);
/* Checks the options against each other, and fills in what follows from them. */
int options_complete(struct options *options, struct error *error);
/* Whether a run that starts paused has a way to be resumed. */
bool options_can_resume(const struct options *options);
void options_release(struct options *options);

const char *subcommand_name(enum subcommand subcommand);
enum option_value option_value_kind(const struct option_entry *option);
void print_help(enum subcommand subcommand, FILE *out);

#endif
