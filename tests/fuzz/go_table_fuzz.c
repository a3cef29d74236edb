#include "../../src/objects/elf/go_table.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct go_table table;
    struct symbol_table symbols = {0};
    if (!go_table_parse(&table, data, size))
        return 0;
    go_table_add_symbols(&table, &symbols);
    symbol_table_finish(&symbols);
    vec_each (symbol, &symbols.symbols) {
        struct go_frame frame;
        uint64_t address = symbol->start + symbol->size / 2;
        if (go_table_frame_at(&table, address, &frame) && frame.size < 0)
            abort();
        if (symbol->size && !symbol_table_find(&symbols, symbol->start))
            abort();
    }
    symbol_table_free(&symbols);
    return 0;
}
