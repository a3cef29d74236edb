#include "credentials.h"

#include <symtop/memory.h>
#include <symtop/small_file.h>
#include <symtop/text.h>

#include <errno.h>
#include <stdbool.h>
#include <string.h>
#include <strings.h>

#define MAX_FILE_SIZE 16384

static const char *const names[CREDENTIAL_COUNT] = {"SYMTOP_PUSH_USER", "SYMTOP_PUSH_PASSWORD",
                                                    "SYMTOP_PUSH_TOKEN", "SYMTOP_PUSH_TENANT"};

static void set(struct credentials *credentials, size_t which, const char *text)
{
    char *copy = mem_strdup(text), *value = text_trim(copy);
    size_t length = strlen(value);
    bool is_quoted = length >= 2 && strchr("\"'", *value) && value[length - 1] == *value;
    free(credentials->values[which]);
    credentials->values[which] = is_quoted ? mem_strndup(value + 1, length - 2)
                                 : length  ? mem_strdup(value)
                                           : NULL;
    free(copy);
}

/* An error never quotes the line, which may be a secret. */
static int read_file(struct credentials *credentials, const char *path, struct error *error)
{
    char text[MAX_FILE_SIZE + 2], *rest = text;
    int length = small_file_read(text, sizeof text, "%s", path);
    if (length < 0)
        return error_set(error, -length, "cannot read %s: %s", path, strerror(-length));
    if (length > MAX_FILE_SIZE)
        return error_set(error, E2BIG, "%s is larger than %d bytes", path, MAX_FILE_SIZE);
    for (unsigned number = 1; rest; number++) {
        char *value = text_trim(strsep(&rest, "\n"));
        if (!*value || *value == '#')
            continue;
        const char *name = text_trim(strsep(&value, "="));
        size_t which = 0;
        while (which < CREDENTIAL_COUNT && strcasecmp(name, names[which]) != 0)
            which++;
        if (which == CREDENTIAL_COUNT || !value)
            return error_set(error, EINVAL,
                             "line %u of %s is not KEY=VALUE, with the key %s, %s, %s or %s",
                             number, path, names[0], names[1], names[2], names[3]);
        set(credentials, which, value);
    }
    return 0;
}

int credentials_read(struct credentials *credentials, const char *path, struct error *error)
{
    *credentials = (struct credentials){0};
    for (size_t i = 0; i < CREDENTIAL_COUNT; i++) {
        const char *value = getenv(names[i]);
        if (value)
            set(credentials, i, value);
    }
    int result = path ? read_file(credentials, path, error) : 0;
    for (size_t i = 0; i < CREDENTIAL_COUNT && result == 0; i++)
        if (credentials->values[i] && strpbrk(credentials->values[i], "\r\n"))
            result = error_set(error, EINVAL, "%s has a line break in it", names[i]);
    char *const *values = credentials->values;
    if (result == 0 && values[CREDENTIAL_TOKEN] &&
        (values[CREDENTIAL_USER] || values[CREDENTIAL_PASSWORD]))
        result = error_set(error, EINVAL, "give either %s, or %s and %s", names[CREDENTIAL_TOKEN],
                           names[CREDENTIAL_USER], names[CREDENTIAL_PASSWORD]);
    return result;
}

void credentials_free(struct credentials *credentials)
{
    for (size_t i = 0; i < CREDENTIAL_COUNT; i++)
        free(credentials->values[i]);
}
