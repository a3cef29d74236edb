#include "methods.h"

#include "../lifetime.h"
#include "stream.h"

#include <symtop/map.h>

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define MAX_METHODS 32768
#define MAX_LINES 2048
#define SYMBOL_SIZE 512
#define LONG_LINE_STEP 0xff

struct bytecode_line {
    uint32_t bci, line;
};

struct java_method {
    struct object *object;
    uint64_t identity; /* a hash of its names */
    uint64_t bytecodes, code_size;
    struct lifetime lifetime;
    VEC(struct bytecode_line) lines; /* in no order */
};

struct java_methods {
    const struct hotspot_layout *layout;
    struct map by_address;
    uint64_t wary_until;
};

struct method_names {
    uint64_t const_method, code_size, pool, holder;
    char class[SYMBOL_SIZE], name[SYMBOL_SIZE], signature[SYMBOL_SIZE];
};

struct java_methods *java_methods_new(const struct hotspot_layout *layout)
{
    struct java_methods *methods = mem_zalloc(1, sizeof *methods);
    methods->layout = layout;
    return methods;
}

static void free_method(struct java_method *method)
{
    object_unuse(method->object);
    vec_free(&method->lines);
    free(method);
}

static void forget_methods(struct java_methods *methods)
{
    map_each (slot, &methods->by_address)
        free_method((struct java_method *)(uintptr_t)slot->value);
    map_free(&methods->by_address);
    methods->by_address = (struct map){0};
}

void java_methods_free(struct java_methods *methods)
{
    forget_methods(methods);
    free(methods);
}

/* The VM's symbols hold no zero byte, which freed memory mostly does. */
static bool read_symbol(const struct hotspot_layout *layout, struct remote *memory, uint64_t symbol,
                        char text[SYMBOL_SIZE])
{
    size_t length = MIN(vm_read(memory, symbol, layout->symbol_length), SYMBOL_SIZE - 1);
    text[length] = '\0';
    return length && remote_read(memory, text, symbol + layout->symbol_body.offset, length) &&
           strlen(text) == length;
}

static bool read_constant(const struct hotspot_layout *layout, struct remote *memory, uint64_t pool,
                          uint64_t index, char text[SYMBOL_SIZE])
{
    return index &&
           read_symbol(layout, memory,
                       remote_word(memory, pool + (uint64_t)layout->pool_size + index * 8), text);
}

static bool read_names(const struct hotspot_layout *layout, struct remote *memory, uint64_t method,
                       struct method_names *names)
{
    uint64_t body = names->const_method = vm_read(memory, method, layout->const_method);
    uint64_t pool = names->pool = vm_read(memory, body, layout->constants);
    names->code_size = vm_read(memory, body, layout->code_size);
    names->holder = vm_read(memory, pool, layout->pool_holder);
    return read_constant(layout, memory, pool, vm_read(memory, body, layout->name_index),
                         names->name) &&
           read_constant(layout, memory, pool, vm_read(memory, body, layout->signature_index),
                         names->signature) &&
           *names->signature == '(' &&
           read_symbol(layout, memory, vm_read(memory, names->holder, layout->class_name),
                       names->class);
}

static uint64_t identity_of(const struct method_names *names)
{
    uint64_t parts[] = {names->const_method, names->code_size,
                        hash_bytes(names->class, strlen(names->class)),
                        hash_bytes(names->name, strlen(names->name)),
                        hash_bytes(names->signature, strlen(names->signature))};
    return hash_bytes(parts, sizeof parts);
}

/* A hidden class's name ends in its address, and a lambda's has a serial number before that. Both
 * differ from one process to the next. */
static void drop_serial_numbers(char *class)
{
    char *address = strstr(class, "+0x"), *lambda = strstr(class, "$$Lambda$");
    if (address)
        *address = '\0';
    if (lambda && isdigit((unsigned char)lambda[strlen("$$Lambda$")]))
        lambda[strlen("$$Lambda")] = '\0';
}

/* "(I[Ljava/lang/String;)V" as "(int, java/lang/String[])". */
static void print_parameters(FILE *out, const char *signature)
{
    static const char codes[] = "BCDFIJSZ";
    static const char *const primitives[] = {"byte", "char", "double", "float",
                                             "int",  "long", "short",  "boolean"};
    fputc('(', out);
    for (const char *at = signature + 1; *at && *at != ')';) {
        fputs(at > signature + 1 ? ", " : "", out);
        size_t dimensions = strspn(at, "[");
        at += dimensions;
        const char *code = *at ? strchr(codes, *at) : NULL;
        if (code) {
            fputs(primitives[code - codes], out);
        } else if (*at) {
            size_t length = strcspn(++at, ";");
            fwrite(at, 1, length, out);
            at += length;
        }
        at += *at != '\0';
        while (dimensions--)
            fputs("[]", out);
    }
    fputc(')', out);
}

