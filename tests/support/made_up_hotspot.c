#include "made_up_hotspot.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Every struct has room for every field, and the static ones are those of a struct at 0. */
#define STRUCT_SIZE UINT64_C(512)
#define SEGMENT_SHIFT 11
#define SEGMENTS 6
#define ENTRY_SIZE UINT64_C(40)
#define REGISTER_MASK 0x2801e3 /* of struct made_up_registers */
#define BYTES(text) text, sizeof(text) - 1

static const struct {
    const char *name;
    uint64_t value;
} exports[] = {{"Structs", 0},
               {"Types", 0},
               {"IntConstants", 0},
               {"StructEntryArrayStride", ENTRY_SIZE},
               {"TypeEntryArrayStride", ENTRY_SIZE},
               {"IntConstantEntryArrayStride", ENTRY_SIZE},
               {"StructEntryFieldNameOffset", 8},
               {"StructEntryTypeStringOffset", 16},
               {"StructEntryOffsetOffset", 24},
               {"StructEntryAddressOffset", 24},
               {"StructEntryIsStaticOffset", 32},
               {"TypeEntrySizeOffset", 24},
               {"IntConstantEntryValueOffset", 24}};

static int read_made_up(struct remote *remote, void *into, uint64_t address, size_t size)
{
    const struct made_up_vm *vm = (const struct made_up_vm *)remote;
    if (address < 8 || address + size > vm->used)
        return -EFAULT;
    memcpy(into, vm->bytes + address, size);
    return 0;
}

static uint64_t allocate(struct made_up_vm *vm, uint64_t size)
{
    uint64_t address = vm->used;
    vm->used += (size + 7) / 8 * 8;
    if (vm->used > sizeof vm->bytes)
        abort();
    return address;
}

static void put(struct made_up_vm *vm, uint64_t address, uint64_t value)
{
    memcpy(vm->bytes + address, &value, sizeof value);
}

static uint64_t new_text(struct made_up_vm *vm, const char *text, size_t length)
{
    uint64_t address = allocate(vm, length + 1);
    memcpy(vm->bytes + address, text, length);
    return address;
}

static uint64_t offset_of(enum made_up_field field)
{
    /* It and the heap's memory are structs within the heap's. */
    return 8 + 8 * (uint64_t)field + (field == FIELD_heap_segment_map ? STRUCT_SIZE : 0);
}

void made_up_vm_set(struct made_up_vm *vm, uint64_t base, enum made_up_field field, uint64_t value)
{
    put(vm, base + offset_of(field), value);
}

#define SET(base, field, value) made_up_vm_set(vm, base, FIELD_##field, value)

/* NULL where the version lacks the field. */
static const char *type_of(enum made_up_field field, unsigned major)
{
    switch (field) {
    case FIELD_code_begin:
    case FIELD_metadata_offset:
    case FIELD_dependencies_offset:
        return major < 25 ? "address" : NULL;
    case FIELD_code_offset:
    case FIELD_immutable_data:
    case FIELD_mutable_data:
    case FIELD_relocation_size:
        return major < 25 ? NULL : "int";
    case FIELD_verified_entry:
    case FIELD_deopt_handler:
    case FIELD_scopes:
        return major < 25 ? "address" : "int";
    default:
        return "address";
    }
}

static void put_field(struct made_up_vm *vm, uint64_t entry, const char *name, const char *type,
                      uint64_t offset)
{
    const char *member = strrchr(name, ':') + 1;
    put(vm, entry, new_text(vm, name, (size_t)(member - name) - 2));
    put(vm, entry + 8, new_text(vm, member, strlen(member)));
    put(vm, entry + 16, new_text(vm, type, strlen(type)));
    put(vm, entry + 24, offset);
}

