/* The kernel as an object. Its own functions never move. Modules and BPF programs come and go, so
 * an address outside the core is named only from a list read after the address was first seen. */
#include "kernel.h"

#include "../loader.h"
#include "../object.h"
#include "kallsyms.h"
#include "kernel_lookup.h"

#include <symtop/clock.h>

#include <string.h>

#define MAX_OUTSIDE_ADDRESSES 262144
#define FIRST_REREAD_PAUSE NS_PER_S
#define LONGEST_REREAD_PAUSE (60 * NS_PER_S)

struct kernel_object {
    struct kernel_identity recorded;
    bool is_identified, is_other_kernel;
    bool reading, has_core;
    bool may_put_off, is_put_off; /* the slow reading of the core */
    bool may_look_up;
    struct kernel_lookup *lookup; /* while it spares reading the list */
    struct map looked_up;
    struct kallsyms symbols;
    uint64_t shift;          /* a recording's address minus today's */
    struct map outside_core; /* each address that was asked for, to its enum outside_state */
    struct range_names loaded;
    bool has_unread_addresses;
    uint64_t next_read, pause;
};

enum outside_state {
    OUTSIDE_UNREAD = 1,
    OUTSIDE_READING,
    OUTSIDE_SETTLED,
};

static void read_host_build_id(struct build_id *id)
{
    uint8_t notes[4096];
    FILE *file = fopen("/sys/kernel/notes", "re");
    if (!file)
        return;
    build_id_from_notes(id, notes, fread(notes, 1, sizeof notes, file));
    fclose(file);
}

void kernel_identity_of_host(struct kernel_identity *identity)
{
    struct build_id id = {0};
    read_host_build_id(&id);
    /* Not every architecture lists _text. */
    *identity =
        (struct kernel_identity){.symbol = "_stext", .address = kallsyms_address_of("_stext")};
    identity->build_id_size = MIN(id.size, sizeof identity->build_id);
    memcpy(identity->build_id, id.bytes, identity->build_id_size);
}

bool kernel_object_is_host(struct object *object)
{
    struct build_id host = {0};
    read_host_build_id(&host);
    return build_id_equals(&host, object->build_id.bytes, object->build_id.size);
}

void object_store_get_kernel(struct object_store *store, struct kernel_identity *identity)
{
    if (!store->recorded) {
        kernel_identity_of_host(identity);
        return;
    }
    struct object *object = store->kernel;
    pthread_mutex_lock(&object->lock);
    *identity = object->kernel->recorded;
    pthread_mutex_unlock(&object->lock);
}

static bool is_same_kernel(const struct kernel_identity *a, const struct kernel_identity *b)
{
    return a->address == b->address && a->names_follow == b->names_follow &&
           a->build_id_size == b->build_id_size &&
           memcmp(a->build_id, b->build_id, MIN(a->build_id_size, sizeof a->build_id)) == 0;
}

void object_store_set_kernel(struct object_store *store, const struct kernel_identity *identity)
{
    struct object *object = store->kernel;
    size_t size = MIN(identity->build_id_size, sizeof identity->build_id);
    if (object->kernel->is_identified && !is_same_kernel(&object->kernel->recorded, identity))
        store->kernel = object = kernel_object_new(store, &(struct object_store_options){0});
    pthread_mutex_lock(&object->lock);
    object->kernel->is_identified = true;
    object->kernel->recorded = *identity;
    memcpy(object->build_id.bytes, identity->build_id, size);
    object->build_id.size = size;
    object->kernel->is_other_kernel =
        identity->names_follow || !identity->address || !kernel_object_is_host(object);
    pthread_mutex_unlock(&object->lock);
    object->generation++;
    store->generation++;
}

static void keep_loaded_symbol(struct object *object, const struct symbol_table *table,
                               uint64_t address)
{
    const struct table_symbol *found = symbol_table_find(table, address);
    if (!found)
        return;
    char *function = mem_strdup(symbol_table_name(table, found)), *module = function;
    strsep(&module, "\t");
    range_names_add(&object->kernel->loaded, found->start, found->size, function,
                    object_keep_string(object, module));
    free(function);
}

/* Moves addresses on to being read for or, given the `fresh` list, to being settled. Returns
 * whether there were any. */
