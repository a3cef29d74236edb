#include "rules.h"

#include <symtop/memory.h>

#include <dwarf.h>

/* At 32 bytes a slot, 8 MB. A cache that is full starts again. */
#define MAX_SLOTS (1 << 18)
#define FIRST_SLOTS 512
#define MAX_ROWS 512
/* The dynamic linker's entry code, for one, has no CFI to say that it is a root. */
#define MAX_ENTRY_CODE_SIZE 96

_Static_assert(sizeof(struct rule) == 16, "two cached rules fill a cache line");

struct cached_row {
    uint64_t owner;
    uint64_t address;
    struct cfi_row row;
};

static bool find_row(const struct arch *arch, struct frame frame, bool is_exact,
                     struct cfi_row *row)
{
    struct code code;
    if (object_machine(frame.object) != arch->machine)
        return false;
    if (object_cfi_row(frame.object, frame.address, row)) {
        if (arch->correct)
            arch->correct(frame, is_exact, row);
        return true;
    }
    /* A handler returns to the very start of a signal trampoline, and a thread that is in its
     * system call has passed its end. */
    uint64_t neighbour = is_exact ? frame.address - 1 : frame.address + 1;
    return (object_cfi_row(frame.object, neighbour, row) && row->is_signal_frame) ||
           (code_read(&code, frame.object, frame.address + !is_exact) &&
            arch->describe(&code, is_exact, row));
}

/* x86's are told by their instructions. */
static bool is_undescribed_root(struct frame frame, bool is_exact)
{
    struct cfi_row row;
    struct eh_frame_entry next;
    uint64_t entry = object_entry_point(frame.object);
    if (object_machine(frame.object) != EM_AARCH64)
        return false;
    if (entry && frame.address - entry < MAX_ENTRY_CODE_SIZE &&
        !object_cfi_row(frame.object, entry, &row))
        return true;
    /* No call returns to the start of a function. makecontext() plants such an address. */
    return !is_exact && object_eh_frame_entry(frame.object, frame.address + 1, &next) &&
           next.start == frame.address + 1;
}

static bool is_simple_save(struct cfi_location location)
{
    return location.kind == CFI_UNCHANGED || (location.kind == CFI_SAVED && location.offset);
}

/* As it is unless the row says otherwise; libdw spells that out. */
static bool is_sp_the_cfa(const struct arch *arch, const struct cfi_row *row)
{
    struct cfi_location sp = row->registers[arch->sp];
    return sp.kind == CFI_UNCHANGED || (sp.kind == CFI_EXPRESSION && sp.count == 2 &&
                                        row->operations[sp.first].atom == DW_OP_call_frame_cfa &&
                                        row->operations[sp.first + 1].atom == DW_OP_stack_value);
}

static enum rule_kind kind_of(const struct arch *arch, const struct cfi_row *row)
{
    struct cfi_location return_address = row->registers[row->return_register];
    if (return_address.kind == CFI_UNDEFINED)
        return RULE_ROOT;
    if (row->switches_stacks)
        return RULE_OTHER_STACK;
    if (return_address.kind == CFI_UNCHANGED && row->return_register == arch->pc)
        return RULE_NO_CFI;
    if (row->is_signal_frame || row->return_register != arch->link || row->cfa.kind != CFI_SUM ||
        !is_simple_save(return_address) || !is_simple_save(row->registers[arch->fp]) ||
        !is_sp_the_cfa(arch, row))
        return RULE_GENERAL;
    if (row->cfa.base == arch->sp)
        return RULE_FROM_SP;
    return row->cfa.base == arch->fp ? RULE_FROM_FP : RULE_GENERAL;
}

static struct rule compile(const struct arch *arch, struct frame frame, bool is_exact)
{
    struct cfi_row row;
    if (!find_row(arch, frame, is_exact, &row))
        return (struct rule){.kind =
                                 is_undescribed_root(frame, is_exact) ? RULE_ROOT : RULE_NO_CFI};
    return (struct rule){
        .kind = (uint8_t)kind_of(arch, &row),
        .cfa_offset = row.has_left_caller ? 0 : row.cfa.offset,
        .return_offset = row.registers[row.return_register].offset,
        .fp_offset = row.registers[arch->fp].offset,
        .is_signal_frame = row.is_signal_frame,
        .is_from_eh_frame = row.is_from_eh_frame,
    };
}

static struct cached_rule *place(struct rule_cache *cache, struct cached_rule rule)
{
    size_t i = rule_hash(rule.owner, rule.address);
    while (cache->slots[i & cache->mask].owner)
        i++;
    cache->slots[i & cache->mask] = rule;
    cache->count++;
    return &cache->slots[i & cache->mask];
}

static void make_room(struct rule_cache *cache)
{
    struct cached_rule *old = cache->slots;
    size_t old_size = old ? cache->mask + 1 : 0,
           size = old ? MIN(2 * old_size, MAX_SLOTS) : FIRST_SLOTS;
    cache->slots = mem_zalloc(size, sizeof *cache->slots);
    cache->mask = size - 1;
    cache->count = 0;
    for (size_t i = 0; i < old_size && size > old_size; i++)
        if (old[i].owner)
            place(cache, old[i]);
    free(old);
}

const struct rule *rule_cache_add(struct rule_cache *cache, const struct arch *arch,
                                  struct frame frame, bool is_exact)
{
    if (2 * cache->count >= cache->mask)
        make_room(cache);
    struct cached_rule rule = {frame.address, rule_owner(frame.object, is_exact),
                               compile(arch, frame, is_exact)};
    return &place(cache, rule)->rule;
}

static void free_rows(struct rule_cache *cache)
{
    map_each (slot, &cache->rows)
        free((void *)(uintptr_t)slot->value);
    map_free(&cache->rows);
}

const struct cfi_row *rule_cache_row(struct rule_cache *cache, const struct arch *arch,
                                     struct frame frame, bool is_exact)
{
    uint64_t owner = rule_owner(frame.object, is_exact);
    uint64_t key = hash_mix(owner) ^ frame.address;
    struct cached_row *cached = map_get_pointer(&cache->rows, key);
    if (cached && cached->owner == owner && cached->address == frame.address)
        return &cached->row;
    if (!cached) {
        if (cache->rows.count == MAX_ROWS)
            free_rows(cache);
        cached = mem_zalloc(1, sizeof *cached);
        map_put_pointer(&cache->rows, key, cached);
    }
    cached->owner = find_row(arch, frame, is_exact, &cached->row) ? owner : 0;
    cached->address = frame.address;
    return cached->owner ? &cached->row : NULL;
}

void rule_cache_free(struct rule_cache *cache)
{
    free_rows(cache);
    free(cache->slots);
}
