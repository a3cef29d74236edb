#ifndef UI_CONFIG_CONFIG_H
#define UI_CONFIG_CONFIG_H

#include "ini_file.h"
#include "keys.h"

#include <symtop/ui.h>

struct config {
    char theme[200]; /* empty for the default */
    bool ascii, mouse;
    struct keymap keymap;
    struct warnings warnings;
};

/* `path` may be NULL, or name no file. */
struct config *config_read(const char *path, config_default_fn *apply_default, void *context);

#endif
