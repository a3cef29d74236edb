#include "config.h"

#include "theme.h"

#include <symtop/text.h>

#include <errno.h>
#include <string.h>
#include <strings.h>

struct config_file {
    struct config *config;
    config_default_fn *apply_default;
    void *context;
};

static int parse_switch(const struct ini_entry *entry, bool *value, struct error *error)
{
    static const char *const words[] = {"no", "yes", "false", "true", "off", "on", "0", "1"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(entry->value, words[i]) == 0) {
            *value = i % 2;
            return 0;
        }
    }
    return error_set(error, EINVAL, "%s takes yes or no, not '%s'", entry->name, entry->value);
}

/* Tries the theme, so that a wrong name is reported with its line. */
static int choose_theme(struct config *config, const char *name, struct error *error)
{
    struct theme theme;
    struct warnings told_later = {0};
    int result = theme_load(&theme, name, &told_later, error);
    warnings_free(&told_later);
    if (result == 0)
        text_copy(config->theme, sizeof config->theme, name);
    return result;
}

static int take_setting(struct config *config, const struct ini_entry *entry, struct error *error)
{
    if (strcmp(entry->name, "theme") == 0)
        return choose_theme(config, entry->value, error);
    if (strcmp(entry->name, "ascii") == 0)
        return parse_switch(entry, &config->ascii, error);
    if (strcmp(entry->name, "mouse") == 0)
        return parse_switch(entry, &config->mouse, error);
    return error_set(error, EINVAL,
                     "unknown setting '%s'; [screen] has theme, ascii and mouse, and options "
                     "belong under [defaults]",
                     entry->name);
}

static int take_binding(struct config *config, const struct ini_entry *entry, struct error *error)
{
    for (enum action action = ACTION_NONE + 1; action < ACTION_COUNT; action++)
        if (strcmp(entry->name, actions[action].name) == 0)
            return keymap_bind(&config->keymap, action, entry->value, error);
    return error_set(error, EINVAL, "unknown action '%s'; the help page names them all",
                     entry->name);
}

static int take_entry(void *context, const struct ini_entry *entry, struct error *error)
{
    struct config_file *file = context;
    if (!*entry->section || strcmp(entry->section, "screen") == 0)
        return take_setting(file->config, entry, error);
    if (strcmp(entry->section, "keys") == 0)
        return take_binding(file->config, entry, error);
    if (strcmp(entry->section, "defaults") != 0)
        return error_set(error, EINVAL,
                         "unknown section [%s]; there are [screen], [defaults] and [keys]",
                         entry->section);
    if (strcmp(entry->name, "theme") == 0)
        return choose_theme(file->config, entry->value, error);
    return file->apply_default(file->context, entry->name, entry->value, error);
}

struct config *config_read(const char *path, config_default_fn *apply_default, void *context)
{
    struct config *config = mem_zalloc(1, sizeof *config);
    struct config_file file = {config, apply_default, context};
    struct error error;
    config->mouse = true;
    keymap_init(&config->keymap);
    int result = path ? ini_file_read(path, take_entry, &file, &config->warnings, &error) : 0;
    if (result < 0 && result != -ENOENT && result != -ENOTDIR)
        warnings_add(&config->warnings, "%s", error.text);
    return config;
}

struct config *config_load(config_default_fn *apply_default, void *context)
{
    char *path = ini_file_user_path("config");
    struct config *config = config_read(path, apply_default, context);
    free(path);
    return config;
}

const char *config_warning(const struct config *config, size_t index)
{
    return index < config->warnings.texts.count ? config->warnings.texts.items[index] : NULL;
}

void config_free(struct config *config)
{
    if (!config)
        return;
    warnings_free(&config->warnings);
    free(config);
}
