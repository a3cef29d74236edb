#include "prompt.h"

#include "../config/keys.h"

#include <symtop/text.h>

#include <curses.h>
#include <string.h>

void prompt_open(struct prompt *prompt, const struct prompt_type *type, const char *text)
{
    *prompt = (struct prompt){.type = type};
    text_copy(prompt->text, sizeof prompt->text, text);
    prompt->caret = strlen(prompt->text);
}

static bool inside_character(const struct prompt *prompt, size_t at)
{
    return (prompt->text[at] & 0xc0) == 0x80;
}

static size_t before_caret(const struct prompt *prompt)
{
    size_t at = prompt->caret;
    while (at && inside_character(prompt, --at)) {
    }
    return at;
}

static size_t after_caret(const struct prompt *prompt)
{
    size_t at = prompt->caret;
    while (prompt->text[at] && inside_character(prompt, ++at)) {
    }
    return at;
}

static size_t word_start(const struct prompt *prompt)
{
    size_t at = before_caret(prompt);
    while (at && !strchr(" /|:", prompt->text[at - 1]))
        at--;
    return at;
}

static void cut(struct prompt *prompt, size_t from, size_t to)
{
    memmove(prompt->text + from, prompt->text + to, strlen(prompt->text + to) + 1);
    prompt->caret = from;
}

static void insert(struct prompt *prompt, char byte)
{
    char *at = prompt->text + prompt->caret;
    if (strlen(prompt->text) + 1 == sizeof prompt->text)
        return;
    memmove(at + 1, at, strlen(at) + 1);
    *at = byte;
    prompt->caret++;
}

static bool edit(struct prompt *prompt, int key)
{
    if (key == KEY_LEFT)
        prompt->caret = before_caret(prompt);
    else if (key == KEY_RIGHT)
        prompt->caret = after_caret(prompt);
    else if (key == KEY_HOME || key == CONTROL('a'))
        prompt->caret = 0;
    else if (key == KEY_END || key == CONTROL('e'))
        prompt->caret = strlen(prompt->text);
    else if (key == PRESS_BACKSPACE)
        cut(prompt, before_caret(prompt), prompt->caret);
    else if (key == KEY_DC)
        cut(prompt, prompt->caret, after_caret(prompt));
    else if (key == CONTROL('w'))
        cut(prompt, word_start(prompt), prompt->caret);
    else if (key == CONTROL('u'))
        cut(prompt, 0, prompt->caret);
    else if (key == CONTROL('k'))
        cut(prompt, prompt->caret, strlen(prompt->text));
    else if (key >= ' ' && key <= 0xff)
        insert(prompt, (char)key);
    else
        return false;
    return true;
}

bool prompt_press(struct prompt *prompt, struct ui *ui, int key)
{
    const struct prompt_type *type = prompt->type;
    if (!type)
        return false;
    size_t length = strlen(prompt->text);
    if (key == PRESS_ENTER) {
        prompt->attempts++;
        if (!type->accept || type->accept(ui, length ? prompt->text : prompt->placeholder))
            prompt->type = NULL;
    } else if (key == PRESS_ESCAPE) {
        *prompt = (struct prompt){0};
    } else if (!edit(prompt, key)) {
        return false;
    }
    if (strlen(prompt->text) != length) {
        prompt->attempts = 0;
        if (type->changed)
            type->changed(ui, prompt->text);
    }
    return true;
}

void prompt_draw(const struct prompt *prompt, struct pen *pen)
{
    const char *shown = *prompt->text ? prompt->text : prompt->placeholder;
    pen_printf(pen, ROLE_KEY, "%s: ", prompt->type->label);
    if (canvas_width(shown) + canvas_width(prompt->type->hint) + 3 <= pen_room(pen))
        pen_right(pen, ROLE_FAINT, prompt->type->hint);
    char *head = mem_strndup(prompt->text, prompt->caret);
    pen->end--;
    pen_tail(pen, ROLE_TEXT, head);
    pen->end++;
    free(head);
    canvas_place_cursor(pen->x, pen->y);
    pen_text(pen, *prompt->text ? ROLE_TEXT : ROLE_FAINT, shown + prompt->caret);
}
