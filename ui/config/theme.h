/* A theme gives each role a style, for terminals with 256 colours, with 16 and with none. */
#ifndef UI_CONFIG_THEME_H
#define UI_CONFIG_THEME_H

#include "colour.h"
#include "ini_file.h"

#include <stdbool.h>
#include <stdint.h>

enum role {
    ROLE_TEXT,
    ROLE_FAINT,
    ROLE_TITLE,
    ROLE_BORDER,
    ROLE_KEY,
    ROLE_GOOD,
    ROLE_WARNING,
    ROLE_BAD,
    ROLE_LIVE,
    ROLE_HELD,
    ROLE_MESSAGE,
    ROLE_TAB,
    ROLE_TAB_ACTIVE,
    ROLE_ZOOM,
    ROLE_HEADING,
    ROLE_HEADING_SORTED,
    ROLE_SELECTED,
    ROLE_HOT,
    ROLE_WARM,
    ROLE_KERNEL,
    ROLE_JIT,
    ROLE_INLINED,
    ROLE_LIBRARY,
    ROLE_INSTRUCTION,
    ROLE_GRAPH,
    ROLE_GRAPH_OUTSIDE,
    ROLE_RUNNABLE,
    ROLE_BLOCKED,
    ROLE_BASELINE,
    ROLE_RISE,
    ROLE_FALL,
    ROLE_FLAME_1,
    ROLE_FLAME_2,
    ROLE_FLAME_3,
    ROLE_FLAME_4,
    ROLE_FLAME_5,
    ROLE_FLAME_KERNEL,
    ROLE_FLAME_JIT,
    ROLE_FLAME_WAITING,
    ROLE_FLAME_NEUTRAL,
    ROLE_FLAME_RISE,
    ROLE_FLAME_RISE_STRONG,
    ROLE_FLAME_FALL,
    ROLE_FLAME_FALL_STRONG,
    ROLE_FLAME_SELECTED,
    ROLE_COUNT,
};

enum depth {
    DEPTH_256,
    DEPTH_16,
    DEPTH_NONE,
    DEPTH_COUNT,
};

enum emphasis {
    EMPHASIS_BOLD = 1 << 0,
    EMPHASIS_DIM = 1 << 1,
    EMPHASIS_ITALIC = 1 << 2,
    EMPHASIS_UNDERLINE = 1 << 3,
    EMPHASIS_REVERSE = 1 << 4,
};

struct style {
    int foreground, background;
    unsigned emphasis;
    bool given;
};

struct theme {
    char name[64];
    struct style styles[DEPTH_COUNT][ROLE_COUNT];
};

/* `name` is a theme's name or a file. Bad lines become warnings. */
int theme_load(struct theme *theme, const char *name, struct warnings *warnings,
               struct error *error);
/* With the fallbacks applied; never COLOUR_OF_TEXT. A zeroed theme has no colours. */
struct style theme_style(const struct theme *theme, enum role role, enum depth depth);

/* The theme that follows `name` in the alphabet, going round; to be freed. NULL if none is found.
 */
char *theme_after(const char *name);

#endif
