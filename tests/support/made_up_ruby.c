#include "made_up_ruby.h"

#include "../../src/runtimes/ruby/function.h"
#include "../../src/runtimes/ruby/ruby.h"

#include <errno.h>
#include <string.h>

#define NIL 8
#define MAX_SHAPES 64
#define TLS_MODULE 2
#define LOOP 0x7000000
#define STORE(ruby, ...) made_up_ruby_copy(ruby, &(__VA_ARGS__), sizeof(__VA_ARGS__))

static int read_bytes(struct remote *remote, void *into, uint64_t address, size_t size)
{
    struct made_up_ruby *ruby = (struct made_up_ruby *)remote;
    if (address < MADE_UP_FIRST_ADDRESS || address + size > ruby->used)
        return -EFAULT;
    memcpy(into, ruby->bytes + address, size);
    return 0;
}

static struct ruby_image *image_of(struct made_up_ruby *ruby)
{
    return (struct ruby_image *)ruby->interpreter.layout;
}

static void *at(struct made_up_ruby *ruby, uint64_t address)
{
    return ruby->bytes + address;
}

static void set_word(struct made_up_ruby *ruby, uint64_t address, uint64_t value)
{
    memcpy(at(ruby, address), &value, sizeof value);
}

static uint64_t allocate(struct made_up_ruby *ruby, size_t size)
{
    uint64_t address = ruby->used;
    ruby->used += (size + 7) / 8 * 8;
    if (ruby->used > sizeof ruby->bytes)
        abort();
    return address;
}

uint64_t made_up_ruby_copy(struct made_up_ruby *ruby, const void *bytes, size_t size)
{
    uint64_t address = allocate(ruby, size);
    memcpy(at(ruby, address), bytes, size);
    return address;
}

uint64_t made_up_ruby_string(struct made_up_ruby *ruby, const char *text)
{
    const struct ruby_layout *layout = &image_of(ruby)->layout;
    uint64_t length = strlen(text);
    if (length > 15)
        return STORE(ruby, (struct cruby_string){CRUBY_STRING | CRUBY_STRING_ON_HEAP, 0, length,
                                                 made_up_ruby_copy(ruby, text, length)});
    uint64_t address = allocate(ruby, 40);
    uint64_t in_flags = length << CRUBY_STRING_LENGTH_SHIFT & layout->string_length_mask;
    *(struct cruby_string *)at(ruby, address) =
        (struct cruby_string){CRUBY_STRING | in_flags, 0, length, 0};
    memcpy(at(ruby, address + layout->string_embedded), text, length + 1);
    return address;
}

static uint64_t pair(struct made_up_ruby *ruby, uint64_t first, uint64_t second)
{
    uint64_t flags = CRUBY_ARRAY | CRUBY_ARRAY_EMBEDDED | 2 << CRUBY_ARRAY_LENGTH_SHIFT;
    return STORE(ruby, (struct cruby_array){flags, 0, first, second, 0});
}

/* Returns its ID. All are in the table's second chunk. */
static uint64_t symbol(struct made_up_ruby *ruby, const char *name)
{
    set_word(ruby, ruby->symbol_chunk + ruby->symbol_count * 16, made_up_ruby_string(ruby, name));
    return (SYMBOLS_PER_CHUNK + ruby->symbol_count++) << ID_SERIAL_SHIFT;
}

struct made_up_ruby *made_up_ruby_new(const struct ruby_layout *layout, size_t frames)
{
    struct made_up_ruby *ruby = mem_zalloc(1, sizeof *ruby);
    struct ruby_image *image = image_of(ruby);
    ruby->memory.read = read_bytes;
    ruby->used = MADE_UP_FIRST_ADDRESS;
    *image = (struct ruby_image){.layout = *layout, .tls_slot = TLS_MODULE * 16UL, .tls_offset = 8};

    uint64_t size = (frames + 1) * layout->frame_size, stack = allocate(ruby, size);
    uint64_t context = STORE(ruby, (struct cruby_context){stack, size / 8, stack + size});
    uint64_t block = STORE(ruby, (uint64_t[]){0, context});
    uint64_t blocks = STORE(ruby, (uint64_t[]){0, 0, 0, 0, block});
    ruby->context = at(ruby, context);
    ruby->thread_pointer = STORE(ruby, (uint64_t[]){0, blocks});
    made_up_ruby_push(ruby, CRUBY_FRAME_DUMMY | CRUBY_FRAME_FINISH, 0, 0, NULL);