static struct object *new_object(const struct hotspot_layout *layout, const struct stack_step *step,
                                 struct method_names *names)
{
    char name[4 * SYMBOL_SIZE] = "", source[SYMBOL_SIZE], path[2 * SYMBOL_SIZE] = "";
    uint64_t source_index = vm_read(step->memory, names->pool, layout->pool_source_index) |
                            vm_read(step->memory, names->holder, layout->class_source_index);
    const char *slash = strrchr(names->class, '/');
    if (read_constant(layout, step->memory, names->pool, source_index, source))
        snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - names->class) : 0,
                 names->class, source);
    drop_serial_numbers(names->class);
    FILE *out = fmemopen(name, sizeof name - 1, "w");
    if (out) {
        fprintf(out, "%s.%s", names->class, names->name);
        print_parameters(out, names->signature);
        fclose(out);
    }
    for (char *at = name; (at = strchr(at, '/'));)
        *at = '.';
    struct script_function function = {
        .runtime = SCRIPT_JAVA, .name = name, .path = path, .pid = step->pid};
    return object_store_script(step->store, &function);
}

/* The table follows the bytecodes. Most steps fit a byte: five bits of index, and three of line. */
static void read_lines(const struct hotspot_layout *layout, struct remote *memory,
                       struct java_method *method)
{
    struct vm_stream stream = {layout, memory, method->bytecodes + method->code_size, false};
    struct bytecode_line at = {0};
    for (uint8_t byte; (byte = vm_stream_byte(&stream));) {
        at.bci += byte == LONG_LINE_STEP ? vm_stream_signed(&stream) : byte >> 3U;
        at.line += byte == LONG_LINE_STEP ? vm_stream_signed(&stream) : byte & 7U;
        if (method->lines.count == MAX_LINES || at.line > UINT16_MAX) {
            stream.has_failed = true;
            break;
        }
        vec_push(&method->lines, at);
    }
    if (stream.has_failed)
        method->lines.count = 0;
    vec_trim(&method->lines);
}

static struct java_method *new_method(const struct hotspot_layout *layout,
                                      const struct stack_step *step, uint64_t address,
                                      struct method_names *names)
{
    struct remote *memory = step->memory;
    struct java_method *method = mem_zalloc(1, sizeof *method);
    method->identity = identity_of(names);
    method->object = new_object(layout, step, names);
    method->bytecodes = names->const_method + (uint64_t)layout->const_method_size;
    method->code_size = names->code_size;
    /* Nothing in the archive of shared classes is ever freed. */
    bool is_shared = address >= vm_read(memory, 0, layout->shared_start) &&
                     address < vm_read(memory, 0, layout->shared_end);
    method->lifetime = is_shared ? (struct lifetime){0, TIME_NEVER}
                                 : (struct lifetime){step->read_at, step->read_at};
    if (vm_read(memory, names->const_method, layout->method_flags) & (uint64_t)layout->has_lines)
        read_lines(layout, memory, method);
    return method;
}

const struct java_method *java_methods_find(struct java_methods *methods,
                                            const struct stack_step *step, uint64_t address)
{
    const struct hotspot_layout *layout = methods->layout;
    struct java_method *method = map_get_pointer(&methods->by_address, address);
    if (method && method->lifetime.last_read > step->time)
        return method;
    struct method_names names;
    bool is_there = read_names(layout, step->memory, address, &names);
    if (method && is_there && method->identity == identity_of(&names)) {
        method->lifetime.last_read = step->read_at;
        return method;
    }
    /* The last samples of a process are read when it has ended. */
    if (!is_there && !vm_read(step->memory, 0, layout->call_stub_return))
        return method;
    if (method) {
        lifetime_end(method->lifetime, step, &methods->wary_until);
        map_remove(&methods->by_address, address);
        free_method(method);
    }
    if (!is_there)
        return NULL;
    if (methods->by_address.count == MAX_METHODS)
        forget_methods(methods);
    method = new_method(layout, step, address, &names);
    map_put_pointer(&methods->by_address, address, method);
    return method;
}

bool java_methods_trust(const struct java_methods *methods, const struct stack_step *step,
                        const struct java_method *method)
{
    return lifetime_covers(method->lifetime, step, methods->wary_until);
}

uint32_t java_method_bci(const struct java_method *method, uint64_t address)
{
    if (!method->code_size)
        return !address || address == method->bytecodes ? 0 : NO_BCI;
    return address - method->bytecodes < method->code_size ? (uint32_t)(address - method->bytecodes)
                                                           : NO_BCI;
}

struct frame java_method_frame(const struct java_method *method, uint32_t bci)
{
    struct bytecode_line best = {0};
    vec_each (line, &method->lines)
        if (bci != NO_BCI && line->bci <= bci && line->bci >= best.bci)
            best = *line;
    return (struct frame){method->object, best.line};
}

struct object *java_stub_object(const struct stack_step *step, const char *name)
{
    char label[80];
    snprintf(label, sizeof label, "[%.*s]", (int)strcspn(name, "("), name);
    struct script_function function = {.runtime = SCRIPT_JAVA, .name = label};
    return object_store_script(step->store, &function);
}
