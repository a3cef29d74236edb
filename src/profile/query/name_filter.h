/* A query's filter, compiled, with its verdicts on functions. It is kept from query to query, since
 * one key on the screen runs several with the same text. A zeroed filter is ready to be set. */
#ifndef PROFILE_QUERY_NAME_FILTER_H
#define PROFILE_QUERY_NAME_FILTER_H

#include <symtop/query.h>

#include <regex.h>

enum cached_answer {
    UNASKED,
    NO,
    YES,
};

struct name_filter {
    char *text;
    bool is_regex, ignore_case;
    regex_t regex;
    VEC(uint8_t) answers; /* by function id */
    const char *last_module;
    bool last_module_matched;
};

void name_filter_set(struct name_filter *filter, const char *text);
void name_filter_free(struct name_filter *filter);
bool name_filter_matches(const struct name_filter *filter, const char *text);
/* By its name or its library's. */
bool name_filter_matches_function(struct name_filter *filter, const struct function *function);

/* Whether a list with commas holds the name, which may have commas of its own. */
bool name_list_holds(const char *list, const char *name);

#endif
