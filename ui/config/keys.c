#include "keys.h"

#include <symtop/memory.h>
#include <symtop/text.h>

#include <ctype.h>
#include <curses.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#define FUNCTION_KEYS 12

/* A key's first name is the one shown. */
static const struct {
    const char *name;
    int key;
} named_keys[] = {
    {"Up", KEY_UP},          {"Down", KEY_DOWN},
    {"Left", KEY_LEFT},      {"Right", KEY_RIGHT},
    {"PgUp", KEY_PPAGE},     {"PgDn", KEY_NPAGE},
    {"Home", KEY_HOME},      {"End", KEY_END},
    {"Tab", '\t'},           {"Shift-Tab", KEY_BTAB},
    {"Enter", PRESS_ENTER},  {"Esc", PRESS_ESCAPE},
    {"Space", ' '},          {"Backspace", PRESS_BACKSPACE},
    {"Insert", KEY_IC},      {"Delete", KEY_DC},
    {"Semicolon", ';'},      {"Hash", '#'},
    {"PageUp", KEY_PPAGE},   {"PageDown", KEY_NPAGE},
    {"Return", PRESS_ENTER}, {"Escape", PRESS_ESCAPE},
};

int key_normal(int key)
{
    if (key == '\n' || key == KEY_ENTER)
        return PRESS_ENTER;
    return key == '\b' || key == KEY_BACKSPACE ? PRESS_BACKSPACE : key;
}

struct key_label key_label(int key)
{
    struct key_label name = {""};
    for (size_t i = 0; i < COUNT_OF(named_keys); i++) {
        if (named_keys[i].key == key) {
            text_copy(name.text, sizeof name.text, named_keys[i].name);
            return name;
        }
    }
    if (key > KEY_F0)
        snprintf(name.text, sizeof name.text, "F%d", key - KEY_F0);
    else if (key > 0 && key < ' ')
        snprintf(name.text, sizeof name.text, "Ctrl-%c", key + '@');
    else
        name.text[0] = (char)key;
    return name;
}

/* Returns 0 for a name that is no key's. */
static int key_named(const char *name)
{
    if (!name[1])
        return *name > ' ' && *name <= '~' ? *name : 0;
    for (size_t i = 0; i < COUNT_OF(named_keys); i++)
        if (strcasecmp(name, named_keys[i].name) == 0)
            return named_keys[i].key;
    for (int key = KEY_F(1); key <= KEY_F(FUNCTION_KEYS); key++)
        if (strcasecmp(name, key_label(key).text) == 0)
            return key;
    bool control = strlen(name) == 6 && strncasecmp(name, "Ctrl", 4) == 0 && strchr("-+", name[4]);
    return control && isalpha((unsigned char)name[5]) ? key_normal(CONTROL(name[5])) : 0;
}

static void unbind(struct keymap *keymap, int key)
{
    for (size_t action = 0; action < ACTION_COUNT; action++) {
        int *keys = keymap->keys[action];
        size_t kept = 0;
        for (size_t i = 0; i < MAX_KEYS_PER_ACTION; i++)
            if (keys[i] != key)
                keys[kept++] = keys[i];
        memset(keys + kept, 0, (MAX_KEYS_PER_ACTION - kept) * sizeof *keys);
    }
}

int keymap_bind(struct keymap *keymap, enum action action, const char *names, struct error *error)
{
    int keys[MAX_KEYS_PER_ACTION] = {0};
    size_t count = 0;
    char words[256], *rest = NULL;
    text_copy(words, sizeof words, strcasecmp(names, "none") ? names : "");
    for (char *word = strtok_r(words, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        size_t length = strlen(word);
        if (length > 1 && word[length - 1] == ',')
            word[length - 1] = '\0';
        if (count == MAX_KEYS_PER_ACTION)
            return error_set(error, EINVAL, "an action takes at most %d keys", MAX_KEYS_PER_ACTION);
        keys[count] = key_named(word);
        if (!keys[count++])
            return error_set(error, EINVAL,
                             "unknown key '%s'; write keys like `x Ctrl-X F2 Space PgUp`", word);
    }
    for (size_t i = 0; i < count; i++)
        unbind(keymap, keys[i]);
    memcpy(keymap->keys[action], keys, sizeof keys);
    return 0;
}

void keymap_init(struct keymap *keymap)
{
    struct error unused;
    *keymap = (struct keymap){0};
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        keymap_bind(keymap, action, actions[action].keys, &unused);
}

enum action keymap_action(const struct keymap *keymap, int key)
{
    for (enum action action = 0; key && action < ACTION_COUNT; action++)
        for (size_t i = 0; i < MAX_KEYS_PER_ACTION; i++)
            if (keymap->keys[action][i] == key)
                return action;
    /* No configuration can lock the user in. */
    return key == CONTROL('c') ? ACTION_QUIT : ACTION_NONE;
}

struct key_label keymap_first(const struct keymap *keymap, enum action action)
{
    return key_label(keymap->keys[action][0]);
}