static void build_tables(struct made_up_vm *vm, uint64_t stub_variable)
{
#define X(name, is_required, ...) {__VA_ARGS__},
    static const char *const fields[][2] = {HOTSPOT_FIELDS(X)};
#undef X
#define X(name, ...) {__VA_ARGS__},
    static const char *const numbers[][2] = {HOTSPOT_NUMBERS(X)};
#undef X
    vm->exports = allocate(vm, 8 * COUNT_OF(exports));
    for (size_t i = 0; i < COUNT_OF(exports); i++)
        put(vm, vm->exports + 8 * i, exports[i].value);

    uint64_t entry = allocate(vm, ENTRY_SIZE * (COUNT_OF(fields) + 2));
    put(vm, vm->exports, entry);
    put_field(vm, entry, "StubRoutines::_jbyte_arraycopy", "address", stub_variable);
    for (enum made_up_field field = 0; field < COUNT_OF(fields); field++) {
        const char *type = type_of(field, vm->major);
        if (type)
            put_field(vm, entry += ENTRY_SIZE, fields[field][0], type, offset_of(field));
    }

    entry = allocate(vm, ENTRY_SIZE * (COUNT_OF(numbers) + 1));
    put(vm, vm->exports + 8, entry);
    put(vm, vm->exports + 16, entry);
    for (size_t i = 0; i < COUNT_OF(numbers); i++, entry += ENTRY_SIZE) {
        const char *name = numbers[i][0];
        put(vm, entry, new_text(vm, name, strlen(name)));
        put(vm, entry + 24,
            strstr(name, "last_sp")                            ? (uint64_t)-2
            : strstr(name, "sender_sp") || strstr(name, "Bci") ? (uint64_t)-1
                                                               : STRUCT_SIZE);
    }
}

static uint64_t new_symbol(struct made_up_vm *vm, const char *text)
{
    uint64_t symbol = allocate(vm, 16 + strlen(text)) - offset_of(FIELD_symbol_length);
    SET(symbol, symbol_length, strlen(text));
    memcpy(vm->bytes + symbol + offset_of(FIELD_symbol_body), text, strlen(text) + 1);
    return symbol;
}

static uint64_t put_number(struct made_up_vm *vm, uint64_t at, unsigned number)
{
    unsigned excluded = vm->major >= 20, low = 192 - excluded;
    for (; number >= low; number = (number - low) / 64)
        vm->bytes[at++] = (uint8_t)(192 + (number - low) % 64);
    vm->bytes[at] = (uint8_t)(number + excluded);
    return at + 1;
}

uint64_t made_up_method(struct made_up_vm *vm, const char *class, const char *name, unsigned line)
{
    enum {
        CODE_SIZE = 8
    };
    /* It is its own ConstMethod and class. */
    uint64_t method = allocate(vm, STRUCT_SIZE + CODE_SIZE + 16),
             pool = allocate(vm, STRUCT_SIZE + 32);
    SET(method, const_method, method);
    SET(method, constants, pool);
    SET(method, code_size, CODE_SIZE);
    SET(method, method_flags, STRUCT_SIZE);
    SET(method, name_index, 1);
    SET(method, signature_index, 2);
    SET(method, class_source_index, 3);
    SET(method, class_name, new_symbol(vm, class));
    SET(pool, pool_holder, method);
    const char *constants[] = {name, "(I[[Ljava/lang/String;)V", "Shop.java"};
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        put(vm, pool + STRUCT_SIZE + 8 * (i + 1), new_symbol(vm, constants[i]));
    uint64_t at = method + STRUCT_SIZE + CODE_SIZE;
    for (unsigned i = 0; i < 2; i++) {
        vm->bytes[at++] = 0xff;
        at = put_number(vm, put_number(vm, at, 2 * 3 * i), 2 * (i ? 300 : line));
    }
    return method;
}

/* Returns its code. */
static uint64_t new_blob(struct made_up_vm *vm, uint64_t segment, const char *name,
                         const char *code, size_t size)
{
    uint64_t block = vm->heap + (segment << SEGMENT_SHIFT), blob = block + STRUCT_SIZE;
    SET(block, block_is_used, 1);
    SET(blob, blob_name, new_text(vm, name, strlen(name)));
    SET(blob, blob_size, 3 * STRUCT_SIZE);
    memset(vm->bytes + blob + STRUCT_SIZE, 0x90, 2 * STRUCT_SIZE);
    memcpy(vm->bytes + blob + STRUCT_SIZE, code, size);
    return blob + STRUCT_SIZE;
}

