/* The spellings of a time. */
#include <symtop/when.h>

#include <symtop/clock.h>
#include <symtop/memory.h>
#include <symtop/text.h>
#include <symtop/units.h>

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <strings.h>

#define LAST_YEAR 2200 /* nanoseconds run out in 2262 */

static bool take_word(const char **at, const char *word)
{
    size_t length = strlen(word);
    if (strncasecmp(*at, word, length) != 0)
        return false;
    *at += length + strspn(*at + length, " \t");
    return true;
}

static bool take_number(const char **at, size_t fewest, size_t most, int limit, int *number)
{
    size_t digits = MIN(strspn(*at, "0123456789"), most);
    for (*number = 0; digits && most--; digits--, fewest -= fewest > 0)
        *number = *number * 10 + (*(*at)++ - '0');
    return !fewest && *number <= limit;
}

/* 2026-12-24 or 20261224, as the seconds of its midnight in UTC. */
static bool take_date(const char **text, time_t *midnight)
{
    const char *at = *text;
    int year, month, day;
    if (!take_number(&at, 4, 4, LAST_YEAR, &year) || year <= 1970)
        return false;
    bool has_dashes = take_word(&at, "-");
    if (!take_number(&at, 2 - has_dashes, 2, 12, &month) || take_word(&at, "-") != has_dashes ||
        !take_number(&at, 2 - has_dashes, 2, 31, &day))
        return false;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *midnight = timegm(&date);
    *text = at + strspn(at, " \t");
    return date.tm_mon == month - 1 && date.tm_mday == day;
}

/* Only after ISO 8601's T may the colons be left out. */
static bool take_clock(const char **at, bool needs_colon, uint64_t *ns)
{
    int hours, minutes, seconds = 0;
    if (!take_number(at, 1, 2, 24, &hours))
        return false;
    bool has_colon = take_word(at, ":");
    if ((needs_colon && !has_colon) || !take_number(at, 2, 2, 59, &minutes))
        return false;
    bool has_seconds = has_colon ? take_word(at, ":") : isdigit((unsigned char)**at) != 0;
    if (has_seconds && !take_number(at, 2, 2, 60, &seconds))
        return false;
    *ns = (uint64_t)(hours * 3600 + minutes * 60 + seconds) * NS_PER_S;
    if (has_seconds && (take_word(at, ".") || take_word(at, ",")))
        for (uint64_t place = NS_PER_S; isdigit((unsigned char)**at); ++*at)
            *ns += (uint64_t)(**at - '0') * (place /= 10);
    take_word(at, "");
    return *ns <= NS_PER_DAY;
}

static bool take_zone(const char **at, int64_t *east_ns)
{
    int hours = 0, minutes = 0, sign = **at == '-' ? -1 : 1;
    bool is_named = take_word(at, "Z") || take_word(at, "UTC") || take_word(at, "GMT");
    if (!is_named) {
        if (!(take_word(at, "+") || take_word(at, "-")) || !take_number(at, 2, 2, 23, &hours))
            return false;
        if ((take_word(at, ":") || **at) && !take_number(at, 2, 2, 59, &minutes))
            return false;
    }
    *east_ns = (int64_t)(sign * (hours * 3600 + minutes * 60)) * (int64_t)NS_PER_S;
    return true;
}

static bool parse_dated(const char *at, time_t midnight, struct when *when)
{
    bool is_iso = take_word(&at, "T");
    if ((*at || is_iso) && !take_clock(&at, !is_iso, &when->ns))
        return false;
    int64_t east_ns = 0;
    when->kind = *at ? WHEN_INSTANT : WHEN_DATED;
    if (*at && !take_zone(&at, &east_ns))
        return false;
    when->ns += (uint64_t)midnight * NS_PER_S - (uint64_t)east_ns;
    return !*at;
}

static bool parse(char *text, struct when *when)
{
    const char *at = text;
    size_t length = strlen(text);
    time_t midnight;
    when->kind = *text == '+' ? WHEN_FROM_START : WHEN_AGO;
    if (strcasecmp(text, "now") == 0)
        return true;
    if (*text == '+' || *text == '-')
        return parse_time(text + 1, &when->ns);
    if (length > 3 && strcasecmp(text + length - 3, "ago") == 0) {
        text[length - 3] = '\0';
        return parse_time(text, &when->ns);
    }
    if (take_date(&at, &midnight))
        return parse_dated(at, midnight, when);
    at = text;
    when->days_ago = take_word(&at, "yesterday");
    when->kind = when->days_ago || take_word(&at, "today") ? WHEN_DAYS_AGO : WHEN_BARE;
    return (when->kind == WHEN_DAYS_AGO && !*at) || (take_clock(&at, true, &when->ns) && !*at);
}

int when_parse(const char *text, struct when *when, struct error *error)
{
    char *copy = mem_strdup(text), *trimmed = text_trim(copy);
    *when = (struct when){0};
    text_copy(when->text, sizeof when->text, trimmed);
    bool is_parsed = parse(trimmed, when);
    free(copy);
    return is_parsed ? 0
                     : error_set(error, EINVAL,
                                 "expected a time such as " WHEN_EXAMPLES ", not '%s'", when->text);
}

int slice_parse(const char *text, uint64_t width, struct slice *slice, struct error *error)
{
    const char *dots = strstr(text, "..");
    *slice = (struct slice){.width = width, .is_range = dots};
    if (!dots)
        return when_parse(text, &slice->at, error);
    char *since = mem_strndup(text, (size_t)(dots - text));
    const char *until = dots + 2 + strspn(dots + 2, " \t");
    int result = *text_trim(since) || !*until ? when_parse(since, &slice->since, error) : 0;
    free(since);
    return result == 0 && *until ? when_parse(until, &slice->until, error) : result;
}
