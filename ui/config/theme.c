#include "theme.h"

#include "colour.h"

#include <symtop/text.h>

#include <dirent.h>
#include <errno.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#define ENDING ".theme"
#define MAX_BASES 4

/* With the emphasis that stands in for colour where a theme says nothing. */
static const struct {
    const char *name;
    unsigned emphasis;
} roles[ROLE_COUNT] = {
    [ROLE_TEXT] = {"text", 0},
    [ROLE_FAINT] = {"faint", EMPHASIS_DIM},
    [ROLE_TITLE] = {"title", EMPHASIS_BOLD},
    [ROLE_BORDER] = {"border", EMPHASIS_DIM},
    [ROLE_KEY] = {"key", EMPHASIS_BOLD},
    [ROLE_GOOD] = {"good", 0},
    [ROLE_WARNING] = {"warning", EMPHASIS_BOLD},
    [ROLE_BAD] = {"bad", EMPHASIS_BOLD | EMPHASIS_UNDERLINE},
    [ROLE_LIVE] = {"live", EMPHASIS_BOLD},
    [ROLE_HELD] = {"held", EMPHASIS_BOLD | EMPHASIS_REVERSE},
    [ROLE_MESSAGE] = {"message", EMPHASIS_REVERSE},
    [ROLE_TAB] = {"tab", 0},
    [ROLE_TAB_ACTIVE] = {"tab-active", EMPHASIS_BOLD | EMPHASIS_REVERSE},
    [ROLE_ZOOM] = {"zoom", EMPHASIS_BOLD},
    [ROLE_HEADING] = {"heading", EMPHASIS_UNDERLINE},
    [ROLE_HEADING_SORTED] = {"heading-sorted", EMPHASIS_BOLD | EMPHASIS_UNDERLINE},
    [ROLE_SELECTED] = {"selected", EMPHASIS_REVERSE},
    [ROLE_HOT] = {"hot", EMPHASIS_BOLD},
    [ROLE_WARM] = {"warm", 0},
    [ROLE_KERNEL] = {"kernel", 0},
    [ROLE_JIT] = {"jit", 0},
    [ROLE_INLINED] = {"inlined", EMPHASIS_ITALIC},
    [ROLE_LIBRARY] = {"library", 0},
    [ROLE_INSTRUCTION] = {"instruction", 0},
    [ROLE_GRAPH] = {"graph", 0},
    [ROLE_GRAPH_OUTSIDE] = {"graph-outside", EMPHASIS_DIM},
    [ROLE_RUNNABLE] = {"runnable", 0},
    [ROLE_BLOCKED] = {"blocked", EMPHASIS_DIM},
    [ROLE_BASELINE] = {"baseline", 0},
    [ROLE_RISE] = {"rise", EMPHASIS_BOLD},
    [ROLE_FALL] = {"fall", 0},
    [ROLE_FLAME_1] = {"flame-1", EMPHASIS_REVERSE},
    [ROLE_FLAME_2] = {"flame-2", EMPHASIS_REVERSE},
    [ROLE_FLAME_3] = {"flame-3", EMPHASIS_REVERSE},
    [ROLE_FLAME_4] = {"flame-4", EMPHASIS_REVERSE},
    [ROLE_FLAME_5] = {"flame-5", EMPHASIS_REVERSE},
    [ROLE_FLAME_KERNEL] = {"flame-kernel", EMPHASIS_REVERSE | EMPHASIS_ITALIC},
    [ROLE_FLAME_JIT] = {"flame-jit", EMPHASIS_REVERSE},
    [ROLE_FLAME_WAITING] = {"flame-waiting", EMPHASIS_UNDERLINE | EMPHASIS_DIM},
    [ROLE_FLAME_NEUTRAL] = {"flame-neutral", EMPHASIS_UNDERLINE},
    [ROLE_FLAME_RISE] = {"flame-rise", EMPHASIS_REVERSE},
    [ROLE_FLAME_RISE_STRONG] = {"flame-rise-strong", EMPHASIS_REVERSE | EMPHASIS_BOLD},
    [ROLE_FLAME_FALL] = {"flame-fall", EMPHASIS_UNDERLINE | EMPHASIS_DIM},
    [ROLE_FLAME_FALL_STRONG] = {"flame-fall-strong", EMPHASIS_UNDERLINE | EMPHASIS_DIM},
    [ROLE_FLAME_SELECTED] = {"flame-selected", EMPHASIS_BOLD | EMPHASIS_UNDERLINE},
};