static void build_nmethod(struct made_up_vm *vm)
{
    uint64_t code = vm->code =
        new_blob(vm, 0, "nmethod",
                 BYTES("\x89\x84\x24\0\0\0\0\x55\x48\x83\xec\x10" /* the prologue */
                       "\x90\x90\x90\x90\xe8\xeb\x07\0\0"         /* a call of the next blob */
                       "\x48\x83\xc4\x10\x5d\x49\x3b\xa7\0\0\0\0\x0f\x87\0\0\0\0\xc3"));
    uint64_t blob = vm->nmethod = code - STRUCT_SIZE;
    uint64_t pcs = allocate(vm, STRUCT_SIZE), scopes = allocate(vm, 16);
    uint64_t metadata = allocate(vm, 16), total = made_up_method(vm, "shop/Cart", "total", 20);
    put(vm, metadata, total);
    put(vm, metadata + 8, made_up_method(vm, "shop/Item", "price", 30));
    /* Each is its caller's scope, a method, and one more than the bytecode's index. */
    const unsigned numbers[] = {0, 0, 1, 4, 1, 2, 1};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        put_number(vm, scopes + i, numbers[i]);
    SET(pcs, pc_offset, MADE_UP_CALL_RETURN);
    SET(pcs, pc_scope, 4);

    bool has_offsets = vm->major >= 25;
    SET(blob, compiled_method, total);
    SET(blob, compile_id, 1);
    SET(blob, frame_size, 4);
    SET(blob, frame_complete, MADE_UP_BODY);
    SET(blob, original_pc, 8);
    SET(blob, code_begin, code);
    SET(blob, code_offset, code - blob);
    SET(blob, verified_entry, has_offsets ? 0 : code);
    SET(blob, deopt_handler, code + MADE_UP_DEOPT_HANDLER - (has_offsets ? blob : 0));
    SET(blob, immutable_data, pcs);
    SET(blob, pcs_offset, has_offsets ? 0 : pcs - blob);
    SET(blob, scopes, scopes - (has_offsets ? pcs : 0));
    SET(blob, dependencies_offset, scopes - blob);
    SET(blob, metadata_offset, metadata - blob);
    SET(blob, mutable_data, metadata);
}

/* Returns an address that calls return to. */
static uint64_t build_interpreter(struct made_up_vm *vm)
{
    static const char code[] = "\x58\x50\x55\x48\x8b\xec\x41\x55\x90\x90"
                               "\xc9\x41\x5d\x48\x8b\xe3\x41\xff\xe5";
    uint64_t codelet = new_blob(vm, 2, "Interpreter", "", 0), queue = allocate(vm, STRUCT_SIZE);
    memcpy(vm->bytes + codelet + STRUCT_SIZE, code, sizeof code);
    SET(0, interpreter, queue);
    SET(queue, queue_buffer, codelet);
    SET(queue, queue_end, STRUCT_SIZE + 32);
    SET(codelet, codelet_size, STRUCT_SIZE + 32);
    SET(codelet, codelet_description,
        new_text(vm, BYTES("method entry point (kind = zerolocals)")));
    return codelet + STRUCT_SIZE + 128;
}

void made_up_vm_build(struct made_up_vm *vm, unsigned major)
{
    memset(vm, 0, sizeof *vm);
    vm->remote.read = read_made_up;
    vm->major = major;
    allocate(vm, STRUCT_SIZE);
    SET(0, major_version, major);
    SET(0, release, new_text(vm, BYTES("1.2.3+4")));

    vm->heap = allocate(vm, SEGMENTS << SEGMENT_SHIFT);
    uint64_t heap = allocate(vm, 2 * STRUCT_SIZE), list = allocate(vm, STRUCT_SIZE);
    SET(0, heaps, list);
    SET(list, array_length, 1);
    SET(list, array_items, list);
    put(vm, list, heap);
    SET(heap, heap_segment_shift, SEGMENT_SHIFT);
    SET(heap + offset_of(FIELD_heap_memory), space_start, vm->heap);
    SET(heap + offset_of(FIELD_heap_memory), space_end, vm->heap + (SEGMENTS << SEGMENT_SHIFT));
    SET(heap + offset_of(FIELD_heap_segment_map), space_start, allocate(vm, SEGMENTS));

    build_nmethod(vm);
    uint64_t stub = new_blob(vm, 1, "StubRoutines (2)", BYTES("\x55\x48\x8b\xec\x90\xc9\xc3"));
    uint64_t stub_variable = allocate(vm, 8), call_stub_return = stub + STRUCT_SIZE;
    put(vm, stub_variable, stub);
    memcpy(vm->bytes + call_stub_return - 2, "\xff\xd6", 3);
    SET(0, call_stub_return, call_stub_return);
    uint64_t interpreter_return = build_interpreter(vm);
    new_blob(vm, 3, "I2C/C2I adapters", "", 0);
    new_blob(vm, 4, "vtable chunks", "", 0);
    SET(new_blob(vm, 5, "RuntimeStub", BYTES("\x49\x8b\xa7")) - STRUCT_SIZE, frame_size, 2);
    build_tables(vm, stub_variable);

    enum {
        COMPILED = 8,     /* the stack pointer */
        INTERPRETED = 22, /* the frame pointer */
    };
    vm->main = made_up_method(vm, "shop/Main", "main", 10);
    vm->registers = (struct made_up_registers){.ip = vm->code + MADE_UP_BODY,
                                               .sp = MADE_UP_STACK + UINT64_C(8) * COMPILED};
    vm->stack[COMPILED + 2] = MADE_UP_STACK + UINT64_C(8) * INTERPRETED;
    vm->stack[COMPILED + 3] = interpreter_return;
    vm->stack[INTERPRETED - 8] = vm->main + STRUCT_SIZE + 3;
    vm->stack[INTERPRETED - 3] = vm->main;
    vm->stack[INTERPRETED - 1] = MADE_UP_STACK + UINT64_C(8) * (INTERPRETED + 2);
    vm->stack[INTERPRETED + 1] = call_stub_return;
}

