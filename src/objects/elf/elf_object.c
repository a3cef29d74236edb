#include "elf_object.h"

#include <symtop/bounded_call.h>
#include <symtop/cfi.h>
#include <symtop/clock.h>
#include <symtop/process_memory.h>

#include <string.h>

#define HUGE_PAGE_SIZE (UINT64_C(2) << 20)
#define MAX_WAITING_FETCHES 1024
/* libdw does not tell what it has allocated. */
#define CFI_BYTES 32768
#define CFI_BYTES_PER_FUNCTION 48
#define DWARF_EXPANSION 3

static void load_symbols(struct object *object)
{
    struct elf_object *elf = object->elf;
    struct symbol_table table = {0};
    /* A round may be waiting for the CFI, but not for the symbols. */
    cfi_tables_load(object);
    enum bounded_wait usual = bounded_calls_set_thread_wait(WAIT_LONG);
    bool is_complete = elf_symbols_load(object, &table);
    bounded_calls_set_thread_wait(usual);
    pthread_mutex_lock(&object->lock);
    symbol_table_free(&elf->symbols);
    elf->symbols = table;
    elf->symbols_state = LOAD_DONE;
    if (table.symbols.count || !elf->file->missed_read)
        elf->symbols_found = is_complete ? SYMBOLS_ALL : SYMBOLS_SOME;
    if (!is_complete)
        elf_object_fetch(object);
    pthread_mutex_unlock(&object->lock);
    object_changed(object);
}

static void request_symbols(struct object *object)
{
    if (object->elf->symbols_state != LOAD_NOT_ASKED)
        return;
    object->elf->symbols_state = LOAD_UNDER_WAY;
    loader_submit(object->store->loader, QUEUE_SYMBOLS, load_symbols, object);
}

/* On the symbols' queue, so that an earlier load cannot finish after this one. */
static void finish_fetch(struct object *object)
{
    if (object->elf->fetched_file)
        load_symbols(object);
    pthread_mutex_lock(&object->lock);
    object->elf->fetch_state = LOAD_DONE;
    lines_retry(object);
    pthread_mutex_unlock(&object->lock);
    object_changed(object);
}

static void fetch_debug_file(struct object *object)
{
    struct elf_file *file = object->elf->file->is_lost
                                ? NULL
                                : debuginfod_fetch(&object->build_id, object->store->loader);
    pthread_mutex_lock(&object->elf->debug_lock);
    object->elf->fetched_file = file;
    pthread_mutex_unlock(&object->elf->debug_lock);
    loader_submit(object->store->loader, QUEUE_SYMBOLS, finish_fetch, object);
}

bool elf_object_fetch(struct object *object)
{
    struct elf_object *elf = object->elf;
    if (elf->fetch_state == LOAD_NOT_ASKED && object->build_id.size && debuginfod_is_wanted() &&
        loader_backlog(object->store->loader, QUEUE_NETWORK) < MAX_WAITING_FETCHES) {
        elf->fetch_state = LOAD_UNDER_WAY;
        loader_submit(object->store->loader, QUEUE_NETWORK, fetch_debug_file, object);
    }
    return elf->fetch_state == LOAD_UNDER_WAY;
}

static void find_in_tables(struct object *object, uint64_t address, struct symbol *symbol)
{
    struct elf_object *elf = object->elf;
    const struct table_symbol *found = symbol_table_find(&elf->symbols, address);
    uint64_t start = address, end = address;
    if ((!found || found->is_label) && cfi_function_at(object, address, &start, &end) && found &&
        start > found->start)
        found = NULL;
    if (found) {
        symbol->start = found->start;
        symbol->size =
            found->is_label && end > start ? MIN(found->size, end - found->start) : found->size;
        symbol->name = symbol_table_name(&elf->symbols, found);
    } else {
        if (start == end && object_function_at(object, address, &start, &end) &&
            (found = symbol_table_find(&elf->symbols, start)))
            start = MIN(found->start + found->size, address);
        symbol->start = start;
        symbol->size = end - start;
        symbol->loading = elf->fetch_state == LOAD_UNDER_WAY;
    }
}

static void find_symbol(struct object *object, uint64_t address, struct symbol *symbol)
{
    struct elf_object *elf = object->elf;
    stored_symbols_find(&elf->stored, address, symbol);
    if (!elf->file || symbol->name)
        return;
    symbol->start = symbol->size = 0;
    if (elf->symbols_state == LOAD_DONE) {
        find_in_tables(object, address, symbol);
        /* The tables may have been loaded again, from a file that was gone by then. */
        if (!symbol->name)
            kept_names_find(&object->kept, address, symbol);
    } else if (kept_names_cover(&object->kept, address) || elf->file->is_lost) {
        symbol->start = address;
        kept_names_find(&object->kept, address, symbol);
    } else {
        /* The tables may go again before the caller comes back. */
        kept_names_add(&object->kept, address);
        request_symbols(object);
        symbol->loading = true;
    }
}

