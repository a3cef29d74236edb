/* xterm's 256 colours. */
#ifndef UI_CONFIG_COLOUR_H
#define UI_CONFIG_COLOUR_H

#include <stdbool.h>

/* Colours are indices into xterm's 256, or one of these. */
#define COLOUR_TERMINAL (-1) /* the terminal's own */
#define COLOUR_OF_TEXT (-2)

/* Takes "red", "bright-red", "default", "208" or "#ff8700". */
bool colour_parse(const char *word, int *colour);
/* As 0xRRGGBB. */
int colour_rgb(int colour);
/* The closest of the first 16. Negative values pass through. */
int colour_reduce(int colour);

#endif
