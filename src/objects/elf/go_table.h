/* The function table that Go's runtime keeps for its own tracebacks, and which stripping leaves in
 * place. It gives names, and the size of the frame at each instruction. Go 1.18 and later. */
#ifndef OBJECTS_ELF_GO_TABLE_H
#define OBJECTS_ELF_GO_TABLE_H

#include "../symbol_table.h"

struct elf_image;

struct go_table {
    const uint8_t *bytes; /* not owned */
    size_t size;
    uint64_t text; /* the address that the table's own are relative to */
    uint64_t function_count, names_at, values_at, functions_at;
    uint8_t instruction_unit, word_size;
    bool has_start_lines;
};

struct go_frame {
    int32_t size;
    bool is_root, switches_stacks, has_left_caller, was_injected;
};

bool go_table_parse(struct go_table *table, const void *bytes, size_t size);
/* Finds the table, and loads it into the image. */
bool go_table_load(struct go_table *table, struct elf_image *image);

void go_table_add_symbols(const struct go_table *table, struct symbol_table *symbols);
bool go_table_frame_at(const struct go_table *table, uint64_t address, struct go_frame *frame);

#endif
