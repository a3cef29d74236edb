#include "code.h"

#include "maglev.h"

#include <symtop/map.h>
#include <symtop/memory.h>

#include <string.h>

#define CODE_ALIGNMENT 16
#define SEARCH_BLOCK 4096
#define MAX_CODE_SIZE (UINT64_C(1) << 20)
#define MAX_HEADER_SIZE 128
#define MAX_INLINING_DEPTH 64
/* Stubs that belong to no position follow the code of the last one. */
#define MAX_LAST_POSITION_SIZE 128

/* What the constants leave out. */
#define STREAM_CODE 8
#define WRAPPER_SHARED 8
#define REGEXP_KIND 3
#define INLINED_CALL_SIZE 16

struct v8_codes {
    VEC(struct v8_code *) sorted; /* they do not overlap */
    uint64_t stream_map, wary_until;
    struct map searched_at; /* by block, where no code was found, as in WebAssembly's */
    size_t bytes;
};

struct v8_codes *v8_codes_new(void)
{
    return mem_zalloc(1, sizeof(struct v8_codes));
}

static size_t bytes_of(const struct v8_code *code)
{
    return sizeof *code + code->positions.entries.count * sizeof(struct v8_position) +
           code->positions.calls.count * sizeof(struct v8_inlined_call);
}

static void free_code(struct v8_codes *codes, struct v8_code *code)
{
    codes->bytes -= bytes_of(code);
    vec_free(&code->positions.entries);
    vec_free(&code->positions.calls);
    free(code);
}

void v8_codes_free(struct v8_codes *codes)
{
    if (!codes)
        return;
    vec_each (code, &codes->sorted)
        free_code(codes, *code);
    vec_free(&codes->sorted);
    map_free(&codes->searched_at);
    free(codes);
}

size_t v8_codes_memory(const struct v8_codes *codes)
{
    return codes->bytes + codes->searched_at.capacity * sizeof(struct map_slot);
}

static uint64_t code_object(const struct v8_heap *heap, uint64_t header)
{
    return heap->layout->stream_type == heap->layout->code_type
               ? header + 1
               : v8_field(heap, header + 1, STREAM_CODE);
}

static bool read_code(const struct v8_heap *heap, uint64_t header, struct v8_code *code)
{
    const struct v8_layout *layout = heap->layout;
    if (v8_type(heap, header + 1) != layout->stream_type)
        return false;
    uint64_t object = code_object(heap, header), data = v8_field(heap, object, layout->code_data);
    int32_t kind = (int32_t)v8_field32(heap, object, layout->code_flags) & layout->kind_mask;
    *code =
        (struct v8_code){.header = header,
                         .start = object == header + 1 ? header + (uint64_t)layout->code_start
                                                       : v8_field(heap, object, layout->code_start),
                         .size = v8_field32(heap, object, layout->code_size),
                         .kind = kind == REGEXP_KIND ? V8_CODE_REGEXP : V8_CODE_STUB};
    if (kind == layout->baseline_kind) {
        code->kind = V8_CODE_BASELINE;
        code->owner = data;
    } else if (kind > layout->baseline_kind) {
        code->kind = V8_CODE_OPTIMIZED;
        code->id = v8_element(heap, data, layout->deopt_id);
        code->owner = v8_element(heap, data, layout->deopt_shared);
    }
    return code->start - header <= MAX_HEADER_SIZE && code->size <= MAX_CODE_SIZE;
}

/* Code starts with a pointer to its map, which is the same for all code of an isolate. */
static bool search(struct v8_codes *codes, const struct v8_heap *heap, uint64_t address,
                   struct v8_code *code)
{
    uint64_t words[SEARCH_BLOCK / 8];
    uint64_t block = address - address % SEARCH_BLOCK;
    for (; address - block < MAX_CODE_SIZE; block -= SEARCH_BLOCK) {
        if (!remote_read(heap->memory, words, block, sizeof words))
            return false;
        for (size_t i = MIN(address - block, SEARCH_BLOCK - 1) / CODE_ALIGNMENT + 1; i--;) {
            uint64_t map = words[i * CODE_ALIGNMENT / 8];
            /* Maps lie early in an aligned page, which few other words seem to point at. */
            if (map != codes->stream_map && (!v8_is_object(map) || map & 0x30000))
                continue;
            if (read_code(heap, block + i * CODE_ALIGNMENT, code)) {
                codes->stream_map = map;
                return address - code->start < code->size;
            }
        }
    }
    return false;
}

