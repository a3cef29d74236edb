#include "paths.h"

#include <symtop/memory.h>

#define MAX_PROBE_LOOP_SIZE 32
/* Clearing a larger map for each search would cost more than growing it again. */
#define MAX_KEPT_VISITED 256

struct x86_reader *x86_reader_new(void)
{
    struct x86_reader *reader = mem_zalloc(1, sizeof *reader);
    reader->decoder = x86_decoder_new();
    return reader;
}

void x86_reader_free(struct x86_reader *reader)
{
    if (!reader)
        return;
    x86_decoder_free(reader->decoder);
    map_free(&reader->visited);
    free(reader);
}

void x86_reader_select(struct x86_reader *reader, const struct x86_source *source)
{
    x86_decoder_select(reader->decoder, source);
}

static void add_pending(struct x86_reader *reader, uint64_t address)
{
    if (reader->pending_end - reader->first_pending == MAX_PENDING_PATHS) {
        reader->is_complete = false;
        return;
    }
    struct x86_path *path = &reader->pending[reader->pending_end++ % MAX_PENDING_PATHS];
    path->address = address;
    path->state = reader->path.state;
}

void x86_paths_begin(struct x86_reader *reader, uint64_t address, uint64_t low, uint64_t high,
                     size_t max_steps)
{
    if (reader->visited.capacity > MAX_KEPT_VISITED)
        map_free(&reader->visited);
    map_clear(&reader->visited);
    reader->first_pending = reader->pending_end = 0;
    reader->low = low;
    reader->high = high;
    reader->steps_left = max_steps;
    reader->is_complete = reader->is_on_path = true;
    reader->path.address = address;
    reader->instruction = (struct x86_instruction){.action = DOES_NOTHING};
    x86_state_begin(&reader->path.state, x86_decoder_is_64_bit(reader->decoder));
}

/* A loop that probes a large frame page by page leaves the stack pointer who knows where. */
static bool is_probe_loop(struct x86_reader *reader, uint64_t top, uint64_t bottom)
{
    if (bottom - top > MAX_PROBE_LOOP_SIZE)
        return false;
    bool moves_sp = false;
    while (top < bottom) {
        struct x86_instruction instruction = x86_decode(reader->decoder, top);
        if (instruction.action >= DOES_CALL)
            return false;
        moves_sp |= instruction.action == DOES_MOVE && instruction.to == X86_SP;
        top += instruction.size;
    }
    return moves_sp;
}

/* Returns whether the path goes on. */
static bool advance(struct x86_reader *reader)
{
    struct x86_instruction instruction = reader->instruction;
    struct x86_path *path = &reader->path;
    uint64_t target = x86_target(instruction, path->address);
    x86_state_apply(&path->state, instruction);
    if (instruction.action == DOES_BRANCH) {
        if (is_probe_loop(reader, target, path->address))
            x86_state_clobber(&path->state, X86_SP);
        add_pending(reader, target);
    }
    path->address = instruction.action == DOES_JUMP ? target : path->address + instruction.size;
    return instruction.action <= DOES_JUMP;
}

static bool arrive(struct x86_reader *reader)
{
    uint64_t address = reader->path.address;
    if (address < reader->low || address >= reader->high)
        return false;
    reader->instruction = x86_decode(reader->decoder, address);
    if (reader->instruction.action < DOES_CALL || reader->instruction.action > DOES_JUMP)
        return true;
    if (map_get(&reader->visited, address))
        return false;
    map_put(&reader->visited, address, 1);
    return true;
}

bool x86_paths_next(struct x86_reader *reader)
{
    if (!reader->steps_left--) {
        reader->steps_left = 0;
        reader->is_complete = false;
        return false;
    }
    reader->is_on_path = reader->is_on_path && advance(reader) && arrive(reader);
    while (!reader->is_on_path && reader->first_pending != reader->pending_end) {
        reader->path = reader->pending[reader->first_pending++ % MAX_PENDING_PATHS];
        reader->is_on_path = arrive(reader);
    }
    return reader->is_on_path;
}
