#include "maglev.h"

#include <symtop/cursor.h>
#include <symtop/map.h>
#include <symtop/memory.h>

#include <string.h>

/* No constant describes any of this, and the opcodes change often. Node 24 is the first to use
 * Maglev throughout. */
#define KNOWN_VERSION 1306

#define MAX_TRANSLATION_BYTES (1U << 20)
#define MAX_EXITS 4096
#define MAX_OPERATIONS 4096

/* The elements of the data. An entry for each exit follows them, checks before calls. */
#define DATA_TRANSLATIONS 0
#define DATA_CHECK_COUNT 10
#define DATA_CALL_COUNT 11
#define DATA_ENTRIES 12
#define ENTRY_TRANSLATION 1
#define ENTRY_EXIT 2
#define ENTRY_SIZE 3

enum v8_opcode {
    V8_LAST_INTERPRETED_FRAME = 1,
    V8_BEGIN_WITHOUT_FEEDBACK = 14,
    V8_BEGIN_WITH_FEEDBACK = 15,
    V8_MATCH_BASIS = 44, /* a higher one is the same, and holds its own operand */
};

static const uint8_t operand_counts[V8_MATCH_BASIS + 1] = {
    6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1};

struct v8_operation {
    uint8_t opcode;
    uint32_t operands[2]; /* the first ones */
};

struct v8_maglev_reader {
    const struct v8_heap *heap;
    struct v8_scripts *scripts;
    const struct v8_maglev_code *code;
    struct v8_positions *positions;
    uint8_t *translations;
    uint32_t translation_bytes;
    struct map calls;               /* an index plus one, by the caller, its place and the callee */
    VEC(struct v8_position) points; /* each at the last byte of a call or a check */
};

static bool take_operation(struct cursor *at, struct v8_operation *operation)
{
    const uint8_t *byte = cursor_take(at, 1);
    if (!byte)
        return false;
    *operation = (struct v8_operation){.opcode = MIN(*byte, (uint8_t)V8_MATCH_BASIS)};
    if (*byte > V8_MATCH_BASIS) {
        operation->operands[0] = *byte - (V8_MATCH_BASIS + 1U);
        return true;
    }
    for (size_t i = 0; i < operand_counts[operation->opcode]; i++)
        for (unsigned shift = 0; !shift || *byte & 0x80; shift += 7) {
            if (shift >= 32 || !(byte = cursor_take(at, 1)))
                return false;
            if (i < COUNT_OF(operation->operands))
                operation->operands[i] |= (*byte & 0x7fU) << shift;
        }
    return true;
}

static bool begins(struct v8_operation operation)
{
    return operation.opcode == V8_BEGIN_WITHOUT_FEEDBACK ||
           operation.opcode == V8_BEGIN_WITH_FEEDBACK;
}

static struct cursor translation_at(const struct v8_maglev_reader *reader, uint32_t index)
{
    index = MIN(index, reader->translation_bytes);
    return cursor_over(reader->translations + index, reader->translation_bytes - index);
}

/* Goes from the frame `*inlining`, which is at `place` in its bytecode, into its callee. */
static bool enter_call(struct v8_maglev_reader *reader, int32_t *inlining, uint32_t place,
                       uint32_t literal)
{
    struct v8_positions *positions = reader->positions;
    uint64_t key = (uint64_t)(*inlining + 1) << 48 ^ (uint64_t)literal << 32 ^ place;
    if (!map_get(&reader->calls, key)) {
        const struct v8_heap *heap = reader->heap;
        uint64_t literals = v8_element(heap, reader->code->data, heap->layout->deopt_literals);
        const struct v8_function *callee = v8_scripts_function(
            reader->scripts, heap, v8_element(heap, literals, (int32_t)literal));
        if (!callee || positions->calls.count == V8_MAX_INLINED_CALLS)
            return false;
        vec_push(&positions->calls,
                 (struct v8_inlined_call){callee, {.character = -1, .inlining = *inlining}});
        map_put(&reader->calls, key, positions->calls.count);
    }
    *inlining = (int32_t)map_get(&reader->calls, key) - 1;
    return true;
}

/* A translation lists the frames from the outermost, each with its values. It may take runs of
 * operations from the same places in an earlier one, its basis. */
static bool read_translation(struct v8_maglev_reader *reader, uint32_t index, int32_t *inlining)
{
    struct cursor own = translation_at(reader, index);
    struct v8_operation operation, of_basis;
    if (!take_operation(&own, &operation) || !begins(operation))
        return false;
    struct cursor basis = translation_at(reader, index - operation.operands[0]);
    take_operation(&basis, &of_basis);
    uint32_t matched = 0, place = 0;
    bool has_frame = false;
    *inlining = -1;
    for (size_t count = 0; count < MAX_OPERATIONS; count++) {
        bool has_basis = take_operation(&basis, &of_basis);
        if (!matched) {
            if (!take_operation(&own, &operation) || begins(operation))
                return has_frame;
            matched = operation.opcode == V8_MATCH_BASIS ? operation.operands[0] : 0;
        }
        if (matched) {
            if (!has_basis)
                return false;
            operation = of_basis;
            matched--;
        }
        if (operation.opcode > V8_LAST_INTERPRETED_FRAME)
            continue;
        /* The lowest bit is the sign. */
        if (has_frame && !enter_call(reader, inlining, place, operation.operands[1] >> 1))
            return false;
        has_frame = true;
        place = operation.operands[0];
    }
    return false;
}

static uint32_t data_integer(const struct v8_maglev_reader *reader, uint32_t index)
{
    return (uint32_t)v8_integer(v8_element(reader->heap, reader->code->data, (int32_t)index));
}

