#include "utf16.h"

#include <string.h>

#define UNIT_SIZE 2
#define PAIR_SIZE 4

static bool starts_with(struct input *input, const char *mark)
{
    const uint8_t *start = input_peek(input, UNIT_SIZE);
    return start && memcmp(start, mark, UNIT_SIZE) == 0;
}

bool utf16_recognize(struct input *input)
{
    return starts_with(input, "\xff\xfe") || starts_with(input, "\xfe\xff");
}

static size_t convert(void *source, void *into, size_t size)
{
    struct utf16_input *decoder = source;
    char *out = into;
    while (out == into &&
           (input_peek(decoder->encoded, PAIR_SIZE) || input_peek(decoder->encoded, UNIT_SIZE))) {
        size_t offered = input_buffered(decoder->encoded), left = offered;
        char *in = (char *)input_peek(decoder->encoded, offered);
        iconv(decoder->converter, &in, &left, &out, &size);
        if (left == offered) { /* half a surrogate pair */
            *out++ = '?';
            left -= UNIT_SIZE;
        }
        input_skip(decoder->encoded, offered - left);
    }
    return (size_t)(out - (char *)into);
}

bool utf16_open(struct utf16_input *decoder, struct input *encoded)
{
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return false;
    *decoder = (struct utf16_input){{.read = convert, .source = decoder}, encoded, converter};
    return true;
}

void utf16_close(struct utf16_input *decoder)
{
    input_free(&decoder->text);
    if (decoder->encoded)
        iconv_close(decoder->converter);
}
