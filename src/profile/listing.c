#include "listing.h"

#include "disassemble.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MAX_WHOLE_BYTES (64 << 10) /* of a larger function, only what lies near samples */
#define NEAR_BYTES 128
#define MAX_DECODED_BYTES (1 << 20)

struct lister {
    struct listing *listing;
    const struct function *function, *holder;
    bool inline_frames;
    const struct code_hit *first, *next, *end; /* the holder's hits */
};

static const struct source_place *own_place(const struct lister *lister,
                                            const struct source_place *places, int count)
{
    if (lister->function->kind != FUNCTION_INLINED)
        return lister->inline_frames ? &places[count - 1] : places;
    for (int i = 0; i < count; i++)
        if (places[i].function && strcmp(places[i].function, lister->function->name) == 0)
            return &places[i];
    return NULL;
}

/* Returns whether the instruction is part of the function. */
static bool find_line(const struct lister *lister, struct listed_instruction *listed)
{
    struct listing *listing = lister->listing;
    struct source_place places[MAX_INLINE_DEPTH];
    int count = object_source_places(lister->function->object, listed->shown.address, places);
    listing->loading |= count == -EAGAIN;
    bool is_inlined = lister->function->kind == FUNCTION_INLINED;
    const struct source_place *place = count > 0 ? own_place(lister, places, count) : NULL;
    if (!place)
        return !is_inlined;
    if (place->line) {
        listed->file = place->file;
        listed->line = place->line;
    }
    if (!listing->home_file)
        listing->home_file = is_inlined ? place->file : places[count - 1].file;
    return true;
}

static char *describe(const struct lister *lister, const struct instruction *instruction)
{
    const struct function *holder = lister->holder;
    if (!instruction->target ||
        (instruction->target > holder->start && instruction->target - holder->start < holder->size))
        return mem_strdup(instruction->text);
    struct symbol symbol;
    object_symbol(holder->object, instruction->target, &symbol);
    lister->listing->loading |= symbol.loading;
    if (!symbol.name)
        return mem_strdup(instruction->text);
    if (symbol.start == instruction->target)
        return mem_printf("%s <%s>", instruction->text, symbol.short_name);
    return mem_printf("%s <%s+0x%" PRIx64 ">", instruction->text, symbol.short_name,
                      instruction->target - symbol.start);
}

static bool is_near_a_hit(const struct lister *lister, uint64_t address)
{
    return (lister->next < lister->end && lister->next->address - address < NEAR_BYTES) ||
           (lister->next > lister->first && address - lister->next[-1].address < NEAR_BYTES);
}

static void list_instruction(void *context, const struct instruction *instruction)
{
    struct lister *lister = context;
    if (lister->holder->size > MAX_WHOLE_BYTES && !is_near_a_hit(lister, instruction->address))
        return;
    struct listed_instruction listed = {
        .shown = {.kind = LINE_INSTRUCTION, .address = instruction->address}};
    const struct code_hit *before = lister->next;
    for (; lister->next < lister->end &&
           lister->next->address - instruction->address < instruction->size;
         lister->next++) {
        amount_add(&listed.shown.self, lister->next->self);
        amount_add(&listed.shown.calls, lister->next->calls);
    }
    if (!find_line(lister, &listed) && lister->next == before)
        return;
    listed.shown.text = describe(lister, instruction);
    vec_push(&lister->listing->instructions, listed);
}

static struct advice no_code_advice(const struct function *holder)
{
    if (holder->kind == FUNCTION_KERNEL)
        return (struct advice){"the kernel's instructions cannot be read",
                               "look the addresses up in its vmlinux"};
    if (holder->kind == FUNCTION_JIT)
        return (struct advice){"compiled code exists only in the memory of its process",
                               "have the runtime print what it compiles"};
    if (!holder->size && !holder->start)
        return object_name_advice(holder->object);
    return (struct advice){"the file that holds this code cannot be read",
                           "put the same build in its place, or point --symfs at a copy"};
}

/* Returns why the code is not all there, if it is not. */
static struct advice list_code(struct lister *lister)
{
    const struct function *holder = lister->holder;
    uint64_t size = holder->size;
    if (!size && holder->start && lister->first < lister->end)
        size = lister->end[-1].address - holder->start + NEAR_BYTES;
    uint16_t machine = object_machine(holder->object);
    if (machine == EM_NONE || !size)
        return no_code_advice(holder);
    uint8_t *code = mem_resize(NULL, MIN(size, MAX_DECODED_BYTES), 1);
    size_t read =
        object_read_code(holder->object, holder->start, code, MIN(size, MAX_DECODED_BYTES));
    bool decoded = disassemble(machine, code, read, holder->start, list_instruction, lister);
    free(code);
    if (!read)
        return no_code_advice(holder);
    if (!decoded)
        return (struct advice){"only x86-64, i386 and arm64 instructions can be shown",
                               "look the addresses up with objdump -d"};
    if (size > MAX_WHOLE_BYTES)
        return (struct advice){"the function is over 64 KiB, so only its sampled parts are shown",
                               "see the rest with objdump -d"};
    return (struct advice){0};
}

static void list_holder(struct lister *lister)
{
    lister->next = lister->first;
    struct advice advice = list_code(lister);
    if (advice.cause)
        lister->listing->code_advice = advice;
    /* No sample is left out for want of its instruction. */
    while (lister->next < lister->end)
        list_instruction(lister, &(struct instruction){lister->next->address, 1, "?", 0});
}

void listing_make(struct listing *listing, const struct function *function,
                  const struct code_hits *hits, bool inline_frames)
{
    *listing = (struct listing){.loading = hits->loading};
    struct lister lister = {.listing = listing,
                            .function = function,
                            .holder = function,
                            .inline_frames = inline_frames};
    if (!hits->all.count)
        list_holder(&lister);
    for (size_t next = 0; next < hits->all.count;) {
        lister.first = &hits->all.items[next];
        lister.holder = lister.first->holder;
        while (next < hits->all.count && hits->all.items[next].holder == lister.holder)
            next++;
        lister.end = hits->all.items + next;
        list_holder(&lister);
    }
}
