/* Reads Ruby's strings, arrays, symbols and class names. Where `captures` is set, BPF also captures
 * what is read, so that the same calls succeed later without the process. */
#ifndef SYMTOP_RUBY_VALUES_H
#define SYMTOP_RUBY_VALUES_H

#include "frame.h"

/* How far to search a class's variables for its name. What BPF misses is read from outside. */
#ifdef __bpf__
#define MAX_CLASS_VARIABLES 12
#else
#define MAX_CLASS_VARIABLES 4096
#endif

#define SYMBOLS_PER_CHUNK 512
#define ID_SERIAL_SHIFT 4
#define SHAPE_OF_VARIABLE 1

/* The bytes of a string, in the target. */
struct ruby_text {
    uint64_t address, size;
};

WALKER_INLINE bool ruby_read(struct walk *walk, void *into, uint64_t address, uint32_t size,
                             bool captures)
{
    if (captures)
        walk_capture(walk, address, size);
    return walk_read(walk, into, address, size);
}

WALKER_INLINE uint64_t ruby_word(struct walk *walk, uint64_t address, bool captures)
{
    uint64_t word = 0;
    return ruby_read(walk, &word, address, sizeof word, captures) ? word : 0;
}

/* nil, false, numbers and symbols are not pointers. */
WALKER_INLINE bool ruby_is_pointer(uint64_t value)
{
    return value >= 4096 && value % 8 == 0;
}

WALKER_INLINE bool ruby_string(struct walk *walk, uint64_t value, struct ruby_text *text,
                               bool captures)
{
    const struct ruby_layout *layout = &ruby_image_of(walk)->layout;
    struct cruby_string string;
    if (!ruby_is_pointer(value) || !ruby_read(walk, &string, value, sizeof string, captures) ||
        (string.flags & CRUBY_TYPE_MASK) != CRUBY_STRING)
        return false;
    *text = (struct ruby_text){string.bytes, string.length};
    if (string.flags & CRUBY_STRING_ON_HEAP)
        return true;
    text->address = value + layout->string_embedded;
    if (layout->string_length_mask)
        text->size = (string.flags & layout->string_length_mask) >> CRUBY_STRING_LENGTH_SHIFT;
    return true;
}

/* Returns 0 where `value` is no array, or too short. */
WALKER_INLINE uint64_t ruby_element(struct walk *walk, uint64_t value, uint64_t index,
                                    bool captures)
{
    struct cruby_array array;
    if (!ruby_is_pointer(value) || !ruby_read(walk, &array, value, sizeof array, captures) ||
        (array.flags & CRUBY_TYPE_MASK) != CRUBY_ARRAY)
        return 0;
    if (array.flags & CRUBY_ARRAY_EMBEDDED) {
        uint64_t mask = ruby_image_of(walk)->layout.array_length_mask;
        array.length = (array.flags & mask) >> CRUBY_ARRAY_LENGTH_SHIFT;
        array.elements = value + offsetof(struct cruby_array, length);
    }
    return index < array.length ? ruby_word(walk, array.elements + index * 8, captures) : 0;
}

/* Symbols are numbered from 1, and kept in chunks of (name, symbol) pairs. */
WALKER_INLINE bool ruby_symbol_name(struct walk *walk, uint64_t serial, struct ruby_text *text,
                                    bool captures)
{
    uint64_t table = ruby_image_of(walk)->symbols + offsetof(struct cruby_symbols, by_serial);
    uint64_t chunks = ruby_word(walk, table, captures);
    uint64_t chunk = ruby_element(walk, chunks, serial / SYMBOLS_PER_CHUNK, captures);
    uint64_t name = ruby_element(walk, chunk, serial % SYMBOLS_PER_CHUNK * 2, captures);
    return ruby_string(walk, name, text, captures);
}

WALKER_INLINE uint64_t ruby_serial_of(struct walk *walk, uint64_t id)
{
    return id > ruby_image_of(walk)->layout.last_operator_id ? id >> ID_SERIAL_SHIFT : id;
}

/* Each function that looks for a class's field returns false if it could not tell, and sets
 * `*value` to 0 if the class has none. */

