/* A line of typed text, in place of the footer. */
#ifndef UI_STATE_PROMPT_H
#define UI_STATE_PROMPT_H

#include "../terminal/canvas.h"
#include "view_selection.h"

struct ui;

struct prompt_type {
    const char *label, *hint;
    void (*changed)(struct ui *ui, const char *text); /* may be NULL */
    /* False keeps the prompt open. May be NULL. */
    bool (*accept)(struct ui *ui, const char *text);
};

struct prompt {
    const struct prompt_type *type; /* NULL while closed */
    char text[MAX_TYPED];
    size_t caret;
    char placeholder[64]; /* what an empty text stands for */
    unsigned attempts;    /* to accept this very text */
};

void prompt_open(struct prompt *prompt, const struct prompt_type *type, const char *text);
/* False for a key that keeps its usual meaning. */
bool prompt_press(struct prompt *prompt, struct ui *ui, int key);
void prompt_draw(const struct prompt *prompt, struct pen *pen);

#endif
