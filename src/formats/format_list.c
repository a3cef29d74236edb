#include "exports.h"

#include <errno.h>
#include <string.h>

static const struct format *const formats[] = {
    &format_text, &format_folded, &format_json, &format_svg, &format_pprof, &format_perf_data,
};

static void append(struct error *error, const char *separator, const char *word)
{
    size_t used = strlen(error->text);
    snprintf(error->text + used, sizeof error->text - used, "%s%s", separator, word);
}

static const char *list_separator(size_t index)
{
    return !index ? " " : index + 1 < COUNT_OF(formats) ? ", " : " or ";
}

const struct format *format_by_name(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (strcasecmp(name, formats[i]->name) == 0)
            return formats[i];
        for (const char *const *ending = formats[i]->endings; *ending; ending++)
            if (strcasecmp(name, *ending + (*name != '.')) == 0)
                return formats[i];
    }
    error_set(error, EINVAL, "there is no format '%.200s'; use", name);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        append(error, list_separator(i), formats[i]->name);
    return NULL;
}

size_t format_stem_length(const struct format *format, const char *path)
{
    size_t length = strlen(path);
    for (const char *const *ending = format->endings; *ending; ending++)
        if (length >= strlen(*ending) && strcasecmp(path + length - strlen(*ending), *ending) == 0)
            return length - strlen(*ending);
    return length;
}

const struct format *format_by_path(const char *path, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (path[format_stem_length(formats[i], path)])
            return formats[i];
    error_set(error, EINVAL, "cannot tell the format of '%.400s'; end the name in", path);
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        append(error, list_separator(i), formats[i]->endings[0]);
    return NULL;
}
