#include "arm64_lookahead.h"

#include "arm64_code.h"

/* So many instructions that leave the frame alone are no part of a prologue or an epilogue. */
#define QUIET_STRETCH 48
#define MAX_FOLLOWED 160

/* An address, in terms of sp or x29 as they were at the sample. */
struct place {
    uint8_t base; /* 0 where unknown */
    int64_t offset;
};

/* What has become of x29 or x30 since the sample. */
struct kept_register {
    enum {
        AS_SAMPLED,
        LOADED,
        LOST
    } value;
    struct place loaded_from;
    struct place copy; /* a slot that was given the sampled value */
};

struct arm64_state {
    struct place sp, fp;
    struct kept_register kept[2];
    unsigned quiet;
    bool has_popped;
};

static struct place moved(struct place place, int64_t distance)
{
    return (struct place){place.base, place.offset + distance};
}

static bool is_same_place(struct place a, struct place b)
{
    return a.base && a.base == b.base && a.offset == b.offset;
}

static struct place address_in(const struct arm64_state *state, unsigned number)
{
    return number == SP ? state->sp : number == FP ? state->fp : (struct place){0};
}

static struct kept_register *kept_in(struct arm64_state *state, unsigned number)
{
    return number == FP || number == LR ? &state->kept[number - FP] : NULL;
}

static void set_register(struct arm64_state *state, unsigned number, struct place value)
{
    if (number < FP)
        return;
    state->quiet = 0;
    if (number == SP) {
        state->has_popped |= value.base != state->sp.base || value.offset > state->sp.offset;
        state->sp = value;
        return;
    }
    kept_in(state, number)->value = LOST;
    if (number == FP)
        state->fp = value;
}

static void transfer(struct arm64_state *state, bool is_load, unsigned number, struct place slot)
{
    struct kept_register *kept = kept_in(state, number);
    if (!kept)
        return;
    state->quiet = 0;
    if (is_load) {
        set_register(state, number, (struct place){0});
        kept->value = is_same_place(slot, kept->copy) ? AS_SAMPLED : LOADED;
        kept->loaded_from = slot;
    } else if (kept->value == AS_SAMPLED && !kept->copy.base) {
        kept->copy = slot;
    }
}

/* Loads and stores of one register or a pair, at an immediate offset. */
static void run_transfer(struct arm64_state *state, uint32_t instruction)
{
    bool is_vector = field(instruction, 26, 1), is_pair = (instruction & 0x3a000000) == 0x28000000;
    unsigned size = field(instruction, 30, 2), base = field(instruction, 5, 5);
    unsigned indexing = 0; /* 1 moves the base afterwards, and 3 beforehand */
    int64_t offset;
    if (is_pair) {
        indexing = field(instruction, 23, 2);
        offset = signed_field(instruction, 15, 7) * (4 << (is_vector ? size : size / 2));
    } else if ((instruction & 0x3b200000) == 0x38000000) {
        indexing = field(instruction, 10, 2);
        offset = signed_field(instruction, 12, 9);
    } else if ((instruction & 0x3b000000) == 0x39000000) {
        offset = field(instruction, 10, 12) << size;
    } else {
        return;
    }
    struct place start = address_in(state, base), slot = moved(start, indexing == 1 ? 0 : offset);
    if (!is_vector && size == (is_pair ? 2 : 3) && (is_pair || !field(instruction, 23, 1))) {
        bool is_load = field(instruction, 22, 1);
        transfer(state, is_load, field(instruction, 0, 5), slot);
        if (is_pair)
            transfer(state, is_load, field(instruction, 10, 5), moved(slot, 8));
    }
    if (indexing % 2)
        set_register(state, base, moved(start, offset));
}

/* Only what can set up or take down a frame. Whatever else a function does with x29 or x30 lies
 * between saving and restoring them. */
static void run(struct arm64_state *state, uint32_t instruction)
{
    unsigned target = field(instruction, 0, 5);
    if ((instruction & 0xbf800000) == 0x91000000) { /* add or sub, immediate */
        int64_t distance = field(instruction, 10, 12) << 12 * field(instruction, 22, 1);
        set_register(state, target,
                     moved(address_in(state, field(instruction, 5, 5)),
                           field(instruction, 30, 1) ? -distance : distance));
    } else if ((instruction & 0xbfe00000) == 0x8b200000 || /* add or sub, extended register */
               (instruction & 0xff800000) == 0x92000000 || /* and, immediate */
               (instruction & 0xffa0f800) == 0x04205000) { /* addvl, addpl */
        set_register(state, target, (struct place){0});
    } else {
        run_transfer(state, instruction);
    }
}

static bool is_branch(uint32_t instruction)
{
    return (instruction & 0xfc000000) == 0x14000000;
}

static bool is_call(uint32_t instruction)
{
    return is_direct_call(instruction) || is_indirect_call(instruction);
}

/* Also eret and the like, and the traps that end a path. */
static bool is_other_exit(uint32_t instruction)
{
    return (instruction & 0xfe000000) == 0xd6000000 || (instruction & 0xffe0001f) == 0xd4200000 ||
           instruction >> 16 == 0;
}

