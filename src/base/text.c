#include <symtop/memory.h>
#include <symtop/text.h>

#include <ctype.h>
#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>

/* Exports are UTF-8 whatever the user's locale is. */
static locale_t utf8;

static void load_utf8(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

/* Returns the thread's locale, to be restored. */
static locale_t use_utf8(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_utf8);
    return uselocale(utf8);
}

static bool is_harmless(wchar_t c)
{
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool reorders = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    bool no_character = c == 0xfffe || c == 0xffff || c > 0x10ffff;
    return !control && !reorders && !no_character;
}

char *text_clean(char *text)
{
    char *at = text;
    while (*at >= ' ' && *at <= '~')
        at++;
    if (!*at)
        return text;
    locale_t before = use_utf8();
    for (char *end = at + strlen(at); at < end;) {
        wchar_t c;
        size_t left = (size_t)(end - at), length = mbrtowc(&c, at, left, &(mbstate_t){0});
        if (length <= left && is_harmless(c))
            at += length;
        else
            *at++ = '?';
    }
    uselocale(before);
    return text;
}

char *text_cleaned(const char *text)
{
    return text_clean(mem_strdup(text));
}

size_t text_width(const char *text)
{
    locale_t before = use_utf8();
    size_t width = 0;
    for (size_t left = strlen(text), length; left; text += length, left -= length) {
        wchar_t c = L'?';
        length = mbrtowc(&c, text, left, &(mbstate_t){0});
        length = length <= left ? length : 1;
        int cells = wcwidth(c);
        width += cells < 0 ? 1 : (size_t)cells;
    }
    uselocale(before);
    return width;
}

const char *text_file_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

void text_copy(char *into, size_t size, const char *text)
{
    size_t length = strnlen(text, size - 1);
    memcpy(into, text, length);
    into[length] = '\0';
}

void text_append(char *into, size_t size, const char *separator, const char *text)
{
    size_t length = strlen(into);
    snprintf(into + length, size - length, "%s%s", length ? separator : "", text);
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}
