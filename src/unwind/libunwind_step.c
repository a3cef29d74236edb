/* libunwind, one frame at a time. It is shown a made-up process in which every object has a place
 * of its own, so that one cache serves all processes. */
#include "libunwind_step.h"

#include <symtop/memory.h>

#include <libunwind.h>

/* A made-up address is this bit, an object's place and an ELF address. */
#define OBJECT_FLAG (UINT64_C(1) << 62)
#define ELF_ADDRESS_BITS 36
#define MAX_PLACES 4096
/* The search table that libunwind is given holds the one entry that it needs. */
#define TABLE_ADDRESS (OBJECT_FLAG - 8)
/* Ends a loop in a damaged expression, since libunwind fetches each operation anew. */
#define MAX_READS_PER_STEP 1000000

#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
/* Exported for remote unwinders, but in no public header. */
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *argument);

struct libunwind {
    unw_addr_space_t space;
    struct map places; /* by object id; counted from 1 */
};

struct libunwind_step {
    const struct stack_walk *walk;
    uint64_t base, pc; /* made up */
    struct eh_frame_entry entry;
    unsigned reads;
    bool has_failed;
};

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *argument)
{
    struct libunwind_step *step = argument;
    unw_dyn_info_t table = {
        .start_ip = step->base + step->entry.start,
        .end_ip = step->base + step->entry.end,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = step->base + step->entry.section_address + step->entry.offset,
                  .table_data = TABLE_ADDRESS,
                  .table_len = 1},
    };
    bool is_ours = ip >= table.start_ip && ip < table.end_ip;
    if (is_ours && search_unwind_table(space, ip, &table, info, need_unwind_info, step) == 0)
        return 0;
    /* Told that there is no information, libunwind would start to guess. */
    step->has_failed |= is_ours;
    return -UNW_EINVAL;
}

static int access_memory(unw_addr_space_t space, unw_word_t address, unw_word_t *value, int write,
                         void *argument)
{
    (void)space;
    struct libunwind_step *step = argument;
    const struct eh_frame_entry *entry = &step->entry;
    *value = 0;
    if (write || ++step->reads > MAX_READS_PER_STEP)
        return -UNW_EINVAL;
    if (address == TABLE_ADDRESS) {
        *value = (uint32_t)(entry->start - entry->section_address - entry->offset);
        return 0;
    }
    if (address >> ELF_ADDRESS_BITS != step->base >> ELF_ADDRESS_BITS)
        return walk_read(step->walk, address, value) ? 0 : -UNW_EINVAL;
    /* The rest of the object reads as zeros: only a personality routine is looked for there. */
    for (size_t i = 0; i < sizeof *value; i++) {
        uint64_t offset = address + i - step->base - entry->section_address;
        if (offset < entry->section_size)
            ((uint8_t *)value)[i] = entry->section[offset];
    }
    return 0;
}

/* libunwind numbers the general registers of both hosts as DWARF does. */
static int access_register(unw_addr_space_t space, unw_regnum_t number, unw_word_t *value,
                           int write, void *argument)
{
    (void)space;
    const struct libunwind_step *step = argument;
    const struct registers *registers = &step->walk->registers;
    /* Where it cannot read the CFI, as with signed return addresses, libunwind would return through
     * the link register and call that a success. */
    bool is_link = arch_has_link_register(HOST_ARCH) && number == HOST_ARCH->link;
    if (write || is_link || !registers_have(registers, (uint64_t)number))
        return -UNW_EBADREG;
    *value = number == HOST_ARCH->pc ? step->pc : registers->values[number];
    return 0;
}

static void put_unwind_info(unw_addr_space_t space, unw_proc_info_t *info, void *argument)
{
    (void)space, (void)info, (void)argument;
}

static int find_dynamic_list(unw_addr_space_t space, unw_word_t *address, void *argument)
{
    (void)space, (void)argument;
    *address = 0;
    return -UNW_ENOINFO;
}

static int access_float_register(unw_addr_space_t space, unw_regnum_t number, unw_fpreg_t *value,
                                 int write, void *argument)
{
    (void)space, (void)number, (void)value, (void)write, (void)argument;
    return -UNW_EBADREG;
}

struct libunwind *libunwind_new(void)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_proc_info,
        .put_unwind_info = put_unwind_info,
        .get_dyn_info_list_addr = find_dynamic_list,
        .access_mem = access_memory,
        .access_reg = access_register,
        .access_fpreg = access_float_register,
    };
    struct libunwind *libunwind = mem_zalloc(1, sizeof *libunwind);
    libunwind->space = mem_checked(unw_create_addr_space(&accessors, 0));
    unw_set_caching_policy(libunwind->space, UNW_CACHE_GLOBAL);
    return libunwind;
}

void libunwind_free(struct libunwind *libunwind)
{
    if (!libunwind)
        return;
    unw_destroy_addr_space(libunwind->space);
    map_free(&libunwind->places);
    free(libunwind);
}

static uint64_t place_of(struct libunwind *libunwind, const struct object *object)
{
    uint64_t place = map_get(&libunwind->places, object_id(object));
    if (place)
        return place;
    if (libunwind->places.count == MAX_PLACES) {
        map_clear(&libunwind->places);
        unw_flush_cache(libunwind->space, 0, 0);
    }
    map_put(&libunwind->places, object_id(object), libunwind->places.count + 1);
    return libunwind->places.count;
}

static void take_registers(unw_cursor_t *cursor, struct stack_walk *walk, bool is_signal_frame)
{
    const struct arch *arch = walk->arch;
    struct registers caller = {0};
    unw_word_t cfa = 0;
    unw_get_reg(cursor, UNW_REG_SP, &cfa);
    for (unsigned number = 0; number < arch->pc; number++) {
        unw_word_t value;
        unw_save_loc_t place;
        if (number == arch->link && !is_signal_frame)
            continue;
        if (unw_get_save_loc(cursor, (int)number, &place) == 0 && place.type == UNW_SLT_MEMORY &&
            place.u.addr && number != arch->sp && walk_is_restored(walk, number, place.u.addr, cfa))
            registers_set(&caller, number, walk->registers.values[number]);
        else if (unw_get_reg(cursor, (int)number, &value) == 0)
            registers_set(&caller, number, value);
    }
    walk->registers = caller;
}

bool step_by_libunwind(struct libunwind *libunwind, struct stack_walk *walk, struct frame frame,
                       bool is_signal_frame)
{
    struct libunwind_step step = {
        .walk = walk, .base = OBJECT_FLAG | place_of(libunwind, frame.object) << ELF_ADDRESS_BITS};
    /* libunwind takes its first address as exact, so it gets the frame's, which lies in the call.
     */
    step.pc = step.base + frame.address;
    unw_cursor_t cursor;
    unw_word_t pc;
    if (walk->arch != HOST_ARCH || frame.address >> ELF_ADDRESS_BITS ||
        !object_eh_frame_entry(frame.object, frame.address, &step.entry) ||
        unw_init_remote(&cursor, libunwind->space, &step) < 0 || unw_step(&cursor) <= 0 ||
        step.has_failed || unw_get_reg(&cursor, UNW_REG_IP, &pc) < 0 ||
        pc >> ELF_ADDRESS_BITS == step.base >> ELF_ADDRESS_BITS)
        return false;
    take_registers(&cursor, walk, is_signal_frame);
    registers_set(&walk->registers, walk->arch->pc, walk_strip(walk, pc));
    walk->is_exact = is_signal_frame;
    return true;
}
