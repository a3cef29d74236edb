/* Reads the input both as a configuration file and as a theme. */
#include "../../ui/config/config.h"
#include "../../ui/config/theme.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int refuse_empty(void *context __attribute__((unused)), const char *name, const char *value,
                        struct error *error)
{
    return *value ? 0 : error_set(error, EINVAL, "%s needs a value", name);
}

static void check_keys(const struct keymap *keymap)
{
    for (enum action action = 0; action < ACTION_COUNT; action++)
        if (keymap->keys[action][0] && (keymap_action(keymap, keymap->keys[action][0]) != action ||
                                        !*keymap_first(keymap, action).text))
            abort();
}

static void check_styles(const struct theme *theme)
{
    static const int ends[DEPTH_COUNT] = {256, 16, 0};
    for (enum depth depth = 0; depth < DEPTH_COUNT; depth++) {
        for (enum role role = 0; role < ROLE_COUNT; role++) {
            struct style style = theme_style(theme, role, depth);
            if (MIN(style.foreground, style.background) < COLOUR_TERMINAL ||
                MAX(style.foreground, style.background) >= ends[depth])
                abort();
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* With a slash, `theme` and `base` would have it open any file of the machine. */
    if (memchr(data, '/', size))
        return 0;
    char path[32];
    int fd = memfd_create("settings", 0);
    if (write(fd, data, size) != (ssize_t)size)
        abort();
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);

    struct config *config = config_read(path, refuse_empty, NULL);
    check_keys(&config->keymap);
    config_free(config);

    struct theme theme;
    struct warnings warnings = {0};
    struct error error;
    if (theme_load(&theme, path, &warnings, &error) == 0)
        check_styles(&theme);
    warnings_free(&warnings);
    close(fd);
    return 0;
}