struct name_list {
    VEC(char *) texts;
};

static void names_free(struct name_list *names)
{
    vec_each (text, &names->texts)
        free(*text);
    vec_free(&names->texts);
}

/* The user's own come first, so that they can replace a shipped theme. */
static struct name_list theme_folders(void)
{
    struct name_list folders = {0};
    char *own = ini_file_user_path("themes"), *program = realpath("/proc/self/exe", NULL);
    if (own)
        vec_push(&folders.texts, own);
    if (program) {
        int folder_length = (int)(basename(program) - program);
        vec_push(&folders.texts, mem_printf("%.*sthemes", folder_length, program));
        vec_push(&folders.texts, mem_printf("%.*s../share/symtop/themes", folder_length, program));
        free(program);
    }
    vec_push(&folders.texts, mem_strdup(SYMTOP_DATA_DIR "/themes"));
    return folders;
}

static const char *find_ending(const char *file)
{
    const char *dot = strrchr(file, '.');
    return dot && dot > file && strcmp(dot, ENDING) == 0 ? dot : NULL;
}

/* The paths of all theme files, in the order of their folders. */
static struct name_list theme_files(void)
{
    struct name_list folders = theme_folders(), files = {0};
    vec_each (path, &folders.texts) {
        DIR *folder = opendir(*path);
        if (!folder)
            continue;
        for (struct dirent *entry; (entry = readdir(folder));)
            if (find_ending(entry->d_name))
                vec_push(&files.texts, mem_printf("%s/%s", *path, entry->d_name));
        closedir(folder);
    }
    names_free(&folders);
    return files;
}

