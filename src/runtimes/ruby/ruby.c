#include "ruby.h"

#include "../chain.h"
#include "code.h"
#include "describe.h"
#include "import_root.h"
#include "place.h"
#include "values.h"
#include "walk.h"
#include "yjit.h"

#include <symtop/cfi.h>
#include <symtop/procfs.h>

#include <elf.h>
#include <errno.h>
#include <string.h>

/* The hidden variables' symbols are among the first that Ruby makes. */
#define EARLY_SYMBOLS 1024
#define VM_WORDS 128

static const struct ruby_layout *read_version(struct interpreter *interpreter)
{
    struct object_export version;
    char *text = interpreter->version, *rest;
    if (!object_find_export(interpreter->object, "ruby_version", &version))
        return NULL;
    memset(text, 0, sizeof interpreter->version);
    object_read_code(interpreter->object, version.address, text,
                     MIN(version.size, sizeof interpreter->version - 1));
    unsigned long major = strtoul(text, &rest, 10);
    return *rest == '.' ? ruby_layout_of((unsigned)major, (unsigned)strtoul(rest + 1, NULL, 10))
                        : NULL;
}

static bool find_loop(struct interpreter *interpreter)
{
    struct object *object = interpreter->object;
    struct object_export exported;
    struct ruby_code caller = ruby_code_of(object, "rb_iseq_eval");
    uint64_t address = object_find_export(object, "rb_vm_exec", &exported)
                           ? exported.address
                           : ruby_code_last_callee(&caller);
    struct eh_frame_entry entry;
    if (!address || !object_eh_frame_entry(object, address, &entry) || entry.start != address)
        return false;
    interpreter->loops[0] =
        (struct code_range){interpreter->bias + entry.start, interpreter->bias + entry.end};
    return true;
}

/* A thread's vector of TLS blocks has two words for each module in glibc, and one in musl. */
static uint64_t tls_slot_size(int32_t pid)
{
    struct procfs_maps maps = {0};
    uint64_t size = procfs_maps_read(pid, &maps) == 0 && maps.mappings.count ? 16 : 0;
    vec_each (mapping, &maps.mappings)
        if (strstr(mapping->path, "/ld-musl-") || strstr(mapping->path, "-musl/libc.so"))
            size = 8;
    procfs_maps_free(&maps);
    return size;
}

/* The GOT's entries are 0 until the dynamic linker has filled them in. */
static int find_context_pointer(const struct interpreter *interpreter,
                                const struct runtime_thread *thread, struct ruby_image *image)
{
    struct ruby_code code = ruby_code_of(interpreter->object, "rb_thread_current");
    struct ruby_tls_load load = ruby_code_tls_load(&code);
    uint64_t entry = interpreter->bias + load.got_entry;
    switch (load.access) {
    case RUBY_TLS_BY_MODULE:
        image->tls_slot = remote_word(thread->memory, entry) * tls_slot_size(thread->pid);
        image->tls_offset = remote_word(thread->memory, entry + 8) + (uint64_t)load.offset;
        return image->tls_slot ? 0 : -EAGAIN;
    case RUBY_TLS_BY_GOT_OFFSET:
        /* The descriptor of a library that was loaded late can hold a pointer instead. */
        image->tls_offset = remote_word(thread->memory, entry);
        return !image->tls_offset ? -EAGAIN : (int64_t)image->tls_offset < 0 ? 0 : -ENOTSUP;
    case RUBY_TLS_BY_OFFSET:
        image->tls_offset = (uint64_t)load.offset;
        return 0;
    default:
        return -ENOTSUP;
    }
}

static bool text_is(struct walk *walk, struct ruby_text text, const char *expected)
{
    char bytes[32];
    return text.size == strlen(expected) && text.size <= sizeof bytes &&
           walk_read(walk, bytes, text.address, (uint32_t)text.size) &&
           !memcmp(bytes, expected, text.size);
}

static bool symbol_is(struct walk *walk, uint64_t serial, const char *name)
{
    struct ruby_text text;
    return ruby_symbol_name(walk, serial, &text, false) && text_is(walk, text, name);
}

static uint64_t serial_of_early_symbol(struct walk *walk, const char *name)
{
    for (uint64_t serial = 1; serial < EARLY_SYMBOLS; serial++)
        if (symbol_is(walk, serial, name))
            return serial;
    return 0;
}