void object_add_stored_symbol(struct object *object, uint64_t start, uint64_t size,
                              const char *name)
{
    if (!object->elf)
        return;
    pthread_mutex_lock(&object->lock);
    bool is_new = stored_symbols_add(&object->elf->stored, start, size, name);
    object_recount(object);
    pthread_mutex_unlock(&object->lock);
    object->generation += is_new;
    object->store->generation += is_new;
}

static bool is_prepared(struct object *object)
{
    struct elf_object *elf = object->elf;
    if (!elf->file || elf->file->is_lost || kept_names_are_saved(&object->kept) ||
        !object_is_referenced(object))
        return elf->symbols_state != LOAD_UNDER_WAY;
    request_symbols(object);
    bool has_lines = !object->store->wants_lines || lines_load_kept(object);
    return has_lines && elf->symbols_state == LOAD_DONE;
}

bool elf_object_prepare_release(struct object *object)
{
    pthread_mutex_lock(&object->lock);
    bool is_ready = is_prepared(object);
    pthread_mutex_unlock(&object->lock);
    return is_ready;
}

static void drop_tables(struct elf_object *elf)
{
    lines_close_source(elf->lines);
    cfi_tables_free(elf->cfi);
    symbol_table_free(&elf->symbols);
    elf_file_free(elf->fetched_file);
    elf_file_free(elf->debug_file);
    /* What a server supplied is in its client's cache, and what it lacked is not asked for again.
     */
    if (elf->fetched_file)
        elf->fetch_state = LOAD_NOT_ASKED;
    elf->cfi = NULL;
    elf->fetched_file = elf->debug_file = NULL;
    elf->debug_file_was_sought = false;
    elf->symbols_state = LOAD_NOT_ASKED;
}

/* Jobs are submitted under the object's lock, and an unwinder takes its use before the CFI's. */
bool elf_object_shrink(struct object *object)
{
    struct elf_object *elf = object->elf;
    pthread_mutex_lock(&object->lock);
    bool shrinks = !object_is_used(object) && is_prepared(object);
    if (shrinks && elf->symbols_state == LOAD_DONE && object_is_referenced(object))
        object_save_kept_names(object);
    if (shrinks) {
        pthread_mutex_lock(&elf->cfi_lock);
        shrinks = !object_is_used(object) && (!elf->file || elf_file_release(elf->file));
        if (shrinks)
            drop_tables(elf);
        pthread_mutex_unlock(&elf->cfi_lock);
    }
    object->is_counted |= shrinks;
    object_recount(object);
    pthread_mutex_unlock(&object->lock);
    return shrinks;
}

size_t elf_object_table_size(struct object *object)
{
    struct elf_object *elf = object->elf;
    pthread_mutex_lock(&object->lock);
    size_t size = symbol_table_size(&elf->symbols);
    if (elf->symbols_state == LOAD_DONE)
        size += CFI_BYTES + elf->symbols.symbols.count * CFI_BYTES_PER_FUNCTION;
    if (lines_have_source(elf->lines))
        size += DWARF_EXPANSION * elf->file->size;
    pthread_mutex_unlock(&object->lock);
    return size + (elf->file && elf->file->memory ? elf->file->size : 0);
}

static bool is_stale(struct object *object)
{
    const struct elf_object *elf = object->elf;
    return elf->file ? elf->file->changed : !elf->source.has_stored_names;
}

static size_t size_of(const struct object *object)
{
    const struct elf_object *elf = object->elf;
    size_t file_size =
        elf->file ? sizeof *elf->file + elf->file->segments.capacity * sizeof(GElf_Phdr) : 0;
    return sizeof *elf + file_size + lines_size(elf->lines) + stored_symbols_size(&elf->stored);
}

static void release(struct object *object)
{
    struct elf_object *elf = object->elf;
    drop_tables(elf);
    lines_free(elf->lines);
    stored_symbols_free(&elf->stored);
    elf_file_free(elf->file);
    free(elf);
}

static void reopen_file(struct object *object)
{
    struct elf_object *elf = object->elf;
    struct object_source source;
    enum file_fault fault;
    object_identity(object, &source);
    source.pid = elf->last_mapper;
    struct elf_file *found = mapped_file_open(object->store, &source, &fault);
    if (found && elf_file_take_contents(elf->file, found)) {
        elf->asked_at = clock_now();
        object_ask_for_review(object);
        return;
    }
    elf_file_free(found);
    elf->file->is_lost = !elf_file_is_held(elf->file);
}

