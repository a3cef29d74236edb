/* The formats that are reached only by name or ending. Each has a file of its own. */
#ifndef FORMATS_EXPORTS_H
#define FORMATS_EXPORTS_H

#include <symtop/formats.h>

extern const struct format format_folded, format_json, format_svg;

int diff_text_write(const struct report *report, FILE *out, struct error *error);
int diff_json_write(const struct report *report, FILE *out, struct error *error);

typedef void folded_wakeup_visitor(void *context, const char *waiter, const char *waker,
                                   uint64_t blocked_ns);

/* Each pair of folded stacks, heaviest first. */
void folded_each_wakeup(const struct report *report, folded_wakeup_visitor *visit, void *context);

#endif
