#include "colour.h"

#include <symtop/memory.h>

#include <limits.h>
#include <string.h>
#include <strings.h>

#define CUBE_START 16
#define GREYS_START 232

int colour_rgb(int colour)
{
    static const int basic[] = {0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd,
                                0x00cdcd, 0xe5e5e5, 0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00,
                                0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff};
    static const int levels[] = {0, 95, 135, 175, 215, 255};
    if (colour < CUBE_START)
        return basic[colour];
    if (colour >= GREYS_START)
        return (8 + 10 * (colour - GREYS_START)) * 0x010101;
    int cube = colour - CUBE_START;
    return levels[cube / 36] << 16 | levels[cube / 6 % 6] << 8 | levels[cube % 6];
}

static int closest(int rgb, int first, int end)
{
    int best = first, least = INT_MAX;
    for (int colour = first; colour < end; colour++) {
        int distance = 0;
        for (int shift = 0; shift < 24; shift += 8) {
            int gap = (rgb >> shift & 255) - (colour_rgb(colour) >> shift & 255);
            distance += gap * gap;
        }
        if (distance < least) {
            least = distance;
            best = colour;
        }
    }
    return best;
}

int colour_reduce(int colour)
{
    return colour < CUBE_START ? colour : closest(colour_rgb(colour), 0, CUBE_START);
}

static bool parse_name(const char *word, int *colour)
{
    static const char *const names[] = {"black", "red",     "green", "yellow",
                                        "blue",  "magenta", "cyan",  "white"};
    bool bright = strncasecmp(word, "bright-", 7) == 0;
    for (int i = 0; i < (int)COUNT_OF(names); i++) {
        if (strcasecmp(word + (bright ? 7 : 0), names[i]) == 0) {
            *colour = i + (bright ? 8 : 0);
            return true;
        }
    }
    return false;
}

bool colour_parse(const char *word, int *colour)
{
    size_t length = strlen(word);
    if (strcasecmp(word, "default") == 0) {
        *colour = COLOUR_TERMINAL;
        return true;
    }
    if (*word == '#' && length == 7 && strspn(word + 1, "0123456789abcdefABCDEF") == 6) {
        /* Not the first 16, which users redefine. */
        *colour = closest((int)strtol(word + 1, NULL, 16), CUBE_START, 256);
        return true;
    }
    if (length && length <= 3 && strspn(word, "0123456789") == length) {
        *colour = (int)strtol(word, NULL, 10);
        return *colour < 256;
    }
    return parse_name(word, colour);
}
