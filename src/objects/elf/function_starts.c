#include "function_starts.h"

#include <symtop/cfi.h>
#include <symtop/map.h>
#include <symtop/memory.h>
#include <symtop/x86.h>

#include <pthread.h>

/* Small enough to sweep within a round. */
#define PIECE_SIZE UINT64_C(8192)
/* Swept with a piece, for the calls and branches that lead into it. */
#define MARGIN_BEFORE UINT64_C(8192)
#define MARGIN_AFTER UINT64_C(4096)
#define MAX_FUNCTION_SIZE UINT64_C(65536)

struct swept_piece {
    uint64_t address;
    uint8_t is_start[PIECE_SIZE / 8]; /* a bit for each byte */
};

struct function_starts {
    pthread_mutex_t lock;
    struct map pieces;
};

struct function_starts *function_starts_new(void)
{
    struct function_starts *starts = mem_zalloc(1, sizeof *starts);
    pthread_mutex_init(&starts->lock, NULL);
    return starts;
}

void function_starts_free(struct function_starts *starts)
{
    map_each (slot, &starts->pieces)
        free((void *)(uintptr_t)slot->value);
    map_free(&starts->pieces);
    free(starts);
}

static size_t read_code(void *object, uint64_t address, void *into, size_t size)
{
    return object_read_code(object, address, into, size);
}

bool object_x86_source(struct object *object, struct x86_source *source)
{
    uint16_t machine = object_machine(object);
    *source = (struct x86_source){object_id(object), machine == EM_X86_64, read_code, object};
    return machine == EM_X86_64 || machine == EM_386;
}

static void note_start(void *context, uint64_t start)
{
    struct swept_piece *piece = context;
    uint64_t offset = start - piece->address;
    if (offset < PIECE_SIZE)
        piece->is_start[offset / 8] |= (uint8_t)(1U << offset % 8);
}

struct start_search {
    struct function_starts *starts;
    struct x86_source source;
    uint64_t low, high; /* of the segment */
    const struct swept_piece *piece;
};

static struct swept_piece *sweep(const struct start_search *search, uint64_t address)
{
    struct swept_piece *piece = mem_zalloc(1, sizeof *piece);
    struct x86_reader *reader = x86_reader_new();
    uint64_t from = MAX(address - MIN(address, MARGIN_BEFORE), search->low);
    uint64_t to = address + MIN(search->high - address, PIECE_SIZE + MARGIN_AFTER);
    piece->address = address;
    x86_reader_select(reader, &search->source);
    x86_find_functions(reader, from, to, from == search->low, note_start, piece);
    x86_reader_free(reader);
    return piece;
}

static bool is_start(struct start_search *search, uint64_t address)
{
    struct function_starts *starts = search->starts;
    uint64_t offset = address % PIECE_SIZE, base = address - offset;
    if (!search->piece || search->piece->address != base) {
        pthread_mutex_lock(&starts->lock);
        if (!map_get(&starts->pieces, base))
            map_put_pointer(&starts->pieces, base, sweep(search, base));
        search->piece = map_get_pointer(&starts->pieces, base);
        pthread_mutex_unlock(&starts->lock);
    }
    return search->piece->is_start[offset / 8] >> offset % 8 & 1;
}

bool function_starts_find(struct function_starts *starts, struct object *object, uint64_t address,
                          uint64_t *start, uint64_t *end)
{
    struct start_search search = {.starts = starts};
    struct object_segment segment;
    if (!object_x86_source(object, &search.source) ||
        !object_segment_at(object, address, &segment) ||
        __builtin_add_overflow(segment.address, segment.size, &search.high))
        return false;
    search.low = segment.address;
    uint64_t first = address, after = address + 1;
    for (; !is_start(&search, first); first--)
        if (first == search.low || address - first + 1 == MAX_FUNCTION_SIZE)
            return false;
    while (after < search.high && after - first < MAX_FUNCTION_SIZE && !is_start(&search, after))
        after++;
    *start = first;
    *end = after;
    return true;
}