static uint64_t find_export(void *context, const char *name)
{
    const struct made_up_vm *vm = context;
    for (size_t i = 0; i < COUNT_OF(exports); i++)
        if (strcmp(name + strlen("gHotSpotVM"), exports[i].name) == 0)
            return vm->exports + 8 * i;
    return 0;
}

int made_up_vm_open(struct made_up_vm *vm, struct hotspot_layout *layout)
{
    memset(layout, 0, sizeof *layout);
    return hotspot_layout_read(layout, &vm->remote, find_export, vm);
}

struct printing_walk {
    struct hotspot_process *process;
    struct stack_step step;
    FILE *out;
};

static enum owned_result print_step(void *context, struct owned_frame *frame)
{
    struct printing_walk *walk = context;
    walk->step.frame = frame;
    walk->step.functions.count = 0;
    enum owned_result result = hotspot_step(walk->process, &walk->step);
    vec_each (function, &walk->step.functions) {
        struct script_function script;
        if (!object_script_function(function->object, &script))
            abort();
        fprintf(walk->out, "%.*s:%" PRIu32 ";", (int)strcspn(script.name, "("), script.name,
                (uint32_t)(function->address & ~SCRIPT_INLINED));
    }
    fputs(walk->step.functions.count ? "" : "?;", walk->out);
    return result;
}

enum stack_cut made_up_vm_unwind(struct made_up_vm *vm, struct hotspot_process *process,
                                 uint64_t time, uint64_t read_at, char *text, size_t size)
{
    static struct object_store *store;
    static struct address_space *space;
    static struct unwinder *unwinder;
    if (!store) {
        store = object_store_new(&(struct object_store_options){.recorded = true});
        space = address_space_new(store, 1);
        struct mmap_record code = {.size = sizeof vm->bytes, .executable = true, .path = ""};
        address_space_add(space, &code, 0);
        unwinder = unwinder_new(store, UNWIND_AUTO);
    }
    struct printing_walk walk = {
        process,
        {.store = store, .pid = 1, .memory = &vm->remote, .time = time, .read_at = read_at},
        fmemopen(text, size, "w")};
    unwinder_set_owner(unwinder, print_step, &walk);
    /* The copy begins at the stack pointer. */
    size_t skipped = MIN(vm->registers.sp - MADE_UP_STACK, sizeof vm->stack) & ~UINT64_C(7);
    struct record record = {.time = time,
                            .sample = {.registers = &vm->registers.ax,
                                       .register_mask = REGISTER_MASK,
                                       .register_abi = PERF_SAMPLE_REGS_ABI_64,
                                       .stack = (const uint8_t *)vm->stack + skipped,
                                       .stack_size = sizeof vm->stack - skipped,
                                       .stack_capacity = 4096}};
    enum stack_cut cut = unwind_sample(unwinder, &record, space).cut;
    fclose(walk.out);
    vec_free(&walk.step.functions);
    return cut;
}
