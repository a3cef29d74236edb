#include "name_filter.h"

#include <ctype.h>
#include <string.h>

/* regcomp() copies a repeated part that many times, so nested counts can take gigabytes. */
#define MAX_REPETITIONS 1024

static bool has_capital(const char *text)
{
    for (; *text; text++) {
        if (*text == '\\' && text[1])
            text++;
        else if (isupper((unsigned char)*text))
            return true;
    }
    return false;
}

/* Back-references can take exponential time. */
static bool is_affordable(const char *text)
{
    unsigned long repetitions = 1;
    for (; *text && repetitions <= MAX_REPETITIONS; text++) {
        if (*text == '\\' && text[1]) {
            if (isdigit((unsigned char)*++text))
                return false;
        } else if (*text == '+') {
            repetitions *= 2;
        } else if (*text == '{') {
            char *end;
            unsigned long least = strtoul(text + 1, &end, 10);
            unsigned long most = *end == ',' ? strtoul(end + 1, NULL, 10) : 0;
            repetitions *= MIN(MAX(least, most), MAX_REPETITIONS) + 1;
        }
    }
    return repetitions <= MAX_REPETITIONS;
}

void name_filter_free(struct name_filter *filter)
{
    if (filter->is_regex)
        regfree(&filter->regex);
    free(filter->text);
    vec_free(&filter->answers);
    *filter = (struct name_filter){0};
}

void name_filter_set(struct name_filter *filter, const char *text)
{
    if (filter->text && strcmp(filter->text, text) == 0)
        return;
    name_filter_free(filter);
    filter->text = mem_strdup(text);
    filter->ignore_case = !has_capital(text);
    int flags = REG_EXTENDED | REG_NOSUB | (filter->ignore_case ? REG_ICASE : 0);
    /* Plain words are found many times faster without regexec(). */
    filter->is_regex = strpbrk(text, "\\^$.[]|()*+?{}") && is_affordable(text) &&
                       regcomp(&filter->regex, text, flags) == 0;
}

bool name_filter_matches(const struct name_filter *filter, const char *text)
{
    if (filter->is_regex)
        return regexec(&filter->regex, text, 0, NULL, 0) == 0;
    return (filter->ignore_case ? strcasestr : strstr)(text, filter->text) != NULL;
}

static bool judge_function(struct name_filter *filter, const struct function *function)
{
    if (!filter->last_module || strcmp(function->module, filter->last_module) != 0) {
        filter->last_module = function->module;
        filter->last_module_matched =
            *function->module && name_filter_matches(filter, function->module);
    }
    if (filter->last_module_matched || name_filter_matches(filter, function->name))
        return true;
    /* "libz.so.1+0x57e0" is no sensible expression, though a valid one. */
    if (!function->named)
        return filter->is_regex && strstr(function->name, filter->text);
    return strcmp(function->short_name, function->name) != 0 &&
           name_filter_matches(filter, function->short_name);
}

bool name_filter_matches_function(struct name_filter *filter, const struct function *function)
{
    while (filter->answers.count <= function->id)
        vec_push(&filter->answers, UNASKED);
    uint8_t *answer = &filter->answers.items[function->id];
    if (*answer == UNASKED)
        *answer = judge_function(filter, function) ? YES : NO;
    return *answer == YES;
}

bool name_list_holds(const char *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *item = list; item && length; item = strchr(item, ',')) {
        item += strspn(item, ", ");
        if (strncmp(item, name, length) != 0)
            continue;
        char after = item[length + strspn(item + length, " ")];
        if (after == ',' || !after)
            return true;
    }
    return false;
}
