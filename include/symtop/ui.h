/* The screen, and the configuration file that styles it. */
#ifndef SYMTOP_UI_H
#define SYMTOP_UI_H

#include <symtop/engine.h>

struct config;
struct ui;

/* Takes one line of [defaults]: a long option's name and its value. */
typedef int config_default_fn(void *context, const char *name, const char *value,
                              struct error *error);

/* Reads $XDG_CONFIG_HOME/symtop/config, if there is one. A bad line becomes a warning that names
 * the file and the line, and the rest still applies. */
struct config *config_load(config_default_fn *apply_default, void *context);
/* NULL past the last one. */
const char *config_warning(const struct config *config, size_t index);
void config_free(struct config *config);

struct ui_options {
    uint64_t refresh_ns;
    uint64_t window_ns; /* UINT64_MAX for all */
    struct query query; /* to start with; its window is ignored */
    struct table_style style;
    const char *theme; /* a name or a file; NULL for the configured one */
    bool ascii;
    const struct config *config;
};

/* Checks the theme and the terminal's type without touching the terminal, so that a mistake is
 * reported before a command is launched. Fails with -EINVAL where an option is at fault. */
int ui_new(const struct ui_options *options, struct ui **made, struct error *error);

/* Shows the screen until the user quits, the terminal closes or NOTIFY_QUIT arrives. The terminal
 * is restored on every way out. It then waits for the user's saves, and fails if one does.
 * The engine takes SIGINT, SIGTERM, SIGHUP and SIGUSR2, and its
 * threads block all signals but faults, so the rest arrive on this thread. */
int ui_run(struct ui *ui, struct engine *engine, struct error *error);
void ui_free(struct ui *ui);

#endif
