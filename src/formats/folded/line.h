/* One line of folded stacks: `thread;outermost;...;leaf COUNT`. */
#ifndef FORMATS_FOLDED_LINE_H
#define FORMATS_FOLDED_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum line_kind {
    LINE_IGNORED, /* blank, or a comment */
    LINE_STACK,
    LINE_FOREIGN,
};

struct stack_line {
    char *stack;
    double count;
    bool has_two_counts;
};

/* Cuts the text up. */
enum line_kind folded_parse_line(char *text, struct stack_line *line);

/* These two judge the start of a file. `all` tells that nothing follows it. */
bool folded_recognize(const char *text, size_t size, bool all);
/* The weight of a count of 1: a power of ten that keeps the fractions, or 1 where there are none.
 */
uint64_t folded_scale(const char *text, size_t size);

#endif