static uint32_t entry_field(const struct v8_maglev_reader *reader, uint32_t entry, uint32_t field)
{
    return data_integer(reader, DATA_ENTRIES + entry * ENTRY_SIZE + field);
}

static bool add_point(struct v8_maglev_reader *reader, uint32_t end, uint32_t entry)
{
    struct v8_position point = {.offset = (int32_t)(end - 1), .character = -1};
    if (!end || end > reader->code->size || reader->points.count == 4UL * MAX_EXITS ||
        !read_translation(reader, entry_field(reader, entry, ENTRY_TRANSLATION), &point.inlining))
        return false;
    vec_push(&reader->points, point);
    return true;
}

/* A check is a conditional jump to its exit. */
static bool add_checks(struct v8_maglev_reader *reader, uint32_t count)
{
    const struct v8_maglev_code *code = reader->code;
    struct map exits = {0};
    for (uint32_t entry = 0; entry < count; entry++)
        map_put(&exits, entry_field(reader, entry, ENTRY_EXIT), entry + 1);
    uint8_t *bytes = mem_zalloc(code->size + 1, 1);
    bool is_whole = remote_read(reader->heap->memory, bytes, code->start, code->size);
    for (uint32_t end = 6; is_whole && end <= code->size; end++) {
        uint32_t distance;
        memcpy(&distance, bytes + end - 4, sizeof distance);
        uint64_t entry = bytes[end - 6] == 0x0f && bytes[end - 5] >> 4 == 8
                             ? map_get(&exits, end + distance)
                             : 0;
        is_whole = !entry || add_point(reader, end, (uint32_t)entry - 1);
    }
    free(bytes);
    map_free(&exits);
    return is_whole;
}

static uint32_t take_field(const uint8_t **at, size_t size)
{
    uint32_t value = 0;
    memcpy(&value, *at, size);
    *at += size;
    return value;
}

/* The table of safepoints follows the instructions. */
static bool add_calls(struct v8_maglev_reader *reader)
{
    struct {
        uint32_t slots, count, sizes, tagged_slots;
    } table;
    uint64_t address = reader->code->start + reader->code->size;
    if (!remote_read(reader->heap->memory, &table, address, sizeof table))
        return false;
    size_t register_size = table.sizes >> 1 & 7, pc_size = table.sizes >> 4 & 7,
           entry_size = table.sizes >> 7 & 7;
    size_t size = 2 * pc_size + entry_size + 1 + register_size;
    bool has_exits = table.sizes & 1;
    if (pc_size > 4 || entry_size > 4 || table.count > 4 * MAX_EXITS)
        return false;
    for (uint32_t i = 0; has_exits && i < table.count; i++) {
        uint8_t row[24];
        const uint8_t *at = row;
        if (!remote_read(reader->heap->memory, row, address + sizeof table + i * size, size))
            return false;
        /* The last two count from 1. */
        uint32_t end = take_field(&at, pc_size), entry = take_field(&at, entry_size),
                 exit_offset = take_field(&at, pc_size);
        if (entry && (entry_field(reader, entry - 1, ENTRY_EXIT) != exit_offset - 1 ||
                      !add_point(reader, end, entry - 1)))
            return false;
    }
    return true;
}

static int compare_points(const void *a, const void *b)
{
    return ORDER(((const struct v8_position *)a)->offset, ((const struct v8_position *)b)->offset);
}

/* A caller has a lower index than its callees. */
static int32_t common_caller(const struct v8_positions *positions, int32_t a, int32_t b)
{
    while (a != b) {
        int32_t *inner = a > b ? &a : &b;
        *inner = positions->calls.items[*inner].position.inlining;
    }
    return a;
}

static void join_points(struct v8_maglev_reader *reader)
{
    vec_sort(&reader->points, compare_points);
    for (size_t i = 0; i < reader->points.count; i++) {
        struct v8_position point = reader->points.items[i];
        int32_t next = i + 1 < reader->points.count ? reader->points.items[i + 1].inlining : -1;
        vec_push(&reader->positions->entries, point);
        point.offset++;
        point.inlining = common_caller(reader->positions, point.inlining, next);
        vec_push(&reader->positions->entries, point);
    }
}

void v8_maglev_positions(const struct v8_heap *heap, struct v8_scripts *scripts,
                         const struct v8_maglev_code *code, struct v8_positions *positions)
{
    struct v8_maglev_reader reader = {
        .heap = heap, .scripts = scripts, .code = code, .positions = positions};
    uint64_t checks = data_integer(&reader, DATA_CHECK_COUNT);
    uint64_t exits = checks + data_integer(&reader, DATA_CALL_COUNT);
    uint64_t array = v8_element(heap, code->data, DATA_TRANSLATIONS);
    reader.translation_bytes = v8_array_length(heap, array);
    if (heap->layout->version != KNOWN_VERSION || exits > MAX_EXITS ||
        v8_array_length(heap, code->data) != DATA_ENTRIES + exits * ENTRY_SIZE ||
        reader.translation_bytes > MAX_TRANSLATION_BYTES)
        return;
    reader.translations = mem_zalloc(reader.translation_bytes + 1, 1);
    if (remote_read(heap->memory, reader.translations,
                    array - 1 + (uint64_t)heap->layout->array_data, reader.translation_bytes) &&
        add_checks(&reader, (uint32_t)checks) && add_calls(&reader))
        join_points(&reader);
    free(reader.translations);
    map_free(&reader.calls);
    vec_free(&reader.points);
}
