#include "line.h"

#include <symtop/memory.h>
#include <symtop/text.h>

#include <ctype.h>
#include <math.h>
#include <string.h>

#define JUDGED_LINES 100
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
/* The largest count at a file's start gets about this weight, which leaves room for 10^9 such. */
#define LARGEST_WEIGHT 1e9
#define MAX_SCALE UINT64_C(1000000000000000)

/* The last word, if it follows others and is a number; else NULL. */
static char *last_number(char *text, double *number)
{
    char *word = text + strlen(text), *end;
    while (word > text && !isspace((unsigned char)word[-1]))
        word--;
    /* strtod() also takes signs, hexadecimal and words. */
    if (word == text || !(isdigit((unsigned char)*word) || *word == '.') ||
        word[strspn(word, "0123456789.eE+-")])
        return NULL;
    *number = strtod(word, &end);
    return *end ? NULL : word;
}

enum line_kind folded_parse_line(char *text, struct stack_line *line)
{
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    text = text_trim(text);
    char *number = last_number(text, &line->count);
    /* A thread's name may start with # too. */
    if (!*text || (*text == '#' && !(number && strchr(text, ';'))))
        return LINE_IGNORED;
    if (!number)
        return LINE_FOREIGN;
    number[-1] = '\0';
    line->stack = text_trim(text);
    line->has_two_counts = last_number(line->stack, &(double){0});
    return LINE_STACK;
}

bool folded_recognize(const char *text, size_t size, bool all)
{
    if (memchr(text, '\0', size))
        return false;
    char *copy = mem_strndup(text, size), *rest = copy;
    size_t counts[LINE_FOREIGN + 1] = {0};
    bool nested = false;
    while (rest && counts[LINE_STACK] + counts[LINE_FOREIGN] < JUDGED_LINES) {
        char *next = strsep(&rest, "\r\n");
        struct stack_line line;
        /* A first line may be longer than what was read. */
        enum line_kind kind = rest || all         ? folded_parse_line(next, &line)
                              : strchr(next, ';') ? LINE_STACK
                                                  : LINE_IGNORED;
        counts[kind]++;
        nested |= kind == LINE_STACK && strchr(next, ';');
    }
    free(copy);
    /* Much other text has some lines that end in a number. */
    return counts[LINE_STACK] && counts[LINE_FOREIGN] <= (nested ? counts[LINE_STACK] + 3 : 0);
}

uint64_t folded_scale(const char *text, size_t size)
{
    char *copy = mem_strndup(text, size);
    double largest = 0;
    bool has_fractions = false;
    for (char *rest = copy; rest;) {
        struct stack_line line;
        if (folded_parse_line(strsep(&rest, "\r\n"), &line) != LINE_STACK)
            continue;
        largest = fmax(largest, line.count);
        has_fractions |= line.count > floor(line.count);
    }
    free(copy);
    uint64_t scale = 1;
    while (has_fractions && scale < MAX_SCALE && largest * (double)scale * 10 <= LARGEST_WEIGHT)
        scale *= 10;
    return scale;
}