static bool advance_outside_addresses(struct object *object, const struct kallsyms *fresh)
{
    struct kernel_object *kernel = object->kernel;
    bool any = false;
    map_each (slot, &kernel->outside_core) {
        if (slot->value != (fresh ? OUTSIDE_READING : OUTSIDE_UNREAD))
            continue;
        slot->value++;
        any = true;
        if (fresh)
            keep_loaded_symbol(object, &fresh->loaded, slot->key);
    }
    return any;
}

static bool is_in_core(const struct kernel_object *kernel, uint64_t address)
{
    address -= kernel->shift;
    return address >= kernel->symbols.core_start && address < kernel->symbols.core_end;
}

static bool read_host_core(struct kallsyms *symbols, bool only_cached)
{
    struct kernel_identity host;
    kernel_identity_of_host(&host);
    return kallsyms_read_core(symbols, &host, only_cached);
}

static void request_read(struct object *object);

static void read_symbols(struct object *object)
{
    struct kernel_object *kernel = object->kernel;
    pthread_mutex_lock(&object->lock);
    struct kernel_identity recorded = kernel->recorded;
    bool whole = kernel->has_core && advance_outside_addresses(object, NULL);
    bool only_cached = kernel->may_put_off;
    kernel->has_unread_addresses &= !whole;
    pthread_mutex_unlock(&object->lock);

    struct kallsyms fresh = whole ? kallsyms_read_host(true) : (struct kallsyms){0};
    bool is_read = whole || read_host_core(&fresh, only_cached);
    uint64_t today = recorded.address ? kallsyms_address_of(recorded.symbol) : 0;

    pthread_mutex_lock(&object->lock);
    kernel->reading = false;
    if (kernel->has_core) {
        advance_outside_addresses(object, &fresh);
        kallsyms_free(&fresh);
        kernel->pause = MIN(MAX(2 * kernel->pause, FIRST_REREAD_PAUSE), LONGEST_REREAD_PAUSE);
        kernel->next_read = clock_now() + kernel->pause;
    } else if (!is_read) {
        kernel->is_put_off = kernel->may_put_off;
    } else {
        kernel->symbols = fresh;
        kernel->shift = recorded.address - today;
        kernel->has_core = true;
        kernel->has_unread_addresses = false;
        map_each (slot, &kernel->outside_core)
            kernel->has_unread_addresses |= fresh.core_end && !is_in_core(kernel, slot->key);
        if (kernel->has_unread_addresses)
            request_read(object);
    }
    pthread_mutex_unlock(&object->lock);
    object_changed(object);
}

static void start_lookup(struct object *object)
{
    struct kernel_object *kernel = object->kernel;
    struct kernel_lookup *lookup = kernel_lookup_new();
    pthread_mutex_lock(&object->lock);
    kernel->may_look_up = false;
    kernel->lookup = lookup;
    if (lookup)
        kernel->reading = kernel->has_unread_addresses = false;
    pthread_mutex_unlock(&object->lock);
    if (lookup)
        object_changed(object);
    else
        read_symbols(object);
}

static void request_read(struct object *object)
{
    if (object->kernel->is_put_off)
        return;
    if (!object->kernel->reading)
        loader_submit(object->store->loader, QUEUE_KERNEL,
                      object->kernel->may_look_up ? start_lookup : read_symbols, object);
    object->kernel->reading = true;
}

void object_store_want_kernel_names(struct object_store *store)
{
    struct object *object = store->kernel;
    pthread_mutex_lock(&object->lock);
    bool was_put_off = object->kernel->is_put_off;
    object->kernel->may_put_off = object->kernel->is_put_off = false;
    if (was_put_off)
        request_read(object);
    pthread_mutex_unlock(&object->lock);
}

void kernel_object_poll(struct object *object, bool now)
{
    struct kernel_object *kernel = object->kernel;
    pthread_mutex_lock(&object->lock);
    if (kernel->has_unread_addresses && (now || clock_now() >= kernel->next_read))
        request_read(object);
    pthread_mutex_unlock(&object->lock);
}

/* Returns whether the list has yet to be read for the address. */
static bool note_outside_address(struct object *object, uint64_t address)
{
    struct kernel_object *kernel = object->kernel;
    /* What was loaded when a recording was made, today's list cannot tell. */
    if (object->store->recorded)
        return false;
    uint64_t state = map_get(&kernel->outside_core, address);
    if (!state) {
        if (kernel->outside_core.count >= MAX_OUTSIDE_ADDRESSES)
            map_clear(&kernel->outside_core);
        map_put(&kernel->outside_core, address, OUTSIDE_UNREAD);
        kernel->has_unread_addresses = true;
    }
    return state != OUTSIDE_SETTLED;
}