/* Tells a tail call from a jump through a table, where the sample came after the epilogue. */
static bool follows_epilogue(struct frame frame)
{
    struct code code;
    code_read(&code, frame.object, frame.address);
    for (int index = -1; index >= -INSTRUCTIONS_BEFORE; index--) {
        uint32_t instruction = instruction_at(&code, index);
        if (is_branch(instruction) || is_call(instruction) || is_other_exit(instruction))
            break;
        struct arm64_state state = {.sp = {.base = SP}};
        run(&state, instruction);
        if (state.has_popped)
            return state.sp.base == SP;
    }
    return false;
}

/* As where a tail call leads: at the start of a function, or of a PLT stub. */
static bool has_no_frame(struct frame target, bool (*row_at)(struct frame, struct cfi_row *))
{
    struct cfi_row row;
    struct code code;
    if (row_at(target, &row))
        return row.cfa.kind == CFI_SUM && row.cfa.base == SP && !row.cfa.offset &&
               row.registers[LR].kind == CFI_UNCHANGED;
    return code_read(&code, target.object, target.address) &&
           arch_arm64.opening(&code) == OPENS_WITH_JUMP;
}

struct instruction_window {
    uint64_t start, size;
    uint32_t instructions[QUIET_STRETCH + 16];
};

/* 0, which is no instruction, outside the code. */
static uint32_t fetch(struct instruction_window *window, struct frame frame)
{
    if (frame.address - window->start >= window->size) {
        window->start = frame.address;
        size_t size = object_read_code(frame.object, frame.address, window->instructions,
                                       sizeof window->instructions);
        window->size = size - size % 4;
    }
    return window->size ? window->instructions[(frame.address - window->start) / 4] : 0;
}

/* Runs on to a place where the frame is known, and gives the row that holds there. */
static bool follow(struct arm64_state *state, struct frame frame,
                   bool (*row_at)(struct frame, struct cfi_row *), struct cfi_row *row)
{
    struct instruction_window window = {0};
    cfi_row_begin(row, SP, 0, LR);
    for (unsigned count = 0; count < MAX_FOLLOWED; count++) {
        uint32_t instruction = fetch(&window, frame);
        if (is_call(instruction) || state->quiet++ == QUIET_STRETCH)
            return row_at(frame, row);
        if (is_return(instruction))
            return true;
        if (is_other_exit(instruction))
            return (instruction & 0xfffffc1f) == 0xd61f0000 && /* br */
                   (state->has_popped || follows_epilogue(frame));
        if (!is_branch(instruction)) {
            run(state, instruction);
            frame.address += 4;
            continue;
        }
        frame.address += (uint64_t)branch_distance(instruction);
        if (has_no_frame(frame, row_at))
            return true;
    }
    return false;
}

/* Turns where a register is at the end of the run into where it was at the sample. */
static bool trace_back(const struct kept_register *kept, struct place cfa,
                       struct cfi_location *location)
{
    if (location->kind == CFI_SAVED) {
        if (is_same_place(kept->copy, moved(cfa, location->offset)))
            *location = (struct cfi_location){.kind = CFI_UNCHANGED};
        return true;
    }
    if (location->kind != CFI_UNCHANGED || kept->value != LOADED)
        return location->kind == CFI_UNCHANGED && kept->value == AS_SAMPLED;
    int64_t offset = kept->loaded_from.offset - cfa.offset;
    *location = (struct cfi_location){.kind = CFI_SAVED, .offset = (int32_t)offset};
    return kept->loaded_from.base == cfa.base && offset < 0 && offset >= INT32_MIN;
}

static void mend(struct cfi_row *row, struct cfi_location *location, struct cfi_location truth)
{
    /* libunwind would read the original. */
    row->is_from_eh_frame &= memcmp(location, &truth, sizeof truth) == 0;
    *location = truth;
}

void arm64_look_ahead(struct frame frame, bool (*row_at)(struct frame, struct cfi_row *),
                      struct cfi_row *row)
{
    struct arm64_state state = {.sp = {.base = SP}, .fp = {.base = FP}};
    struct cfi_row ahead;
    if (!follow(&state, frame, row_at, &ahead) || ahead.cfa.kind != CFI_SUM ||
        ahead.return_register != LR)
        return;
    struct place cfa = moved(address_in(&state, ahead.cfa.base), ahead.cfa.offset);
    struct cfi_location fp = ahead.registers[FP], link = ahead.registers[LR];
    if (!cfa.base || cfa.offset < 0 || cfa.offset > INT32_MAX ||
        !trace_back(kept_in(&state, FP), cfa, &fp) || !trace_back(kept_in(&state, LR), cfa, &link))
        return;
    mend(row, &row->cfa,
         (struct cfi_location){.kind = CFI_SUM, .base = cfa.base, .offset = (int32_t)cfa.offset});
    mend(row, &row->registers[FP], fp);
    mend(row, &row->registers[LR], link);
}
