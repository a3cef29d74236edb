/* UTF-16 with a byte order mark, as PowerShell and Notepad save text, read as UTF-8. */
#ifndef FORMATS_IO_UTF16_H
#define FORMATS_IO_UTF16_H

#include "input.h"

#include <iconv.h>
#include <stdbool.h>

struct utf16_input {
    struct input text; /* zeroed until it is opened */
    struct input *encoded;
    iconv_t converter;
};

bool utf16_recognize(struct input *input);
/* It must not move afterwards. Returns false, with errno set, where libc cannot convert. */
bool utf16_open(struct utf16_input *decoder, struct input *encoded);
/* Accepts a zeroed one too. */
void utf16_close(struct utf16_input *decoder);

#endif