/* rb_id2str refers to the table or to one of its fields. An operator's serial is its character. */
static bool find_symbols(const struct interpreter *interpreter, struct walk *walk)
{
    struct ruby_image *image = (struct ruby_image *)walk->layout;
    uint64_t references[MAX_DATA_REFERENCES];
    size_t count = ruby_code_data_references(interpreter->object, "rb_id2str", references);
    for (size_t i = 0; i < count * 2; i++) {
        image->symbols = interpreter->bias + references[i / 2] -
                         i % 2 * offsetof(struct cruby_symbols, by_serial);
        if (symbol_is(walk, '+', "+") && symbol_is(walk, '<', "<"))
            return true;
    }
    return false;
}

static uint64_t exported_word(const struct interpreter *interpreter, struct walk *walk,
                              const char *name)
{
    struct object_export variable;
    if (!object_find_export(interpreter->object, name, &variable))
        return 0;
    return walk_word(walk, interpreter->bias + variable.address);
}

static bool class_is(struct walk *walk, uint64_t klass, const char *name)
{
    struct ruby_owner owner;
    return ruby_owner_of(walk, klass, &owner) && text_is(walk, owner.name, name);
}

/* Checks the layout of classes against one whose name is known. */
static bool find_class_names(const struct interpreter *interpreter, struct walk *walk)
{
    struct ruby_image *image = (struct ruby_image *)walk->layout;
    uint64_t klass = exported_word(interpreter, walk, "rb_cThread");
    if (image->layout.class_names != RUBY_NAMES_IN_FIELDS) {
        image->class_path_serial = serial_of_early_symbol(walk, "__classpath__");
        image->attached_serial = serial_of_early_symbol(walk, "__attached__");
    }
    if (image->layout.class_names != RUBY_NAMES_BY_SHAPE)
        return class_is(walk, klass, "Thread");
    /* The VM points to the array of shapes, and next to the root shape, which is its first. */
    uint64_t vm[VM_WORDS];
    if (!walk_read(walk, vm, exported_word(interpreter, walk, "ruby_current_vm_ptr"), sizeof vm))
        return false;
    for (size_t i = 0; i + 1 < VM_WORDS; i++) {
        image->shapes = vm[i];
        if (vm[i] && vm[i] == vm[i + 1] && class_is(walk, klass, "Thread"))
            return true;
    }
    return false;
}

struct opening {
    struct interpreter *interpreter;
    int result;
};

static bool find_names(struct walk *walk, void *context)
{
    struct opening *opening = context;
    struct interpreter *interpreter = opening->interpreter;
    /* Ruby defines this class late in its start, after all that is looked for here. */
    bool has_started = exported_word(interpreter, walk, "rb_cComplex");
    if (!find_symbols(interpreter, walk) || !find_class_names(interpreter, walk)) {
        opening->result = has_started ? -ENOTSUP : -EAGAIN;
        return false;
    }
    memcpy(interpreter->layout, walk->layout, sizeof interpreter->layout);
    return true;
}

static int ruby_open(struct interpreter *interpreter, const struct runtime_thread *thread)
{
    struct ruby_image *image = (struct ruby_image *)interpreter->layout;
    const struct ruby_layout *layout = read_version(interpreter);
    if (!layout || object_machine(interpreter->object) != EM_X86_64 || !find_loop(interpreter))
        return -ENOTSUP;
    *image = (struct ruby_image){.layout = *layout, .bias = interpreter->bias};
    struct opening opening = {interpreter, find_context_pointer(interpreter, thread, image)};
    if (!opening.result && chain_with_walk(interpreter, thread->memory, find_names, &opening))
        interpreter->state = ruby_import_roots(thread->pid);
    return opening.result;
}

const struct runtime ruby_runtime = {
    .name = "ruby",
    .language = SCRIPT_RUBY,
    .symbols = {"ruby_version"},
    .supported = "3.1 to 3.4 on x86-64",
    .open = ruby_open,
    .walk_start = ruby_walk_start,
    .walk_step = ruby_walk_step,
    .describe = ruby_describe,
    .place = ruby_place,
    .witnesses = ruby_witnesses,
    .jit_rule = yjit_frame_rule,
};
