#include "ini_file.h"

#include <symtop/text.h>

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_FILE_SIZE (1 << 20)
#define MAX_WARNINGS 50

/* inih tells only the first bad line, so this hands it the lines and watches what becomes of each.
 */
struct ini_reader {
    const char *path;
    FILE *file;
    char *line;
    size_t capacity;
    unsigned number;
    bool awaits_entry;
    ini_entry_fn *take;
    void *context;
    struct warnings *warnings;
};

void warnings_add(struct warnings *warnings, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (warnings->texts.count < MAX_WARNINGS)
        vec_push(&warnings->texts, mem_strdup(text));
}

void warnings_free(struct warnings *warnings)
{
    vec_each (text, &warnings->texts)
        free(*text);
    vec_free(&warnings->texts);
}

static void complain(struct ini_reader *reading, const char *cause)
{
    warnings_add(reading->warnings, "%s:%u: %s", reading->path, reading->number, cause);
}

static char *next_line(char *into, int size, void *stream)
{
    struct ini_reader *reading = stream;
    if (reading->awaits_entry)
        complain(reading, "expected `name = value` or `[section]`");
    reading->awaits_entry = false;
    ssize_t length = getline(&reading->line, &reading->capacity, reading->file);
    if (length < 0)
        return NULL;
    reading->number++;
    if (memchr(reading->line, '\0', (size_t)length)) {
        complain(reading, "this is not plain text; save the file as UTF-8");
        return NULL;
    }
    bool marked = reading->number == 1 && strncmp(reading->line, "\xef\xbb\xbf", 3) == 0;
    char *comment = strstr(reading->line, " # ");
    if (comment)
        *comment = '\0';
    /* inih would take an indented line for the rest of the one before. */
    const char *text = text_trim(reading->line + (marked ? 3 : 0));
    if (*text == '#' || *text == ';')
        text = "";
    if (strlen(text) >= (size_t)size - 1) {
        complain(reading, "the line is too long");
        text = "";
    }
    reading->awaits_entry = *text && !(*text == '[' && strchr(text, ']'));
    text_copy(into, (size_t)size, text);
    return into;
}

static char *normal_name(char *name)
{
    for (char *at = name; *at; at++)
        *at = (char)(*at == '_' ? '-' : tolower((unsigned char)*at));
    return text_trim(name);
}

static char *unquoted(char *value)
{
    size_t length = strlen(value);
    if (length < 2 || !strchr("\"'", *value) || strchr(value + 1, *value) != value + length - 1)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static int take_entry(void *context, const char *section, const char *name, const char *value)
{
    struct ini_reader *reading = context;
    char *copies[] = {mem_strdup(section), mem_strdup(name), mem_strdup(value)};
    struct ini_entry entry = {normal_name(copies[0]), normal_name(copies[1]), unquoted(copies[2])};
    struct error error;
    reading->awaits_entry = false;
    if (reading->take(reading->context, &entry, &error) < 0)
        complain(reading, error.text);
    for (size_t i = 0; i < COUNT_OF(copies); i++)
        free(copies[i]);
    return 1;
}

int ini_file_read(const char *path, ini_entry_fn *take, void *context, struct warnings *warnings,
                  struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return error_set(error, errno, "cannot read %s: %m", path);
    struct stat status;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || status.st_size > MAX_FILE_SIZE) {
        close(fd);
        return error_set(error, EINVAL, "cannot read %s: it must be a regular file of at most 1 MB",
                         path);
    }
    struct ini_reader reading = {.path = path,
                                 .file = mem_checked(fdopen(fd, "r")),
                                 .take = take,
                                 .context = context,
                                 .warnings = warnings};
    ini_parse_stream(next_line, &reading, take_entry, &reading);
    free(reading.line);
    fclose(reading.file);
    return 0;
}

char *ini_file_user_path(const char *name)
{
    const char *folder = getenv("XDG_CONFIG_HOME"), *home = getenv("HOME");
    if (folder && *folder == '/')
        return mem_printf("%s/symtop/%s", folder, name);
    return home && *home ? mem_printf("%s/.config/symtop/%s", home, name) : NULL;
}