    uint64_t words = MIN(frames + 16, SYMBOLS_PER_CHUNK) * 2;
    ruby->symbol_chunk = allocate(ruby, words * 8);
    uint64_t chunk =
        STORE(ruby, (struct cruby_array){CRUBY_ARRAY, 0, words, 0, ruby->symbol_chunk});
    image->symbols = STORE(ruby, (struct cruby_symbols){.by_serial = pair(ruby, NIL, chunk)});
    image->bias = image->symbols;
    image->class_path_serial = symbol(ruby, "__classpath__") >> ID_SERIAL_SHIFT;
    image->attached_serial = symbol(ruby, "__attached__") >> ID_SERIAL_SHIFT;
    image->shapes = allocate(ruby, MAX_SHAPES * sizeof(struct cruby_shape));
    ruby->shape_count = 1;
    return ruby;
}

void made_up_ruby_free(struct made_up_ruby *ruby)
{
    vec_free(&ruby->chain.frames);
    free(ruby);
}

/* Before 3.3 the field is a hidden variable, here the second of three. */
static uint64_t class_with(struct made_up_ruby *ruby, uint64_t flags, uint64_t serial,
                           uint64_t field, uint64_t value)
{
    const struct ruby_image *image = image_of(ruby);
    const struct ruby_layout *layout = &image->layout;
    uint64_t klass = allocate(ruby, 160);
    uint64_t ids[] = {1, value ? serial << ID_SERIAL_SHIFT : 2, 3}, values[] = {NIL, value, NIL};
    if (layout->class_names == RUBY_NAMES_IN_TABLE) {
        struct cruby_hash_table table = {.end = COUNT_OF(ids), .entries = ruby->used};
        for (size_t i = 0; i < COUNT_OF(ids); i++)
            STORE(ruby, (struct cruby_hash_entry){i, ids[i], values[i]});
        uint64_t extension = allocate(ruby, layout->class_variables + 8U);
        set_word(ruby, extension + layout->class_variables, STORE(ruby, table));
        set_word(ruby, klass + layout->class_extension, extension);
    } else if (layout->class_names == RUBY_NAMES_BY_SHAPE) {
        struct cruby_shape *shapes = at(ruby, image->shapes);
        uint32_t shape = 0;
        for (uint32_t i = 0; i < COUNT_OF(ids) && ruby->shape_count < MAX_SHAPES; i++) {
            shapes[ruby->shape_count] = (struct cruby_shape){.name_id = ids[i],
                                                             .variable_count = i + 1,
                                                             .type = SHAPE_OF_VARIABLE,
                                                             .parent = shape};
            shape = (uint32_t)ruby->shape_count++;
        }
        flags |= (uint64_t)shape << 32;
        set_word(ruby, klass + layout->class_variables, STORE(ruby, values));
    } else {
        set_word(ruby, klass + field, value);
    }
    set_word(ruby, klass, flags);
    return klass;
}

uint64_t made_up_ruby_class(struct made_up_ruby *ruby, const char *name)
{
    const struct ruby_image *image = image_of(ruby);
    return class_with(ruby, CRUBY_CLASS, image->class_path_serial, image->layout.class_path,
                      name ? made_up_ruby_string(ruby, name) : 0);
}

uint64_t made_up_ruby_singleton_class(struct made_up_ruby *ruby, uint64_t object)
{
    const struct ruby_image *image = image_of(ruby);
    return class_with(ruby, CRUBY_CLASS | image->layout.singleton_flag, image->attached_serial,
                      image->layout.class_attached, object);
}

uint64_t made_up_ruby_method(struct made_up_ruby *ruby, uint64_t klass, const char *name,
                             uint64_t definition_type)
{
    struct cruby_definition definition = {
        .type = definition_type, .name_id = symbol(ruby, name), .serial = ++ruby->method_count};
    uint64_t address = STORE(ruby, definition);
    return STORE(ruby, (struct cruby_method){CRUBY_METHOD_ENTRY, klass, address});
}

