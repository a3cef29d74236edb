/* How CRuby lays out the structures that symtop reads, on 64-bit Linux. Only leading fields are
 * used, since build options and patch releases move the later ones. What is the same in every
 * supported version is declared here, and the rest is in a table. tests/runtimes/ruby_layouts.py
 * generates the table from Ruby's headers, and checks these declarations against them.
 *
 * The BPF program includes this too. */
#ifndef SYMTOP_RUBY_LAYOUT_H
#define SYMTOP_RUBY_LAYOUT_H

#include <stdint.h>

/* In the flags that open every object. */
enum {
    CRUBY_TYPE_MASK = 0x1f,
    CRUBY_CLASS = 0x02,
    CRUBY_MODULE = 0x03,
    CRUBY_STRING = 0x05,
    CRUBY_ARRAY = 0x07,
    CRUBY_INCLUDED_MODULE = 0x1c,
    CRUBY_INTERNAL_TYPE_MASK = 0xf01f,
    CRUBY_LEXICAL_SCOPE = 0x101a,
    CRUBY_SPECIAL_VARIABLES = 0x201a,
    CRUBY_METHOD_ENTRY = 0x601a,
    CRUBY_ISEQ = 0x701a,
    CRUBY_STRING_ON_HEAP = 0x2000,
    CRUBY_STRING_LENGTH_SHIFT = 14,
    CRUBY_ARRAY_EMBEDDED = 0x2000,
    CRUBY_ARRAY_LENGTH_SHIFT = 15,
};

/* In the flags of a frame's environment. */
enum {
    CRUBY_FRAME_KIND_MASK = 0x7fff0001,
    CRUBY_FRAME_METHOD = 0x11110001,
    CRUBY_FRAME_BLOCK = 0x22220001,
    CRUBY_FRAME_CLASS = 0x33330001,
    CRUBY_FRAME_TOP = 0x44440001,
    CRUBY_FRAME_C_METHOD = 0x55550001,
    CRUBY_FRAME_C_BLOCK = 0x66660001,
    CRUBY_FRAME_EVAL = 0x77770001,
    CRUBY_FRAME_RESCUE = 0x78880001,
    CRUBY_FRAME_DUMMY = 0x79990001,
    CRUBY_FRAME_FINISH = 0x20, /* rb_vm_exec returns when this frame does */
    CRUBY_FRAME_BLOCK_AS_METHOD = 0x40,
    CRUBY_ENVIRONMENT_OUTERMOST = 0x2,
};

enum {
    CRUBY_DEFINITION_TYPE_MASK = 0xf,
    CRUBY_DEFINED_BY_DEF = 0,
    CRUBY_DEFINED_IN_C = 1,
    CRUBY_DEFINED_BY_BLOCK = 4,
};

struct cruby_object {
    uint64_t flags, klass;
};

struct cruby_string {
    uint64_t flags, klass, length, bytes;
};

struct cruby_array {
    uint64_t flags, klass, length, capacity, elements; /* embedded elements start at `length` */
};

/* One for each fiber. Its frames run from `top_frame` up to the end of `stack`. */
struct cruby_context {
    uint64_t stack, stack_words, top_frame;
};

struct cruby_frame {
    uint64_t pc, sp, iseq, self, environment;
};

/* A pointer to an environment points at `flags`. */
struct cruby_environment {
    uint64_t method, outer, flags;
};

/* Takes the method's place in an environment once $~ or $_ is set. */
struct cruby_special_variables {
    uint64_t flags, method;
};

struct cruby_method {
    uint64_t flags, defined_class, definition;
};

struct cruby_definition {
    uint64_t type, code, unused[2], name_id, serial; /* `code` is an iseq or a C function */
};

struct cruby_iseq {
    uint64_t flags, wrapper, body;
};

struct cruby_body {
    uint32_t type, bytecode_words;
    uint64_t bytecode, parameters[6], path, base_label, label;
    uint32_t first_line; /* a tagged integer in 3.1 */
    uint32_t unused;
};

struct cruby_line_table {
    uint64_t entries, positions;
    uint32_t count, unused;
    uint64_t ranks;
};

/* iseq.c keeps this to itself. `bits` has a one for each word at which an entry starts. */
struct cruby_rank_block {
    uint32_t rank_before, unused;
    uint64_t partial_ranks, bits[8];
};

struct cruby_symbols {
    uint32_t last_serial, unused;
    uint64_t by_name, by_serial;
};

struct cruby_hash_table {
    uint64_t unused[4], first, end, entries;
};

#define CRUBY_DELETED_HASH UINT64_MAX

struct cruby_hash_entry {
    uint64_t hash, key, value;
};

struct cruby_shape {
    uint64_t edges, name_id;
    uint32_t variable_count, capacity;
    uint8_t type, unused[3];
    uint32_t parent;
};

enum ruby_class_names {
    RUBY_NAMES_IN_TABLE,  /* hidden instance variables, in a hash table */
    RUBY_NAMES_BY_SHAPE,  /* the same, in an array that the class's shape describes */
    RUBY_NAMES_IN_FIELDS, /* fields of the class */
};

/* Offsets and sizes are in bytes. */
struct ruby_layout {
    uint8_t major, minor;
    uint8_t frame_size;
    uint8_t line_table, line_entry_size;
    uint8_t string_embedded;
    uint8_t class_names;     /* enum ruby_class_names */
    uint8_t class_extension; /* where a class points to its other fields; 0 if it holds them */
    uint8_t class_variables, class_path, class_attached;
    uint32_t string_length_mask; /* of an embedded string, in its flags; 0 if it has a field */
    uint32_t array_length_mask;
    uint32_t singleton_flag;
    uint32_t last_operator_id;
};

/* NULL for a version that is not in the table. */
const struct ruby_layout *ruby_layout_of(unsigned major, unsigned minor);

#endif
