/* A JIT map's lines, and with them the range table, the demanglers and short names. */
#include "../../src/objects/jit/jit_map.h"

#include <symtop/memory.h>
#include <symtop/objects.h>

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_and_check(void *object, uint64_t start, uint64_t size, const char *name)
{
    struct symbol symbol;
    object_add_symbol(object, start, size, name);
    object_symbol(object, start, &symbol);
    if (size && start != UINT64_MAX &&
        (symbol.start != start || !*symbol.name || !*symbol.short_name))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct object_store *store = object_store_new(&(struct object_store_options){.recorded = true});
    char *text = memcpy(mem_resize(NULL, size, 1), data, size);
    if (jit_map_parse(text, size, add_and_check, object_store_new_named(store, OBJECT_JIT, "")) >
        size)
        abort();
    free(text);
    object_store_free(store);
    return 0;
}
