#ifndef OBJECTS_BUILD_ID_H
#define OBJECTS_BUILD_ID_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define MAX_BUILD_ID_SIZE 64

struct build_id {
    uint8_t bytes[MAX_BUILD_ID_SIZE];
    size_t size;
};

/* Looks for the GNU build id among ELF notes. */
void build_id_from_notes(struct build_id *id, const void *notes, size_t size);

static inline bool build_id_equals(const struct build_id *id, const void *bytes, size_t size)
{
    /* The kernel's records and perf's files hold 20 bytes: they cut longer ids and may pad
     * shorter ones with zeros, as `id` is. */
    return id->size && (size == id->size || size == 20) && memcmp(id->bytes, bytes, size) == 0;
}

#endif
