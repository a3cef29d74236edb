/* An object's unwinding tables. All of them are under its CFI lock, since libdw fills caches. */
#include "cfi_row.h"
#include "elf_object.h"
#include "fde_index.h"
#include "function_starts.h"
#include "go_table.h"
#include "machine.h"

struct frame_section {
    struct elf_image image;
    struct fde_index index;
    Dwarf_CFI *cfi;
};

struct cfi_tables {
    struct frame_section eh, debug;
    Dwarf *debug_owner;
    bool debug_was_sought;
    struct function_starts *starts; /* has its own lock */
    struct go_table go;             /* in the image of .eh_frame; no bytes where there is none */
};

static struct cfi_tables *load_tables(struct elf_file *file)
{
    struct cfi_tables *tables = mem_zalloc(1, sizeof *tables);
    struct frame_section *eh = &tables->eh;
    tables->starts = function_starts_new();
    if (!elf_image_open(&eh->image, file))
        return tables;
    fde_index_load_eh_frame(&eh->index, &eh->image);
    bool is_go = go_table_load(&tables->go, &eh->image), is_intact = elf_file_is_intact(file);
    if (!is_go || !is_intact)
        tables->go = (struct go_table){0};
    if (!is_intact)
        fde_index_free(&eh->index);
    /* Going by sections, libdw misses a header that follows .eh_frame, as gold's does, and then
     * parses and keeps every entry. */
    if (eh->index.lazy_image)
        elf_image_hide_sections(&eh->image);
    if (eh->index.count)
        eh->cfi = dwarf_getcfi_elf(eh->image.elf);
    return tables;
}

/* The image holds no other debug section, so libdw has nothing else to decompress. */
static bool load_debug_frame(struct cfi_tables *tables, struct elf_file *file,
                             const struct elf_file *code)
{
    struct frame_section *debug = &tables->debug;
    GElf_Shdr header;
    Elf_Scn *section = file && elf_image_open(&debug->image, file)
                           ? elf_image_find(&debug->image, ".debug_frame", &header)
                           : NULL;
    if (section && elf_image_load_dwarf(&debug->image, section) && elf_file_is_intact(file))
        tables->debug_owner = dwarf_begin_elf(debug->image.elf, DWARF_C_READ, NULL);
    if (!tables->debug_owner) {
        elf_image_close(&debug->image);
        return false;
    }
    const Elf_Data *data = elf_getdata(section, NULL);
    debug->cfi = dwarf_getcfi(tables->debug_owner);
    if (data && data->d_buf)
        fde_index_build_debug_frame(&debug->index, code, data);
    return true;
}

static struct frame_section *debug_frame_of(struct object *object)
{
    struct cfi_tables *tables = object->elf->cfi;
    struct elf_file *file = object->elf->file;
    /* Go's own table says all that its .debug_frame does. */
    if (!tables->debug_was_sought && !tables->go.bytes && !load_debug_frame(tables, file, file))
        load_debug_frame(tables, elf_object_debug_file(object), file);
    tables->debug_was_sought = true;
    return &tables->debug;
}

/* Returns NULL, and takes no lock, for an object without a file. */
static struct cfi_tables *lock_tables(struct object *object)
{
    struct elf_object *elf = object->elf;
    if (!elf || !elf->file)
        return NULL;
    pthread_mutex_lock(&elf->cfi_lock);
    if (!elf->cfi)
        elf->cfi = load_tables(elf->file);
    return elf->cfi;
}

static void unlock_tables(struct object *object)
{
    pthread_mutex_unlock(&object->elf->cfi_lock);
}

void cfi_tables_load(struct object *object)
{
    lock_tables(object);
    debug_frame_of(object);
    unlock_tables(object);
}

const struct go_table *cfi_go_table(struct object *object)
{
    const struct cfi_tables *tables = lock_tables(object);
    unlock_tables(object);
    return tables->go.bytes ? &tables->go : NULL;
}

bool cfi_function_at(struct object *object, uint64_t address, uint64_t *start, uint64_t *end)
{
    struct eh_frame_entry entry;
    bool found = fde_index_find(&lock_tables(object)->eh.index, address, &entry) ||
                 fde_index_find(&debug_frame_of(object)->index, address, &entry);
    unlock_tables(object);
    if (found) {
        *start = entry.start;
        *end = entry.end;
    }
    return found;
}

bool object_function_at(struct object *object, uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct cfi_tables *tables = lock_tables(object);
    if (!tables)
        return false;
    unlock_tables(object);
    if (cfi_function_at(object, address, start, end))
        return true;
    if (!function_starts_find(tables->starts, object, address, start, end))
        return false;
    /* The sweep may have missed where a described function ends. */
    for (uint64_t described; *start < address;)
        if (!cfi_function_at(object, *start, &described, start))
            break;
    return *start <= address;
}

bool object_eh_frame_entry(struct object *object, uint64_t address, struct eh_frame_entry *entry)
{
    const struct cfi_tables *tables = lock_tables(object);
    if (!tables)
        return false;
    bool found = fde_index_find(&tables->eh.index, address, entry);
    unlock_tables(object);
    return found;
}

static bool describe_go_frame(struct object *object, uint64_t address, struct cfi_row *row)
{
    const struct go_table *table = &object->elf->cfi->go;
    const struct machine *machine = machine_of(object_machine(object));
    struct go_frame frame;
    if (!table->bytes || !machine || !go_table_frame_at(table, address, &frame))
        return false;
    machine->describe_go_frame(frame.size, row);
    if (frame.is_root)
        row->registers[row->return_register].kind = CFI_UNDEFINED;
    row->switches_stacks = frame.switches_stacks;
    row->has_left_caller = frame.has_left_caller;
    row->is_signal_frame = frame.was_injected;
    return true;
}

/* The index is asked first: on a miss, libdw reads a section that has no header to its end. */
static bool describe_by(struct frame_section *section, uint64_t address, struct cfi_row *row)
{
    struct eh_frame_entry entry;
    if (!fde_index_find(&section->index, address, &entry) ||
        !cfi_row_from_libdw(row, section->cfi, address))
        return false;
    row->is_from_eh_frame = section->index.is_eh_frame;
    return true;
}

bool object_cfi_row(struct object *object, uint64_t address, struct cfi_row *row)
{
    struct cfi_tables *tables = lock_tables(object);
    if (!tables)
        return false;
    bool found = describe_go_frame(object, address, row) ||
                 describe_by(&tables->eh, address, row) ||
                 describe_by(debug_frame_of(object), address, row);
    unlock_tables(object);
    if (!object->store->recorded)
        object_prefetch(object);
    return found;
}

uint64_t object_entry_point(struct object *object)
{
    return object_machine(object) ? object->elf->file->header.e_entry : 0;
}

void cfi_tables_free(struct cfi_tables *tables)
{
    if (!tables)
        return;
    function_starts_free(tables->starts);
    dwarf_cfi_end(tables->eh.cfi);
    dwarf_end(tables->debug_owner);
    fde_index_free(&tables->eh.index);
    fde_index_free(&tables->debug.index);
    elf_image_close(&tables->eh.image);
    elf_image_close(&tables->debug.image);
    free(tables);
}