/* The index of the first code that ends after an address. */
static size_t index_of(const struct v8_codes *codes, uint64_t address)
{
    size_t low = 0, high = codes->sorted.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct v8_code *code = codes->sorted.items[middle];
        if (code->start + code->size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct v8_code *insert(struct v8_codes *codes, const struct stack_step *step,
                              const struct v8_code *found)
{
    size_t first = index_of(codes, found->start), last = first, count = codes->sorted.count;
    while (last < count && codes->sorted.items[last]->start < found->start + found->size) {
        lifetime_end(codes->sorted.items[last]->lifetime, step, &codes->wary_until);
        free_code(codes, codes->sorted.items[last++]);
    }
    vec_reserve(&codes->sorted, count + 1);
    struct v8_code **items = codes->sorted.items;
    memmove((void *)(items + first + 1), (void *)(items + last), (count - last) * sizeof(void *));
    codes->sorted.count = count + 1 - (last - first);
    items[first] = mem_zalloc(1, sizeof *found);
    *items[first] = *found;
    codes->bytes += bytes_of(found);
    return items[first];
}

struct v8_code *v8_codes_find(struct v8_codes *codes, const struct v8_heap *heap,
                              const struct stack_step *step, uint64_t address)
{
    size_t index = index_of(codes, address);
    struct v8_code *known = index < codes->sorted.count ? codes->sorted.items[index] : NULL;
    if (known && known->start > address)
        known = NULL;
    if (known && known->lifetime.last_read >= step->time)
        return known;

    struct v8_code found;
    bool is_found =
        known && read_code(heap, known->header, &found) && address - found.start < found.size;
    uint64_t block = address / SEARCH_BLOCK;
    if (!is_found && map_get(&codes->searched_at, block) < step->time) {
        is_found = search(codes, heap, address, &found);
        if (!is_found)
            map_put(&codes->searched_at, block, step->read_at);
    }
    bool is_same_place = is_found && known && found.start == known->start &&
                         found.size == known->size && found.kind == known->kind;
    /* Deoptimized code loses its data. What is gone is taken to have run soon after it was seen. */
    if (!is_found || (is_same_place && found.kind == V8_CODE_OPTIMIZED && !found.owner))
        return known && step->time - known->lifetime.last_read < QUICK_REUSE_NS ? known : NULL;
    found.lifetime.first_read = step->read_at;
    if (!is_same_place || found.id != known->id)
        known = insert(codes, step, &found);
    known->owner = found.owner;
    known->lifetime.last_read = step->read_at;
    return known;
}

/* Returns false if any is missing, as while the collector moves them. */
static bool read_inlined_calls(struct v8_code *code, const struct v8_heap *heap,
                               struct v8_scripts *scripts, uint64_t data)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t calls = v8_element(heap, data, layout->deopt_inlinings);
    uint64_t literals = v8_element(heap, data, layout->deopt_literals);
    uint32_t count = v8_array_length(heap, calls) / INLINED_CALL_SIZE;
    if (v8_type(heap, calls) < 0 || count > V8_MAX_INLINED_CALLS)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        int64_t at = layout->array_data + (int64_t)i * INLINED_CALL_SIZE;
        int32_t literal = (int32_t)v8_field32(heap, calls, at + 8);
        struct v8_inlined_call call = {
            literal == -1 ? code->function
                          : v8_scripts_function(scripts, heap, v8_element(heap, literals, literal)),
            v8_position_unpack(v8_field(heap, calls, at))};
        if (!call.callee)
            return false;
        vec_push(&code->positions.calls, call);
    }
    return true;
}

static bool describe(struct v8_codes *codes, struct v8_code *code, const struct v8_heap *heap,
                     struct v8_scripts *scripts, uint64_t shared)
{
    const struct v8_layout *layout = heap->layout;
    uint64_t object = code_object(heap, code->header);
    uint64_t data = v8_field(heap, object, layout->code_data);
    codes->bytes -= bytes_of(code);
    code->function = v8_scripts_function(scripts, heap, shared);
    bool is_whole = code->function && v8_element(heap, data, layout->deopt_id) == code->id &&
                    read_inlined_calls(code, heap, scripts, data);
    if (!is_whole) {
        code->function = NULL;
        code->positions.calls.count = 0;
    } else if (!v8_positions_read(heap, v8_field(heap, object, layout->code_positions),
                                  &code->positions) &&
               code->positions.calls.count) {
        code->positions.calls.count = 0;
        v8_maglev_positions(heap, scripts, &(struct v8_maglev_code){code->start, code->size, data},
                            &code->positions);
    }
    codes->bytes += bytes_of(code);
    return is_whole;
}

bool v8_codes_name(struct v8_codes *codes, struct v8_code *code, const struct v8_heap *heap,
                   struct v8_scripts *scripts, struct stack_step *step, uint64_t address,
                   uint64_t closure)
{
    bool was_there =
        code->lifetime.first_read <= step->time && step->time <= code->lifetime.last_read;
    bool has_ended = !was_there && lifetime_reaches(code->lifetime, step, codes->wary_until) &&
                     !remote_word(heap->memory, code->header) && !v8_field(heap, closure, 0);
    if (!code->function || !(was_there || has_ended)) {
        uint64_t shared = code->owner;
        if (v8_type(heap, shared) != heap->layout->shared_type)
            shared = v8_field(heap, shared, WRAPPER_SHARED);
        if (!shared ||
            (!was_there && v8_field(heap, closure, heap->layout->function_shared) != shared) ||
            (!code->function && !describe(codes, code, heap, scripts, shared)) ||
            v8_scripts_function(scripts, heap, shared) != code->function)
            return false;
    }
    int64_t offset = (int64_t)(address - code->start);
    const struct v8_position *position = v8_position_at(&code->positions, offset);
    if (position && position == &code->positions.entries.items[code->positions.entries.count - 1] &&
        offset - position->offset > MAX_LAST_POSITION_SIZE)
        position = NULL;
    while (position && position->inlining >= 0) {
        if ((size_t)position->inlining >= code->positions.calls.count ||
            step->functions.count == MAX_INLINING_DEPTH) {
            step->functions.count = 0;
            return false;
        }
        const struct v8_inlined_call *call = &code->positions.calls.items[position->inlining];
        struct frame frame = v8_function_frame(call->callee, position->character);
        frame.address |= SCRIPT_INLINED;
        vec_push(&step->functions, frame);
        position = &call->position;
    }
    vec_push(&step->functions,
             v8_function_frame(code->function, position ? position->character : -1));
    return true;
}