WALKER_INLINE bool ruby_variable_in_table(struct walk *walk, uint64_t klass, uint64_t serial,
                                          uint64_t *value)
{
    const struct ruby_layout *layout = &ruby_image_of(walk)->layout;
    uint64_t extension = ruby_word(walk, klass + layout->class_extension, true), address;
    if (!ruby_read(walk, &address, extension + layout->class_variables, sizeof address, true))
        return false;
    if (!address)
        return true;
    struct cruby_hash_table table;
    if (!ruby_read(walk, &table, address, sizeof table, true))
        return false;
    for (uint64_t i = 0; i < MAX_CLASS_VARIABLES; i++) {
        struct cruby_hash_entry entry;
        if (table.first + i >= table.end)
            return true;
        address = table.entries + (table.first + i) * sizeof entry;
        if (!ruby_read(walk, &entry, address, sizeof entry, true))
            return false;
        if (entry.key >> ID_SERIAL_SHIFT == serial && entry.hash != CRUBY_DELETED_HASH) {
            *value = entry.value;
            return true;
        }
    }
    return false;
}

/* A shape names the variable that was added last, and its parent those before. */
WALKER_INLINE bool ruby_variable_by_shape(struct walk *walk, uint64_t klass, uint64_t flags,
                                          uint64_t serial, uint64_t *value)
{
    const struct ruby_image *image = ruby_image_of(walk);
    uint64_t number = flags >> 32;
    for (unsigned i = 0; i < MAX_CLASS_VARIABLES; i++) {
        struct cruby_shape shape;
        if (!ruby_read(walk, &shape, image->shapes + number * sizeof shape, sizeof shape, true))
            return false;
        if (!shape.variable_count)
            return true;
        if (shape.type == SHAPE_OF_VARIABLE && shape.name_id >> ID_SERIAL_SHIFT == serial) {
            uint64_t values = ruby_word(walk, klass + image->layout.class_variables, true);
            values += (shape.variable_count - 1) * sizeof *value;
            return ruby_read(walk, value, values, sizeof *value, true);
        }
        number = shape.parent;
    }
    return false;
}

/* Of a singleton class, the object that it belongs to; of another, its name. */
WALKER_INLINE bool ruby_class_field(struct walk *walk, uint64_t klass, uint64_t flags,
                                    bool is_singleton, uint64_t *value)
{
    const struct ruby_image *image = ruby_image_of(walk);
    uint64_t serial = is_singleton ? image->attached_serial : image->class_path_serial;
    *value = 0;
    if (image->layout.class_names == RUBY_NAMES_IN_TABLE)
        return ruby_variable_in_table(walk, klass, serial, value);
    if (image->layout.class_names == RUBY_NAMES_BY_SHAPE)
        return ruby_variable_by_shape(walk, klass, flags, serial, value);
    klass += is_singleton ? image->layout.class_attached : image->layout.class_path;
    return ruby_read(walk, value, klass, sizeof *value, true);
}

struct ruby_owner {
    struct ruby_text name; /* empty for a class that has none */
    bool is_singleton;     /* the method belongs to the class itself, not to its instances */
};

/* Names the class or module in which a method is defined. */
WALKER_INLINE bool ruby_owner_of(struct walk *walk, uint64_t klass, struct ruby_owner *owner)
{
    *owner = (struct ruby_owner){0};
    /* A stand-in for a prepended class can lead to a singleton class, and that to its class. */
    for (unsigned step = 0; step < 4; step++) {
        struct cruby_object object;
        if (!ruby_is_pointer(klass) || !ruby_read(walk, &object, klass, sizeof object, true))
            return false;
        uint64_t type = object.flags & CRUBY_TYPE_MASK, field;
        if (type == CRUBY_INCLUDED_MODULE) {
            klass = object.klass;
            continue;
        }
        if (type != CRUBY_CLASS && type != CRUBY_MODULE)
            return owner->is_singleton;
        bool is_singleton =
            type == CRUBY_CLASS && (object.flags & ruby_image_of(walk)->layout.singleton_flag);
        if (is_singleton && owner->is_singleton)
            return true;
        if (!ruby_class_field(walk, klass, object.flags, is_singleton, &field))
            return false;
        if (!is_singleton)
            return !ruby_is_pointer(field) || ruby_string(walk, field, &owner->name, true);
        owner->is_singleton = true;
        klass = field;
    }
    return true;
}

#endif
