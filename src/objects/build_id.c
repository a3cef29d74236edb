#include "build_id.h"

#include <symtop/cursor.h>

#include <elf.h>

void build_id_from_notes(struct build_id *id, const void *notes, size_t size)
{
    for (struct cursor cursor = cursor_over(notes, size); cursor.left;) {
        uint64_t name_size = cursor_u32(&cursor), id_size = cursor_u32(&cursor);
        uint32_t type = cursor_u32(&cursor);
        const char *name = cursor_take(&cursor, (name_size + 3) & ~UINT64_C(3));
        const void *bytes = cursor_take(&cursor, id_size);
        if (!cursor.overrun && type == NT_GNU_BUILD_ID && name_size == 4 &&
            memcmp(name, "GNU", 4) == 0 && id_size <= sizeof id->bytes) {
            memcpy(id->bytes, bytes, id_size);
            id->size = id_size;
            return;
        }
        cursor_take(&cursor, -id_size % 4);
    }
}