static char *name_of(const char *path)
{
    const char *file = basename(path), *ending = find_ending(file);
    return ending ? mem_strndup(file, (size_t)(ending - file)) : mem_strdup(file);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct name_list theme_names(void)
{
    struct name_list names = theme_files();
    vec_each (text, &names.texts) {
        char *path = *text;
        *text = name_of(path);
        free(path);
    }
    vec_sort(&names.texts, compare_names);
    return names;
}

char *theme_after(const char *name)
{
    struct name_list names = theme_names();
    size_t i = 0, count = names.texts.count;
    while (i < count && strcmp(names.texts.items[i], name) <= 0)
        i++;
    char *next = count ? mem_strdup(names.texts.items[i % count]) : NULL;
    names_free(&names);
    return next;
}

static char *find_file(const char *name)
{
    if (strchr(name, '/') || find_ending(name))
        return mem_strdup(name);
    struct name_list files = theme_files();
    char *found = NULL;
    vec_each (path, &files.texts) {
        char *candidate = name_of(*path);
        if (!found && strcasecmp(candidate, name) == 0)
            found = mem_strdup(*path);
        free(candidate);
    }
    names_free(&files);
    return found;
}

static void list_choices(const char *name, struct error *error)
{
    struct name_list names = theme_names();
    char list[400] = "";
    const char *last = "";
    vec_each (text, &names.texts) {
        size_t used = strlen(list);
        if (strcmp(*text, last) != 0)
            snprintf(list + used, sizeof list - used, "%s, ", *text);
        last = *text;
    }
    names_free(&names);
    if (!*list)
        error_set(error, EINVAL, "no themes found, so no colours; put them in %s/themes",
                  SYMTOP_DATA_DIR);
    else
        error_set(error, EINVAL, "no theme is named '%s'; choose %sor a file such as ./my.theme",
                  name, list);
}

static unsigned emphasis_named(const char *word)
{
    static const char *const names[] = {"bold", "dim", "italic", "underline", "reverse"};
    for (unsigned i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(word, names[i]) == 0)
            return 1U << i;
    return 0;
}

static int parse_style(const char *text, struct style *result, struct error *error)
{
    struct style style = {COLOUR_OF_TEXT, COLOUR_OF_TEXT, 0, true};
    int *colour = &style.foreground;
    char words[256], *rest = NULL;
    text_copy(words, sizeof words, text);
    for (char *word = strtok_r(words, " \t,", &rest); word; word = strtok_r(NULL, " \t,", &rest)) {
        if (strcasecmp(word, "on") == 0)
            colour = &style.background;
        else if (emphasis_named(word) || strcasecmp(word, "plain") == 0)
            style.emphasis |= emphasis_named(word);
        else if (*colour != COLOUR_OF_TEXT || !colour_parse(word, colour))
            return error_set(error, EINVAL,
                             "unexpected '%s'; write a style like `bold red on #202020`", word);
    }
    if (*colour == COLOUR_OF_TEXT && colour == &style.background)
        return error_set(error, EINVAL, "a colour must follow `on`");
    *result = style;
    return 0;
}

struct theme_file {
    struct theme *theme;
    char base[200];
};

static int take_entry(void *context, const struct ini_entry *entry, struct error *error)
{
    static const char *const sections[DEPTH_COUNT] = {"256", "16", "mono"};
    struct theme_file *file = context;
    if (!*entry->section && strcmp(entry->name, "base") == 0) {
        text_copy(file->base, sizeof file->base, entry->value);
        return 0;
    }
    size_t depth = 0, role = 0;
    while (*entry->section && depth < DEPTH_COUNT && strcmp(entry->section, sections[depth]) != 0)
        depth++;
    if (depth == DEPTH_COUNT)
        return error_set(error, EINVAL, "unknown section [%s]; a theme has [256], [16] and [mono]",
                         entry->section);
    while (role < ROLE_COUNT && strcmp(entry->name, roles[role].name) != 0)
        role++;
    if (role == ROLE_COUNT)
        return error_set(error, EINVAL, "unknown role '%s'; default.theme has them all",
                         entry->name);
    return parse_style(entry->value, &file->theme->styles[depth][role], error);
}

static int read_file(struct theme_file *file, const char *name, struct warnings *warnings,
                     struct error *error)
{
    char *path = find_file(name);
    if (!path) {
        list_choices(name, error);
        return -EINVAL;
    }
    char *own_name = name_of(path);
    *file->theme = (struct theme){0};
    text_copy(file->theme->name, sizeof file->theme->name, own_name);
    text_copy(file->base, sizeof file->base, strcasecmp(name, "default") ? "default" : "none");
    int result = ini_file_read(path, take_entry, file, warnings, error);
    free(own_name);
    free(path);
    return result < 0 ? -EINVAL : 0;
}

static void inherit(struct theme *theme, const struct theme *base)
{
    for (size_t role = 0; role < ROLE_COUNT; role++) {
        /* A role's own colours, reduced, suit it better than the base's choice of 16. */
        bool recoloured = theme->styles[DEPTH_256][role].given;
        for (size_t depth = 0; depth < DEPTH_COUNT; depth++)
            if (!theme->styles[depth][role].given && !(depth == DEPTH_16 && recoloured))
                theme->styles[depth][role] = base->styles[depth][role];
    }
}

int theme_load(struct theme *theme, const char *name, struct warnings *warnings,
               struct error *error)
{
    struct theme loaded, base;
    struct theme_file file = {.theme = &loaded};
    int result = read_file(&file, name, warnings, error);
    if (result < 0)
        return result;
    for (int i = 0; i < MAX_BASES && strcasecmp(file.base, "none") != 0; i++) {
        struct theme_file base_file = {.theme = &base};
        if (read_file(&base_file, file.base, warnings, error) < 0) {
            warnings_add(warnings, "the base of theme %s: %s", loaded.name, error->text);
            break;
        }
        inherit(&loaded, &base);
        file = base_file;
    }
    *theme = loaded;
    return 0;
}

static struct style own_style(const struct theme *theme, enum role role, enum depth depth)
{
    struct style style = theme->styles[depth][role];
    if (!style.given && depth == DEPTH_16)
        style = theme->styles[DEPTH_256][role];
    if (style.given && depth != DEPTH_NONE)
        return style;
    style = theme->styles[DEPTH_NONE][role];
    return (struct style){COLOUR_OF_TEXT, COLOUR_OF_TEXT,
                          style.given ? style.emphasis : roles[role].emphasis, true};
}

static int resolve(int colour, int of_text, enum depth depth)
{
    if (colour == COLOUR_OF_TEXT)
        colour = of_text == COLOUR_OF_TEXT ? COLOUR_TERMINAL : of_text;
    return depth == DEPTH_16 ? colour_reduce(colour) : colour;
}

struct style theme_style(const struct theme *theme, enum role role, enum depth depth)
{
    struct style style = own_style(theme, role, depth), text = own_style(theme, ROLE_TEXT, depth);
    style.foreground = resolve(style.foreground, text.foreground, depth);
    style.background = resolve(style.background, text.background, depth);
    return style;
}
