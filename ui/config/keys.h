/* Keys, their names, and which action each one runs. */
#ifndef UI_CONFIG_KEYS_H
#define UI_CONFIG_KEYS_H

#include "actions.h"

#include <symtop/error.h>

#include <stddef.h>

#define MAX_KEYS_PER_ACTION 6
#define CONTROL(letter) ((letter)&0x1f)

/* The keys that terminals spell in several ways, as key_normal() gives them. */
#define PRESS_ENTER '\r'
#define PRESS_ESCAPE 27
#define PRESS_BACKSPACE 127

struct keymap {
    int keys[ACTION_COUNT][MAX_KEYS_PER_ACTION]; /* 0 where unused */
};

struct key_label {
    char text[16];
};

int key_normal(int key);
struct key_label key_label(int key);

void keymap_init(struct keymap *keymap);
/* Gives the action just these keys, and takes them from other actions. */
int keymap_bind(struct keymap *keymap, enum action action, const char *names, struct error *error);
enum action keymap_action(const struct keymap *keymap, int key);
/* The action's first key; empty where it has none. */
struct key_label keymap_first(const struct keymap *keymap, enum action action);

#endif
