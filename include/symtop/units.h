/* Numbers as users type them. Spaces around a value and before its unit are fine. */
#ifndef SYMTOP_UNITS_H
#define SYMTOP_UNITS_H

#include <stdbool.h>
#include <stdint.h>

/* Decimal digits and nothing else, up to `most`. */
bool parse_count(const char *text, uint64_t most, uint64_t *count);
/* A decimal number that is not negative, with or without a fraction. */
bool parse_decimal(const char *text, double *value);
/* Seconds, or a number with ms, s, m, h or d; up to ten years. */
bool parse_time(const char *text, uint64_t *ns);
/* Bytes, or a number with K, M or G, which may be followed by B or iB; up to 1024 G. */
bool parse_size(const char *text, uint64_t *bytes);

#endif
