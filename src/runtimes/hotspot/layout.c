#include "layout.h"

#include <symtop/memory.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define FIRST_VERSION 11
#define LAST_VERSION 25
#define MAX_TABLE_ENTRIES 8192
#define NAME_SIZE 80

struct wanted_name {
    size_t place; /* in the layout */
    bool is_required;
    const char *names[2];
};

#define X(name, is_required, ...)                                                                  \
    {offsetof(struct hotspot_layout, name), is_required, {__VA_ARGS__}},
static const struct wanted_name wanted_fields[] = {HOTSPOT_FIELDS(X)};
#undef X
#define X(name, ...) {offsetof(struct hotspot_layout, name), true, {__VA_ARGS__}},
static const struct wanted_name wanted_numbers[] = {HOTSPOT_NUMBERS(X)};
#undef X

struct table_reader {
    struct hotspot_layout *layout;
    struct remote *memory;
    uint64_t (*find_export)(void *context, const char *name);
    void *context;
};

void vm_read_text(struct remote *memory, uint64_t address, char *text, size_t size)
{
    size_t length = 0;
    while (length + 1 < size && remote_read(memory, text + length, address + length, 1) &&
           text[length])
        length++;
    text[length] = '\0';
}

/* The tables describe their own entries, in variables such as gHotSpotVMStructEntryOffsetOffset. */
static uint64_t exported(const struct table_reader *reader, const char *name)
{
    char symbol[NAME_SIZE];
    snprintf(symbol, sizeof symbol, "gHotSpotVM%s", name);
    return remote_word(reader->memory, reader->find_export(reader->context, symbol));
}

static bool read_name(const struct table_reader *reader, uint64_t pointer, char name[NAME_SIZE])
{
    vm_read_text(reader->memory, remote_word(reader->memory, pointer), name, NAME_SIZE);
    return *name;
}

static void *place_of(struct hotspot_layout *layout, const struct wanted_name *wanted, size_t count,
                      const char *name)
{
    for (; count--; wanted++)
        for (size_t i = 0; i < COUNT_OF(wanted->names) && wanted->names[i]; i++)
            if (strcmp(wanted->names[i], name) == 0)
                return (char *)layout + wanted->place;
    return NULL;
}

/* Fields shrink from one version to the next. Any other type is a pointer, or only located. */
static uint8_t size_of_type(const char *type)
{
    static const struct {
        const char *name;
        uint8_t size;
    } integers[] = {{"bool", 1},     {"u1", 1},    {"u2", 2},  {"int16_t", 2},
                    {"uint16_t", 2}, {"short", 2}, {"int", 4}, {"unsigned short", 2},
                    {"uint32_t", 4}, {"uint", 4},  {"u4", 4},  {"unsigned int", 4}};
    for (size_t i = 0; i < COUNT_OF(integers); i++)
        if (strcmp(integers[i].name, type) == 0)
            return integers[i].size;
    return sizeof(uint64_t);
}

static void read_fields(const struct table_reader *reader)
{
    struct hotspot_layout *layout = reader->layout;
    uint64_t entry = exported(reader, "Structs"),
             stride = exported(reader, "StructEntryArrayStride");
    uint64_t owner_at = exported(reader, "StructEntryTypeNameOffset"),
             member_at = exported(reader, "StructEntryFieldNameOffset"),
             type_at = exported(reader, "StructEntryTypeStringOffset"),
             offset_at = exported(reader, "StructEntryOffsetOffset"),
             address_at = exported(reader, "StructEntryAddressOffset");
    struct vm_field is_static = {exported(reader, "StructEntryIsStaticOffset"), sizeof(int32_t)};
    char owner[NAME_SIZE], member[NAME_SIZE], type[NAME_SIZE], name[2 * NAME_SIZE + 2];
    for (size_t i = 0;
         stride && i < MAX_TABLE_ENTRIES && read_name(reader, entry + owner_at, owner);
         i++, entry += stride) {
        read_name(reader, entry + member_at, member);
        read_name(reader, entry + type_at, type);
        snprintf(name, sizeof name, "%s::%s", owner, member);
        uint64_t offset = remote_word(
            reader->memory,
            entry + (vm_read(reader->memory, entry, is_static) ? address_at : offset_at));
        struct vm_field *field = place_of(layout, wanted_fields, COUNT_OF(wanted_fields), name);
        if (field) {
            *field = (struct vm_field){offset, size_of_type(type)};
        } else if (strcmp(owner, "StubRoutines") == 0 && strcmp(type, "address") == 0 &&
                   layout->stub_count < MAX_NAMED_STUBS) {
            struct named_stub *stub = &layout->stubs[layout->stub_count++];
            stub->variable = offset;
            snprintf(stub->name, sizeof stub->name, "%.47s", member + (*member == '_'));
        }
    }
}

static void read_numbers(const struct table_reader *reader, const char *table,
                         const char *stride_name, const char *name_name, const char *value_name)
{
    uint64_t entry = exported(reader, table), stride = exported(reader, stride_name),
             name_at = exported(reader, name_name), value_at = exported(reader, value_name);
    char name[NAME_SIZE];
    for (size_t i = 0; stride && i < MAX_TABLE_ENTRIES && read_name(reader, entry + name_at, name);
         i++, entry += stride) {
        int32_t *number = place_of(reader->layout, wanted_numbers, COUNT_OF(wanted_numbers), name);
        if (number && !remote_read(reader->memory, number, entry + value_at, sizeof *number))
            *number = 0;
    }
}

static bool is_complete(const struct hotspot_layout *layout)
{
    for (size_t i = 0; i < COUNT_OF(wanted_fields); i++)
        if (wanted_fields[i].is_required &&
            !((const struct vm_field *)((const char *)layout + wanted_fields[i].place))->size)
            return false;
    /* None of them is rightly 0. */
    for (size_t i = 0; i < COUNT_OF(wanted_numbers); i++) {
        int32_t number = *(const int32_t *)((const char *)layout + wanted_numbers[i].place);
        if (!number || number < -MAX_NMETHOD_SIZE || number > MAX_NMETHOD_SIZE)
            return false;
    }
    return (layout->code_begin.size || layout->code_offset.size) &&
           (layout->immutable_data.size || layout->dependencies_offset.size) &&
           (layout->metadata_offset.size ||
            (layout->mutable_data.size && layout->relocation_size.size)) &&
           layout->pc_size > 0;
}

int hotspot_layout_read(struct hotspot_layout *layout, struct remote *memory,
                        uint64_t (*find_export)(void *context, const char *name), void *context)
{
    struct table_reader reader = {layout, memory, find_export, context};
    read_fields(&reader);
    /* The library's constructors fill in the tables, and the VM its variables as it starts. */
    if (!layout->call_stub_return.size || !vm_read(memory, 0, layout->call_stub_return))
        return -EAGAIN;
    read_numbers(&reader, "Types", "TypeEntryArrayStride", "TypeEntryTypeNameOffset",
                 "TypeEntrySizeOffset");
    read_numbers(&reader, "IntConstants", "IntConstantEntryArrayStride",
                 "IntConstantEntryNameOffset", "IntConstantEntryValueOffset");
    layout->major = (unsigned)vm_read(memory, 0, layout->major_version);
    vm_read_text(memory, vm_read(memory, 0, layout->release), layout->version,
                 sizeof layout->version);
    layout->version[strspn(layout->version, "0123456789.")] = '\0';
    return layout->major >= FIRST_VERSION && layout->major <= LAST_VERSION && is_complete(layout)
               ? 0
               : -ENOTSUP;
}
