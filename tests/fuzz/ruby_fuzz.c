/* A Ruby process with damaged memory. The input is a line that holds a digit for the version and a
 * native stack, and then changes: two bytes for a place in the memory, and two to put there. It is
 * also tried as a path and as machine code. */
#include "../../src/runtimes/ruby/code.h"
#include "../../src/runtimes/ruby/import_root.h"
#include "../../src/runtimes/ruby/yjit.h"
#include "../support/made_up_ruby.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_description(struct made_up_ruby *ruby, const struct script_frame *frame)
{
    struct function_description found = {0};
    if (!(frame->flags & FRAME_UNKNOWN) && made_up_ruby_describe(ruby, frame, &found) &&
        (!found.name[0] || strlen(found.file) > strlen(found.path)))
        abort();
    for (size_t i = 1; i < found.lines.count; i++)
        if (found.lines.items[i].offset <= found.lines.items[i - 1].offset)
            abort();
    vec_free(&found.lines);
}

static void check_places(struct made_up_ruby *ruby, const char *native, size_t choice)
{
    uint32_t places[MAX_SCRIPT_FRAMES];
    made_up_ruby_place(ruby, native, choice & 1 ? STACK_WHOLE : CUT_COPY_FULL, choice & 2, places);
    for (size_t i = 0; i < ruby->chain.frames.count; i++)
        if (places[i] > strlen(native) || (i && places[i] < places[i - 1]))
            abort();
}

static void read_as_code(struct made_up_ruby *ruby, const uint8_t *data, size_t size)
{
    struct ruby_code code = {.size = MIN(size, sizeof code.bytes)};
    memcpy(code.bytes, data, code.size);
    ruby_code_tls_load(&code);
    ruby_code_last_callee(&code);
    yjit_bytecode_near(&ruby->memory, made_up_ruby_copy(ruby, code.bytes, sizeof code.bytes));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = mem_printf("%.*s", (int)size, size ? (const char *)data : "");
    size_t line = strcspn(text, "\n");
    const char *file = ruby_less_import_root("/srv/\0", text);
    if (file < text || file > text + strlen(text))
        abort();
    if (line >= 2 && line <= MADE_UP_NATIVE_DEPTH) {
        struct made_up_ruby *ruby = made_up_ruby_new(ruby_layout_of(3, (data[0] + 3U) % 4 + 1), 12);
        made_up_ruby_push_examples(ruby);
        uint64_t halves = (ruby->used - MADE_UP_FIRST_ADDRESS) / 2;
        for (size_t i = line + 1; i + 4 <= size; i += 4) {
            uint64_t place = (data[i] | (uint64_t)data[i + 1] << 8) % halves * 2;
            memcpy(ruby->bytes + MADE_UP_FIRST_ADDRESS + place, data + i + 2, 2);
        }
        made_up_ruby_walk(ruby);
        vec_each (frame, &ruby->chain.frames)
            check_description(ruby, frame);
        text[line] = '\0';
        check_places(ruby, text + 1, size);
        read_as_code(ruby, data + line, size - line);
        made_up_ruby_free(ruby);
    }
    free(text);
    return 0;
}