/* Returns false once the list has to be read after all. */
static bool look_up(struct object *object, uint64_t address, struct symbol *symbol)
{
    struct kernel_object *kernel = object->kernel;
    struct symbol found = {0};
    if (!map_get(&kernel->looked_up, address)) {
        if (!kernel_lookup_find(kernel->lookup, address, &found)) {
            kernel_lookup_free(kernel->lookup);
            kernel->lookup = NULL;
            kernel->may_put_off = false;
            return false;
        }
        if (kernel->looked_up.count >= MAX_OUTSIDE_ADDRESSES)
            map_clear(&kernel->looked_up);
        map_put(&kernel->looked_up, address, true);
    }
    if (found.name)
        range_names_add(&kernel->loaded, found.start, found.size, found.name,
                        found.module ? object_keep_string(object, found.module) : NULL);
    range_names_find(&kernel->loaded, address, symbol);
    return true;
}

static void find_symbol(struct object *object, uint64_t address, struct symbol *symbol)
{
    struct kernel_object *kernel = object->kernel;
    if (kernel->is_other_kernel || kernel->is_put_off ||
        (kernel->lookup && look_up(object, address, symbol)))
        return;
    if (!kernel->has_core) {
        note_outside_address(object, address);
        request_read(object);
        symbol->loading = true;
    } else if (is_in_core(kernel, address)) {
        const struct symbol_table *core = &kernel->symbols.core;
        const struct table_symbol *found = symbol_table_find(core, address - kernel->shift);
        if (!found)
            return;
        symbol->start = found->start + kernel->shift;
        symbol->size = MIN(found->size, kernel->symbols.core_end - found->start);
        symbol->name = symbol_table_name(core, found);
    } else if (kernel->symbols.core_end) {
        symbol->loading = note_outside_address(object, address);
        range_names_find(&kernel->loaded, address, symbol);
    }
}

static struct advice name_advice(struct object *object)
{
    if (object->kernel->is_other_kernel)
        return (struct advice){"the recording is of another kernel, or does not say of which",
                               "report on a machine that runs the recorded kernel"};
    if (!object->kernel->lookup && !object->kernel->has_core)
        return (struct advice){"the kernel's names have not been read yet", "wait a moment"};
    if (!object->kernel->lookup && !object->kernel->symbols.core_end)
        return (struct advice){"/proc/kallsyms hides its addresses from this user",
                               "run as root, with the sysctl kernel.kptr_restrict at 0 or 1"};
    if (object->store->recorded)
        return (struct advice){"the recording does not name its modules and BPF programs",
                               "make the recording with symtop record"};
    return (struct advice){"a module or BPF program is missing from /proc/kallsyms, or has gone",
                           "for BPF programs: sysctl net.core.bpf_jit_kallsyms=1"};
}

static bool is_stale(struct object *object)
{
    return object->kernel->is_other_kernel && !object->kernel->recorded.names_follow;
}

static void release(struct object *object)
{
    kallsyms_free(&object->kernel->symbols);
    kernel_lookup_free(object->kernel->lookup);
    map_free(&object->kernel->looked_up);
    map_free(&object->kernel->outside_core);
    range_names_free(&object->kernel->loaded);
    free(object->kernel);
}

struct object *kernel_object_new(struct object_store *store,
                                 const struct object_store_options *options)
{
    static const struct object_operations operations = {.find_symbol = find_symbol,
                                                        .name_advice = name_advice,
                                                        .is_stale = is_stale,
                                                        .release = release};
    struct object *object = object_new(store, OBJECT_KERNEL, "[kernel]", "[kernel.kallsyms]");
    object->operations = &operations;
    object->kernel = mem_zalloc(1, sizeof *object->kernel);
    object->kernel->is_other_kernel = store->recorded;
    object->kernel->may_put_off = options->puts_off_kernel_names;
    object->kernel->may_look_up = options->may_use_bpf;
    if (!store->recorded)
        read_host_build_id(&object->build_id);
    return object;
}