struct object *elf_object_new(struct object_store *store, const struct object_source *source,
                              struct elf_file *file, enum file_fault fault)
{
    static const struct object_operations operations = {.find_symbol = find_symbol,
                                                        .name_advice = elf_object_name_advice,
                                                        .is_stale = is_stale,
                                                        .prefetch = request_symbols,
                                                        .size = size_of,
                                                        .release = release};
    struct object *object = object_new(store, OBJECT_ELF, basename(source->path), source->path);
    struct elf_object *elf = mem_zalloc(1, sizeof *elf);
    object->operations = &operations;
    object->elf = elf;
    pthread_mutex_init(&elf->cfi_lock, NULL);
    pthread_mutex_init(&elf->debug_lock, NULL);
    elf->file = file;
    elf->fault = fault;
    elf->source = *source;
    elf->source.path = NULL;
    elf->source.build_id = NULL;
    if (source->has_stored_names)
        elf->address_shift = source->start - source->stored_bias - source->file_offset;
    elf->mapped_from = elf->mapped_to = source->file_offset + elf->address_shift;
    if (file) {
        object->build_id = file->build_id;
        file->reopen = reopen_file;
        file->owner = object;
        /* Its entry point is its function, at which no process starts. */
        if (is_injected_code(source->path))
            file->header.e_entry = 0;
    } else if (source->build_id_size) {
        object->build_id.size = MIN(source->build_id_size, sizeof object->build_id.bytes);
        memcpy(object->build_id.bytes, source->build_id, object->build_id.size);
    }
    return object;
}

static struct elf_file *file_of(const struct object *object)
{
    return object->elf ? object->elf->file : NULL;
}

void object_identity(const struct object *object, struct object_source *source)
{
    *source = object->elf ? object->elf->source : (struct object_source){0};
    source->path = object->path;
    source->build_id_size = object_build_id(object, &source->build_id);
    if (file_of(object) && !source->build_id_size)
        source->inode_generation = file_of(object)->checksum;
}

bool object_has_elf_addresses(const struct object *object)
{
    return object->elf && (object->elf->file || object->elf->source.has_stored_names);
}

bool object_segment_at(struct object *object, uint64_t address, struct object_segment *segment)
{
    if (!object->elf)
        return false;
    if (!object->elf->file) {
        uint64_t from = object->elf->mapped_from;
        *segment = (struct object_segment){from, object->elf->mapped_to - from,
                                           from - object->elf->address_shift};
        return address - from < segment->size;
    }
    const GElf_Phdr *header = elf_file_segment_at(object->elf->file, address);
    if (header)
        *segment = (struct object_segment){header->p_vaddr, header->p_filesz,
                                           object->elf->file->base + header->p_offset};
    return header;
}

uint16_t object_machine(struct object *object)
{
    return file_of(object) ? file_of(object)->header.e_machine : EM_NONE;
}

size_t object_read_code(struct object *object, uint64_t address, void *into, size_t size)
{
    struct elf_file *file = file_of(object);
    size = file ? elf_file_read_at(file, address, into, size) : 0;
    return size && elf_file_is_intact(file) ? size : 0;
}

bool object_is_program(struct object *object)
{
    const struct elf_file *file = file_of(object);
    if (!file)
        return false;
    vec_each (segment, &file->segments)
        if (segment->p_type == PT_INTERP)
            return true;
    return file->header.e_type == ET_EXEC;
}

static bool holds_same_code(struct object *object, uint64_t address, int32_t pid, uint64_t bias)
{
    uint8_t ours[256], theirs[sizeof ours];
    size_t size = object_read_code(object, address, ours, sizeof ours);
    return size && !object->store->recorded &&
           process_memory_read_once(pid, address + bias, theirs, size) &&
           memcmp(ours, theirs, size) == 0;
}

bool object_is_remapped_at(struct object *object, uint64_t bias,
                           const struct object_source *anonymous)
{
    const struct elf_file *file = file_of(object);
    if (!file)
        return false;
    uint64_t start = anonymous->start - bias, end = anonymous->end - bias;
    vec_each (segment, &file->segments) {
        uint64_t low = segment->p_vaddr, high = low + segment->p_filesz;
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X) || start >= high ||
            end <= low || start + HUGE_PAGE_SIZE <= low || end >= high + HUGE_PAGE_SIZE)
            continue;
        /* A library may have been unloaded, of which the kernel says nothing. A program stays. */
        return object_is_program(object) ||
               holds_same_code(object, MAX(start, low), anonymous->pid, bias);
    }
    return false;
}