static struct cruby_line_table line_table(struct made_up_ruby *ruby, uint32_t words)
{
    uint32_t count = (words + MADE_UP_WORDS_PER_LINE - 1) / MADE_UP_WORDS_PER_LINE;
    size_t entry_size = image_of(ruby)->layout.line_entry_size;
    struct cruby_line_table table = {.entries = allocate(ruby, count * entry_size), .count = count};
    for (uint32_t i = 0; i < count; i++)
        *(uint32_t *)at(ruby, table.entries + i * entry_size) = MADE_UP_FIRST_LINE + i;
    table.ranks = allocate(ruby, ruby_ranks_size(words));
    uint64_t *ranks = at(ruby, table.ranks);
    struct cruby_rank_block *blocks = (void *)(ranks + WORDS_WITH_OWN_RANK / 9);
    for (uint64_t word = 0; word < words; word++) {
        uint64_t rest = word - WORDS_WITH_OWN_RANK;
        if (word < WORDS_WITH_OWN_RANK)
            ranks[word / 9] |= (word / MADE_UP_WORDS_PER_LINE + 1) << word % 9 * 7;
        else if (word % MADE_UP_WORDS_PER_LINE == 0)
            blocks[rest / WORDS_PER_RANK_BLOCK].bits[rest / 64 % 8] |= 1ULL << rest % 64;
    }
    return table;
}

uint64_t made_up_ruby_iseq(struct made_up_ruby *ruby, const char *label, const char *path,
                           uint32_t words)
{
    uint64_t text = made_up_ruby_string(ruby, path), table_at = image_of(ruby)->layout.line_table;
    uint64_t body = allocate(ruby, table_at + sizeof(struct cruby_line_table));
    *(struct cruby_body *)at(ruby, body) =
        (struct cruby_body){.bytecode_words = words,
                            .bytecode = allocate(ruby, words * 8UL),
                            .path = path[0] == '/' ? text : pair(ruby, text, NIL),
                            .label = made_up_ruby_string(ruby, label),
                            .first_line = MADE_UP_FIRST_LINE};
    *(struct cruby_line_table *)at(ruby, body + table_at) = line_table(ruby, words);
    return STORE(ruby, (struct cruby_iseq){CRUBY_ISEQ, 0, body});
}

struct cruby_frame *made_up_ruby_push(struct made_up_ruby *ruby, uint64_t flags, uint64_t iseq,
                                      uint64_t method, const struct cruby_frame *outer)
{
    struct cruby_environment environment = {method, outer ? outer->environment | 1 : 0,
                                            flags | (outer ? 0 : CRUBY_ENVIRONMENT_OUTERMOST)};
    struct cruby_frame *frame =
        at(ruby, ruby->context->top_frame -= image_of(ruby)->layout.frame_size);
    *frame = (struct cruby_frame){.iseq = iseq,
                                  .environment = STORE(ruby, environment) +
                                                 offsetof(struct cruby_environment, flags)};
    if (iseq) {
        const struct cruby_body *body = at(ruby, ((struct cruby_iseq *)at(ruby, iseq))->body);
        frame->pc = body->bytecode + body->bytecode_words * 8UL;
    }
    if ((flags & CRUBY_FRAME_KIND_MASK) == CRUBY_FRAME_METHOD) {
        const struct cruby_method *entry = at(ruby, method);
        if (entry->flags == CRUBY_SPECIAL_VARIABLES)
            entry = at(ruby, entry->defined_class);
        ((struct cruby_definition *)at(ruby, entry->definition))->code = iseq;
    }
    return frame;
}

static struct cruby_frame *push_code(struct made_up_ruby *ruby, uint64_t flags, const char *label,
                                     uint64_t method, const struct cruby_frame *outer)
{
    const char *path = "/var/lib/gems/3.1.0/gems/shop-1.2/lib/shop/cart.rb";
    return made_up_ruby_push(ruby, flags, made_up_ruby_iseq(ruby, label, path, 60), method, outer);
}

