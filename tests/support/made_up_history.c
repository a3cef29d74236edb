#include "made_up_history.h"

#include <symtop/text.h>

#include <string.h>

void made_up_open(struct made_up_history *history, uint64_t max_memory, bool wall)
{
    struct object_store *store = object_store_new(&(struct object_store_options){.recorded = true});
    *history = (struct made_up_history){
        .store = store,
        .profile = profile_new(store, max_memory),
        .program = object_store_new_named(store, OBJECT_ELF, "program"),
        .library = object_store_new_named(store, OBJECT_ELF, "lib.so"),
        .kernel = object_store_new_named(store, OBJECT_KERNEL, "[kernel]"),
        .jit = object_store_new_named(store, OBJECT_JIT, "[jit]"),
    };
    const struct event_info events[] = {
        {"cpu-clock", .frequency = 1000, .period = MADE_UP_PERIOD, .weight_is_time = true,
         .wall = wall},
        {"page-faults", .type = 1, .config = 2, .period = 1},
    };
    profile_begin(history->profile, MADE_UP_ORIGIN, events, COUNT_OF(events));
}

void made_up_close(struct made_up_history *history)
{
    profile_free(history->profile);
    object_store_free(history->store);
    string_pool_free(&history->names);
}

static bool begins(const char *name, const char *start)
{
    return strncmp(name, start, strlen(start)) == 0;
}

struct frame made_up_frame(struct made_up_history *history, const char *name)
{
    if (begins(name, "py_"))
        return (struct frame){
            object_store_script(history->store,
                                &(struct script_function){SCRIPT_PYTHON, .name = name}),
            0};
    size_t known = history->names.texts.count;
    uint64_t id = string_pool_add(&history->names, name);
    struct frame frame = {
        .object = begins(name, "k_")     ? history->kernel
                  : begins(name, "lib_") ? history->library
                  : begins(name, "j_")   ? history->jit
                                         : history->program,
        .address = (id + 1) * MADE_UP_FUNCTION_SIZE,
    };
    if (id == known && !begins(name, "anon"))
        object_add_symbol(frame.object, frame.address, MADE_UP_FUNCTION_SIZE, name);
    return frame;
}

struct batch_sample made_up_sample(uint64_t ms)
{
    return (struct batch_sample){
        .time = MADE_UP_ORIGIN + ms * NS_PER_MS,
        .weight = MADE_UP_PERIOD,
        .count = 1,
        .thread = 1,
        .thread_name = "main",
    };
}

void made_up_add(struct made_up_history *history, struct batch_sample sample, const char *stack)
{
    struct batch batch = {0};
    char *names = mem_strdup(stack);
    while (*names) {
        char *last = strrchr(names, ';');
        vec_push(&batch.frames, made_up_frame(history, last ? last + 1 : names));
        *(last ? last : names) = '\0';
    }
    sample.depth = (uint32_t)batch.frames.count;
    vec_push(&batch.samples, sample);
    profile_add(history->profile, &batch);
    batch_free(&batch);
    free(names);
}

struct thread_update made_up_thread(uint32_t thread, uint32_t process, const char *name)
{
    struct thread_update update = {
        .thread = thread,
        .process = process,
        .pid = (int32_t)process + 100,
        .tid = (int32_t)thread + 100,
        .ended = TIME_NEVER,
    };
    text_copy(update.name, sizeof update.name, name);
    return update;
}

void made_up_announce(struct made_up_history *history, struct thread_update update)
{
    profile_add(history->profile, &(struct batch){.threads = {&update, 1, 1}});
}

const struct row *made_up_row(const struct table *table, const char *function)
{
    vec_each (row, &table->rows)
        if (strcmp(row->function->name, function) == 0)
            return row;
    return NULL;
}

const struct function *made_up_function(struct made_up_history *history, const char *name)
{
    struct table table;
    query_table(history->profile, &(struct query){.window = WINDOW_ALL}, KEY_SYMBOL, &table);
    const struct function *function = made_up_row(&table, name)->function;
    table_free(&table);
    return function;
}
