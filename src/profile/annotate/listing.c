#include "listing.h"

#include "disassemble.h"

#include <elf.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define MAX_WHOLE_BYTES (64 << 10) /* of a larger function, only what lies near samples */
#define NEAR_BYTES 128
#define MAX_DECODED_BYTES (1 << 20)

struct listing_builder {
    struct code_listing *listing;
    const struct function *function;
    /* The code at hand: one version of the function, or a function that it was inlined in. */
    struct object *object;
    struct symbol holder;
    bool inline_frames;
    const struct code_hit *first, *next, *end; /* the holder's hits */
};

static const struct source_place *own_place(const struct listing_builder *builder,
                                            const struct source_place *places, int count)
{
    if (builder->function->kind != FUNCTION_INLINED)
        return builder->inline_frames ? &places[count - 1] : places;
    for (int i = 0; i < count; i++)
        if (places[i].function && strcmp(places[i].function, builder->function->name) == 0)
            return &places[i];
    return NULL;
}

/* Returns whether the instruction is part of the function. */
static bool find_line(const struct listing_builder *builder, struct listed_instruction *listed)
{
    struct code_listing *listing = builder->listing;
    struct source_place places[MAX_INLINE_DEPTH];
    int count = object_source_places(builder->object, listed->shown.address, places);
    listing->loading |= count == -EAGAIN;
    bool is_inlined = builder->function->kind == FUNCTION_INLINED;
    const struct source_place *place = count > 0 ? own_place(builder, places, count) : NULL;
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

static char *describe(const struct listing_builder *builder, const struct instruction *instruction)
{
    const struct symbol *holder = &builder->holder;
    if (!instruction->target ||
        (instruction->target > holder->start && instruction->target - holder->start < holder->size))
        return mem_strdup(instruction->text);
    struct symbol symbol;
    object_symbol(builder->object, instruction->target, &symbol);
    builder->listing->loading |= symbol.loading;
    if (!symbol.name)
        return mem_strdup(instruction->text);
    if (symbol.start == instruction->target)
        return mem_printf("%s <%s>", instruction->text, symbol.short_name);
    return mem_printf("%s <%s+0x%" PRIx64 ">", instruction->text, symbol.short_name,
                      instruction->target - symbol.start);
}

static bool is_near_a_hit(const struct listing_builder *builder, uint64_t address)
{
    return (builder->next < builder->end && builder->next->address - address < NEAR_BYTES) ||
           (builder->next > builder->first && address - builder->next[-1].address < NEAR_BYTES);
}

static void list_instruction(void *context, const struct instruction *instruction)
{
    struct listing_builder *builder = context;
    if (builder->holder.size > MAX_WHOLE_BYTES && !is_near_a_hit(builder, instruction->address))
        return;
    struct listed_instruction listed = {
        .shown = {.kind = LINE_INSTRUCTION, .address = instruction->address}};
    const struct code_hit *before = builder->next;
    for (; builder->next < builder->end &&
           builder->next->address - instruction->address < instruction->size;
         builder->next++) {
        amount_add(&listed.shown.self, builder->next->self);
        amount_add(&listed.shown.calls, builder->next->calls);
    }
    if (!find_line(builder, &listed) && builder->next == before)
        return;
    listed.shown.text = describe(builder, instruction);
    vec_push(&builder->listing->instructions, listed);
}

static struct advice no_code_advice(const struct listing_builder *builder)
{
    if (object_kind(builder->object) == OBJECT_KERNEL)
        return (struct advice){"the kernel's instructions cannot be read",
                               "look the addresses up in its vmlinux"};
    if (object_kind(builder->object) == OBJECT_JIT)
        return (struct advice){"compiled code exists only in the memory of its process",
                               "have the runtime print what it compiles"};
    if (!builder->holder.size && !builder->holder.start)
        return object_name_advice(builder->object);
    return (struct advice){"the file that holds this code cannot be read",
                           "put the same build in its place, or point --symfs at a copy"};
}

/* Returns why the code is not all there, if it is not. */
static struct advice list_code(struct listing_builder *builder)
{
    const struct symbol *holder = &builder->holder;
    uint64_t size = holder->size;
    if (!size && holder->start && builder->first < builder->end)
        size = builder->end[-1].address - holder->start + NEAR_BYTES;
    uint16_t machine = object_machine(builder->object);
    if (machine == EM_NONE || !size)
        return no_code_advice(builder);
    uint8_t *code = mem_resize(NULL, MIN(size, MAX_DECODED_BYTES), 1);
    size_t read =
        object_read_code(builder->object, holder->start, code, MIN(size, MAX_DECODED_BYTES));
    bool decoded = disassemble(machine, code, read, holder->start, list_instruction, builder);
    free(code);
    if (!read)
        return no_code_advice(builder);
    if (!decoded)
        return (struct advice){"only x86-64, i386 and arm64 instructions can be shown",
                               "look the addresses up with objdump -d"};
    if (size > MAX_WHOLE_BYTES)
        return (struct advice){"the function is over 64 KiB, so only its sampled parts are shown",
                               "see the rest with objdump -d"};
    return (struct advice){0};
}

static void list_holder(struct listing_builder *builder)
{
    builder->next = builder->first;
    struct advice advice = list_code(builder);
    if (advice.cause)
        builder->listing->code_advice = advice;
    /* No sample is left out for want of its instruction. */
    while (builder->next < builder->end)
        list_instruction(builder, &(struct instruction){builder->next->address, 1, "?", 0});
}

static bool is_in_holder(const struct listing_builder *builder, const struct code_hit *hit)
{
    if (hit->object != builder->object)
        return false;
    struct symbol symbol;
    object_symbol(hit->object, hit->address, &symbol);
    return symbol.start == builder->holder.start;
}

void listing_make(struct code_listing *listing, const struct function *function,
                  const struct code_hits *hits, bool inline_frames)
{
    *listing = (struct code_listing){.loading = hits->loading};
    struct listing_builder builder = {
        .listing = listing, .function = function, .inline_frames = inline_frames};
    for (size_t next = 0; next < hits->all.count;) {
        builder.first = &hits->all.items[next++];
        builder.object = builder.first->object;
        object_symbol(builder.object, builder.first->address, &builder.holder);
        while (next < hits->all.count && is_in_holder(&builder, &hits->all.items[next]))
            next++;
        builder.end = hits->all.items + next;
        list_holder(&builder);
    }
}