void made_up_ruby_push_examples(struct made_up_ruby *ruby)
{
    uint64_t cart = made_up_ruby_class(ruby, "Shop::Cart");
    uint64_t included = STORE(
        ruby, (struct cruby_object){CRUBY_INCLUDED_MODULE, made_up_ruby_class(ruby, "Enumerable")});
    uint64_t load = made_up_ruby_method(ruby, made_up_ruby_singleton_class(ruby, cart), "load",
                                        CRUBY_DEFINED_BY_DEF);
    uint64_t total = made_up_ruby_method(ruby, cart, "total", CRUBY_DEFINED_BY_DEF);
    uint64_t after_match = STORE(
        ruby, (struct cruby_method){.flags = CRUBY_SPECIAL_VARIABLES, .defined_class = total});
    uint64_t scope = STORE(ruby, (struct cruby_method){.flags = CRUBY_LEXICAL_SCOPE});

    made_up_ruby_push(ruby, CRUBY_FRAME_EVAL | CRUBY_FRAME_FINISH,
                      made_up_ruby_iseq(ruby, "<main>", "-e", 2), scope, NULL);
    struct cruby_frame *body = push_code(ruby, CRUBY_FRAME_CLASS, "<class:Cart>", scope, NULL);
    push_code(ruby, CRUBY_FRAME_METHOD, "load", load, NULL);
    struct cruby_frame *method = push_code(ruby, CRUBY_FRAME_METHOD, "total", after_match, NULL);
    made_up_ruby_push(ruby, CRUBY_FRAME_C_METHOD, 0,
                      made_up_ruby_method(ruby, included, "sum", CRUBY_DEFINED_IN_C), NULL);
    made_up_ruby_push(ruby, CRUBY_FRAME_C_BLOCK, 0, 0, NULL);
    struct cruby_frame *block =
        push_code(ruby, CRUBY_FRAME_BLOCK | CRUBY_FRAME_FINISH, "block in total", 0, method);
    push_code(ruby, CRUBY_FRAME_RESCUE, "rescue in block in total", 0, block);
    push_code(ruby, CRUBY_FRAME_BLOCK | CRUBY_FRAME_BLOCK_AS_METHOD | CRUBY_FRAME_FINISH,
              "block in <class:Cart>",
              made_up_ruby_method(ruby, cart, "generated", CRUBY_DEFINED_BY_BLOCK), body);
    push_code(
        ruby, CRUBY_FRAME_METHOD, "nameless",
        made_up_ruby_method(ruby, made_up_ruby_class(ruby, NULL), "nameless", CRUBY_DEFINED_BY_DEF),
        NULL);
}

void made_up_ruby_walk(struct made_up_ruby *ruby)
{
    struct runtime_thread thread = {
        .memory = &ruby->memory, .pid = 1, .tid = 1, .thread_pointer = ruby->thread_pointer};
    chain_read(&ruby->chain, &ruby_runtime, &ruby->interpreter, &thread);
}

bool made_up_ruby_describe(struct made_up_ruby *ruby, const struct script_frame *frame,
                           struct function_description *description)
{
    return chain_describe(&ruby->chain, frame, &ruby_runtime, &ruby->interpreter, &ruby->memory,
                          description);
}

void made_up_ruby_place(struct made_up_ruby *ruby, const char *native, enum stack_cut cut,
                        bool is_exact, uint32_t *places)
{
    struct object_store *store = object_store_new(&(struct object_store_options){.recorded = true});
    struct object *jit = object_store_new_named(store, OBJECT_JIT, "jit");
    struct object *own = object_store_new_named(store, OBJECT_ELF, "libruby.so");
    ruby->interpreter.object = own;
    ruby->interpreter.loops[0] = (struct code_range){LOOP, LOOP + 100};

    struct frame frames[MADE_UP_NATIVE_DEPTH];
    uint64_t addresses[MADE_UP_NATIVE_DEPTH], stack_pointers[MADE_UP_NATIVE_DEPTH + 1] = {0};
    size_t depth = strlen(native);
    for (size_t i = 0; i < depth; i++) {
        char kind = native[depth - 1 - i];
        struct object *other = kind == 'j' ? jit : object_store_unknown(store);
        addresses[i] = kind == 'l' ? LOOP + 1 : LOOP + 200;
        frames[i] = (struct frame){.object = kind == 'l' || kind == 'i' ? own : other,
                                   .address = addresses[i]};
    }
    struct unwound_stack stack = {.frames = frames,
                                  .depth = depth,
                                  .cut = cut,
                                  .stack_pointers = stack_pointers,
                                  .addresses = addresses};
    struct splice splice = {.interpreter = &ruby->interpreter,
                            .native = &stack,
                            .frames = ruby->chain.frames.items,
                            .count = ruby->chain.frames.count,
                            .end = ruby->chain.end,
                            .is_exact = is_exact,
                            .places = places};
    ruby_runtime.place(&splice);
    object_store_free(store);
}
