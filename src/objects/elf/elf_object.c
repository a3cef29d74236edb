#include "elf_object.h"

#include <string.h>

#define HUGE_PAGE_SIZE (UINT64_C(2) << 20)

static void load_symbols(struct object *object)
{
    struct elf_object *elf = object->elf;
    struct symbol_table table = {0};
    bool is_complete = elf_symbols_load(object, &table);
    cfi_tables_load(object);
    pthread_mutex_lock(&object->lock);
    map_clear(&object->spellings);
    symbol_table_free(&elf->symbols);
    elf->symbols = table;
    elf->symbols_state = LOAD_DONE;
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
    loader_submit(object->store->loader, LANE_SYMBOLS, load_symbols, object);
}

void elf_object_prefetch(struct object *object)
{
    pthread_mutex_lock(&object->lock);
    request_symbols(object);
    pthread_mutex_unlock(&object->lock);
}

/* On the symbols' lane, so that an earlier load cannot finish after this one. */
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
    struct elf_file *file = debuginfod_fetch(&object->build_id, object->store->loader);
    pthread_mutex_lock(&object->elf->debug_lock);
    object->elf->fetched_file = file;
    pthread_mutex_unlock(&object->elf->debug_lock);
    loader_submit(object->store->loader, LANE_SYMBOLS, finish_fetch, object);
}

bool elf_object_fetch(struct object *object)
{
    struct elf_object *elf = object->elf;
    if (elf->fetch_state == LOAD_NOT_ASKED && object->build_id.size && debuginfod_is_wanted()) {
        elf->fetch_state = LOAD_UNDER_WAY;
        loader_submit(object->store->loader, LANE_NETWORK, fetch_debug_file, object);
    }
    return elf->fetch_state == LOAD_UNDER_WAY;
}

static void find_symbol(struct object *object, uint64_t address, struct symbol *symbol)
{
    struct elf_object *elf = object->elf;
    if (!elf->file)
        return;
    if (elf->symbols_state != LOAD_DONE) {
        request_symbols(object);
        symbol->loading = true;
        return;
    }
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
        symbol->start = start;
        symbol->size = end - start;
        symbol->loading = elf->fetch_state == LOAD_UNDER_WAY;
    }
}

struct advice elf_object_file_advice(const struct object *object)
{
    static const struct advice faults[] = {
        [FILE_GONE] = {"the file is gone, or was out of reach by the time that symtop looked",
                       "put a copy where --symfs DIR finds it; root can read deleted files of "
                       "running processes"},
        [FILE_DENIED] = {"this user may not read the file",
                         "run as root, or put a copy where --symfs DIR finds it"},
        [FILE_REPLACED] = {"the file at this path is not the one that ran",
                           "put the original where --symfs DIR finds it"},
        [FILE_DAMAGED] = {"the file is damaged, or is not ELF", "reinstall or rebuild it"},
        [FILE_TOO_MANY] = {"more than 30,000 different files were mapped",
                           "watch fewer processes, or start symtop again"},
    };
    if (object->elf->file && object->elf->file->changed)
        return (struct advice){"the file was overwritten while it was in use",
                               "deploy by renaming a new file into place, and restart the process"};
    return faults[object->elf->fault];
}

static struct advice name_advice(struct object *object)
{
    struct advice advice = elf_object_file_advice(object);
    if (advice.cause)
        return advice;
    if (object->elf->fetch_state == LOAD_UNDER_WAY)
        return (struct advice){"its debug file is being fetched from debuginfod", "wait"};
    if (object->elf->fetch_state == LOAD_DONE && !object->elf->fetched_file)
        return (struct advice){"the file is stripped, and debuginfod did not supply its symbols",
                               "install its debug package, or give --symfs DIR"};
    return (struct advice){"the file is stripped of these functions' symbols",
                           "install its debug package, set DEBUGINFOD_URLS, or give --symfs DIR"};
}

static bool is_stale(struct object *object)
{
    return !object->elf->file || object->elf->file->changed;
}

static void release(struct object *object)
{
    struct elf_object *elf = object->elf;
    lines_free(elf->lines);
    cfi_tables_free(elf->cfi);
    symbol_table_free(&elf->symbols);
    elf_file_free(elf->fetched_file);
    elf_file_free(elf->debug_file);
    elf_file_free(elf->file);
    free(elf);
}

struct object *elf_object_new(struct object_store *store, const struct object_source *source,
                              struct elf_file *file, enum file_fault fault)
{
    static const struct object_operations operations = {find_symbol, name_advice, is_stale,
                                                        release};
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
    elf->mapped_from = elf->mapped_to = source->file_offset;
    if (file) {
        object->build_id = file->build_id;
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

bool object_segment_at(struct object *object, uint64_t address, struct object_segment *segment)
{
    if (!object->elf)
        return false;
    if (!object->elf->file) {
        uint64_t from = object->elf->mapped_from;
        *segment = (struct object_segment){from, object->elf->mapped_to - from, from};
        return address - from < segment->size;
    }
    const GElf_Phdr *header = elf_file_segment_at(object->elf->file, address);
    if (header)
        *segment = (struct object_segment){header->p_vaddr, header->p_filesz, header->p_offset};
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
           process_memory_read(pid, address + bias, theirs, size) &&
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
