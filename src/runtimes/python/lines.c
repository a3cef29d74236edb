#include "lines.h"

#include "objects.h"

#include <symtop/cursor.h>

#define NO_LINE_DELTA (-128) /* in 3.10 */

/* From 3.11, an entry's first byte holds a mark, a form and a count of instructions. */
#define ENTRY_MARK 0x80
enum entry_form {
    FORM_ONE_LINE = 10, /* this and the next two add 0, 1 or 2 to the line; those below, 0 */
    FORM_NO_COLUMNS = 13,
    FORM_LONG = 14,
    FORM_NO_LINE = 15,
};

struct decoding {
    struct cursor in;
    struct function_description *description;
    uint32_t offset;
    int64_t line;
};

static void add_range(struct decoding *decoding, uint32_t size, bool has_line)
{
    __typeof__(decoding->description->lines) *lines = &decoding->description->lines;
    uint32_t line = has_line && decoding->line > 0 && decoding->line <= INT32_MAX
                        ? (uint32_t)decoding->line
                        : 0;
    if (size && (!lines->count || lines->items[lines->count - 1].line != line))
        vec_push(lines, (struct line_start){decoding->offset, line});
    decoding->offset += size;
}

/* A range's size, then the step to the next range's line. */
static void decode_3_9(struct decoding *decoding)
{
    while (decoding->in.left >= 2) {
        add_range(decoding, cursor_u8(&decoding->in), true);
        decoding->line += (int8_t)cursor_u8(&decoding->in);
    }
}

/* A range's size, then the step to its own line. */
static void decode_3_10(struct decoding *decoding)
{
    while (decoding->in.left >= 2) {
        uint8_t size = cursor_u8(&decoding->in);
        int8_t delta = (int8_t)cursor_u8(&decoding->in);
        decoding->line += delta == NO_LINE_DELTA ? 0 : delta;
        add_range(decoding, size, delta != NO_LINE_DELTA);
    }
}

/* Six bits a byte, the lowest first, and of them the lowest is the sign. */
static int64_t read_signed(struct cursor *in)
{
    int64_t value = 0;
    uint8_t byte = 0x40;
    for (unsigned shift = 0; (byte & 0x40) && shift < 36; shift += 6) {
        byte = cursor_u8(in);
        value |= (int64_t)(byte & 0x3f) << shift;
    }
    return value & 1 ? -(value >> 1) : value >> 1;
}

static void decode_3_11(struct decoding *decoding)
{
    while (decoding->in.left) {
        uint8_t first = cursor_u8(&decoding->in);
        unsigned form = first >> 3 & 15;
        if (!(first & ENTRY_MARK))
            continue; /* columns */
        if (form == FORM_NO_COLUMNS || form == FORM_LONG)
            decoding->line += read_signed(&decoding->in);
        else if (form >= FORM_ONE_LINE && form != FORM_NO_LINE)
            decoding->line += form - FORM_ONE_LINE;
        if (!decoding->in.overrun)
            add_range(decoding, ((first & 7U) + 1) * PYTHON_INSTRUCTION_SIZE, form != FORM_NO_LINE);
    }
}

void python_decode_lines(unsigned minor, const uint8_t *table, size_t size, bool is_whole,
                         int32_t first_line, struct function_description *description)
{
    struct decoding decoding = {cursor_over(table, size), description, 0, first_line};
    if (minor == 9)
        decode_3_9(&decoding);
    else if (minor == 10)
        decode_3_10(&decoding);
    else
        decode_3_11(&decoding);
    /* 3.9's last range has no entry. */
    add_range(&decoding, 1, minor == 9 && is_whole);
}
