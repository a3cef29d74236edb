#include <symtop/memory.h>
#include <symtop/units.h>

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#define KIB 1024.0
#define SECOND 1e9
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)

struct unit {
    const char *name;
    double factor;
};

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

bool parse_count(const char *text, uint64_t most, uint64_t *count)
{
    text = skip_spaces(text);
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    return !errno && !*skip_spaces(end) && *count <= most;
}

/* Not strtod, which follows the locale and takes hex, exponents and "nan". */
static const char *read_decimal(const char *text, double *value)
{
    bool any_digit = false;
    *value = 0;
    for (text = skip_spaces(text); isdigit((unsigned char)*text); text++, any_digit = true)
        *value = *value * 10 + (*text - '0');
    if (*text == '.') {
        double place = 1;
        for (text++; isdigit((unsigned char)*text); text++, any_digit = true)
            *value += (*text - '0') / (place *= 10);
    }
    return any_digit ? skip_spaces(text) : NULL;
}

bool parse_decimal(const char *text, double *value)
{
    const char *rest = read_decimal(text, value);
    return rest && !*rest;
}

static bool parse_with_unit(const char *text, const struct unit *units, size_t count, double most,
                            uint64_t *result)
{
    double value;
    const char *rest = read_decimal(text, &value);
    for (size_t i = 0; rest && i < count; i++) {
        size_t length = strlen(units[i].name);
        if (strncasecmp(rest, units[i].name, length) != 0 || *skip_spaces(rest + length))
            continue;
        value *= units[i].factor;
        if (value > most)
            return false;
        *result = (uint64_t)(value * 2 + 1) / 2;
        return true;
    }
    return false;
}

bool parse_time(const char *text, uint64_t *ns)
{
    static const struct unit units[] = {{"", SECOND},       {"ms", SECOND / 1000},
                                        {"s", SECOND},      {"sec", SECOND},
                                        {"second", SECOND}, {"seconds", SECOND},
                                        {"m", MINUTE},      {"min", MINUTE},
                                        {"minute", MINUTE}, {"minutes", MINUTE},
                                        {"h", HOUR},        {"hour", HOUR},
                                        {"hours", HOUR},    {"d", DAY},
                                        {"day", DAY},       {"days", DAY}};
    return parse_with_unit(text, units, COUNT_OF(units), 10 * 365 * DAY, ns);
}

bool parse_size(const char *text, uint64_t *bytes)
{
    static const struct unit units[] = {{"", 1},
                                        {"B", 1},
                                        {"K", KIB},
                                        {"KB", KIB},
                                        {"KiB", KIB},
                                        {"M", KIB * KIB},
                                        {"MB", KIB * KIB},
                                        {"MiB", KIB * KIB},
                                        {"G", KIB * KIB * KIB},
                                        {"GB", KIB * KIB * KIB},
                                        {"GiB", KIB * KIB * KIB}};
    return parse_with_unit(text, units, COUNT_OF(units), KIB * KIB * KIB * KIB, bytes);
}
