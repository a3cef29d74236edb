/* Numbers as short texts. They are returned by value, to be used within one expression. */
#ifndef UI_TERMINAL_FIGURES_H
#define UI_TERMINAL_FIGURES_H

#include <symtop/text.h>

#include <stdint.h>

struct figure {
    char text[32];
};

/* 9,590 */
struct figure figure_count(uint64_t count);
/* 9.6k */
struct figure figure_rounded(double value);
/* 38.0; never 0.0 for something, nor 100.0 for less than all. */
struct figure figure_percent(double percent);
/* 40ms, 2.5s, 3m20s, 4h05m, 2d03h */
struct figure figure_duration(uint64_t ns);
/* A moment of the run, to the tenth of a second: 2.5s, 3:20.1, 4:05:00.0 */
struct figure figure_moment(uint64_t ns);

/* In powers of 1024, as ps and free count: "812K", "1.4G". */
struct figure figure_bytes(uint64_t bytes);

#endif
