#include "go_table.h"

#include "elf_file.h"

#include <symtop/cursor.h>

#define MAGIC_1_18 0xfffffff0U
#define MAGIC_1_20 0xfffffff1U
#define FLAG_TOP_FRAME 1
#define FLAG_WRITES_SP 2
#define MAX_FRAME_SIZE (1 << 30)
#define MAX_NAME_LENGTH 4096
/* In runtime.moduledata, counted in words from its pointer to the table. */
#define MODULE_TEXT_WORD 22

struct go_function {
    uint64_t start, end;
    const char *name;
    uint32_t frame_sizes_at;
    uint8_t flags;
};

static struct cursor cursor_at(const struct go_table *table, uint64_t offset)
{
    struct cursor cursor = cursor_over(table->bytes, table->size);
    cursor_take(&cursor, offset);
    return cursor;
}

static uint64_t take_word(const struct go_table *table, struct cursor *cursor)
{
    return table->word_size == 8 ? cursor_u64(cursor) : cursor_u32(cursor);
}

bool go_table_parse(struct go_table *table, const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    uint32_t magic = cursor_u32(&cursor);
    if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || cursor_u16(&cursor) != 0)
        return false;
    *table =
        (struct go_table){.bytes = bytes, .size = size, .has_start_lines = magic == MAGIC_1_20};
    table->instruction_unit = cursor_u8(&cursor);
    table->word_size = cursor_u8(&cursor);
    table->function_count = take_word(table, &cursor);
    take_word(table, &cursor); /* the number of files */
    table->text = take_word(table, &cursor);
    table->names_at = take_word(table, &cursor);
    cursor_take_array(&cursor, 2, table->word_size); /* compilation units and files */
    table->values_at = take_word(table, &cursor);
    table->functions_at = take_word(table, &cursor);
    return !cursor.overrun && (table->word_size == 4 || table->word_size == 8) &&
           table->instruction_unit && table->names_at < table->values_at &&
           table->values_at < table->functions_at && table->functions_at < size &&
           table->function_count && table->function_count < (size - table->functions_at) / 8;
}

/* The index has a start and an offset for each function, and then the end of the last. */
static uint64_t function_start(const struct go_table *table, uint64_t index)
{
    struct cursor entry = cursor_at(table, table->functions_at + index * 8);
    return table->text + cursor_u32(&entry);
}

static bool read_function(const struct go_table *table, uint64_t index,
                          struct go_function *function)
{
    struct cursor entry = cursor_at(table, table->functions_at + index * 8 + 4);
    struct cursor fields = cursor_at(table, table->functions_at + cursor_u32(&entry));
    function->start = table->text + cursor_u32(&fields);
    function->end = function_start(table, index + 1);
    struct cursor name = cursor_at(table, table->names_at + cursor_u32(&fields));
    name.left = MIN(name.left, MAX_NAME_LENGTH);
    function->name = cursor_string(&name);
    cursor_take(&fields, 8); /* arguments and deferreturn */
    function->frame_sizes_at = cursor_u32(&fields);
    cursor_take(&fields, table->has_start_lines ? 21 : 17); /* lines, counts, unit and kind */
    function->flags = cursor_u8(&fields);
    return !fields.overrun && function->start == function_start(table, index) &&
           function->start < function->end;
}

void go_table_add_symbols(const struct go_table *table, struct symbol_table *symbols)
{
    /* Only in a damaged table do the names, which could all be one long one, outgrow it. */
    size_t limit = symbols->text.count + table->size;
    for (uint64_t i = 0; i < table->function_count && symbols->text.count < limit; i++) {
        struct go_function function;
        if (!read_function(table, i, &function) || !*function.name)
            continue;
        struct table_symbol symbol = {.start = function.start,
                                      .size = (function.end - function.start) & MAX_SYMBOL_SIZE};
        symbol_table_add(symbols, symbol, function.name);
    }
}

static uint32_t take_varint(struct cursor *cursor)
{
    uint32_t value = 0, byte = 0x80;
    for (unsigned shift = 0; shift < 32 && byte & 0x80; shift += 7) {
        byte = cursor_u8(cursor);
        value |= (byte & 0x7f) << shift;
    }
    return value;
}

/* The sizes are pairs: a zigzag-coded change, and the length of code for which it holds. */
static int64_t frame_size_at(const struct go_table *table, const struct go_function *function,
                             uint64_t address)
{
    struct cursor pairs = cursor_at(table, table->values_at + function->frame_sizes_at);
    int64_t size = -1;
    for (uint64_t end = function->start; end <= address;) {
        uint32_t change = take_varint(&pairs);
        if (!change)
            return -1;
        size += change & 1 ? -(int64_t)(change >> 1) - 1 : change >> 1;
        end += (uint64_t)take_varint(&pairs) * table->instruction_unit;
    }
    return size;
}

bool go_table_frame_at(const struct go_table *table, uint64_t address, struct go_frame *frame)
{
    uint64_t low = 0, high = table->function_count;
    while (high - low > 1) {
        uint64_t middle = low + (high - low) / 2;
        if (function_start(table, middle) <= address)
            low = middle;
        else
            high = middle;
    }
    struct go_function function;
    if (!read_function(table, low, &function) || address < function.start ||
        address >= function.end || !function.frame_sizes_at)
        return false;
    int64_t size = frame_size_at(table, &function, address);
    *frame = (struct go_frame){
        .size = (int32_t)size,
        /* mcall leaves its goroutine for good: the scheduler that it calls has no other root. */
        .is_root = function.flags & FLAG_TOP_FRAME || strcmp(function.name, "runtime.mcall") == 0,
        .switches_stacks = function.flags & FLAG_WRITES_SP,
        /* It is called from a prologue, before the frame pointer is set. */
        .has_left_caller = strcmp(function.name, "runtime.morestack") == 0,
        .was_injected = strcmp(function.name, "runtime.asyncPreempt") == 0,
    };
    return size >= 0 && size < MAX_FRAME_SIZE;
}

/* Newer tables leave the text's address to the module's descriptor, which points at the table. */
static uint64_t text_from_module(const struct go_table *table, struct elf_image *image,
                                 uint64_t table_address)
{
    const Elf_Data *data = elf_image_load_named(image, ".go.module");
    if (!data)
        data = elf_image_load_named(image, ".noptrdata");
    struct cursor words = cursor_over(data ? data->d_buf : NULL, data ? data->d_size : 0);
    while (words.left) {
        if (take_word(table, &words) == table_address) {
            cursor_take_array(&words, MODULE_TEXT_WORD - 1, table->word_size);
            return take_word(table, &words);
        }
    }
    return 0;
}

bool go_table_load(struct go_table *table, struct elf_image *image)
{
    GElf_Shdr header;
    /* An external linker merges the table into the relocated data of a PIE. */
    if (!elf_image_find(image, ".gopclntab", &header) &&
        !elf_image_find(image, ".data.rel.ro.gopclntab", &header) &&
        !(elf_image_find(image, ".go.buildinfo", &header) &&
          elf_image_find(image, ".data.rel.ro", &header)))
        return false;
    const uint8_t *bytes = elf_image_load(image, header.sh_offset, header.sh_size);
    for (uint64_t at = 0; bytes && at < header.sh_size; at += 4) {
        if (!go_table_parse(table, bytes + at, header.sh_size - at))
            continue;
        if (!table->text)
            table->text = text_from_module(table, image, header.sh_addr + at);
        const GElf_Phdr *segment = elf_file_segment_at(image->file, table->text);
        if (segment && segment->p_flags & PF_X)
            return true;
    }
    return false;
}
