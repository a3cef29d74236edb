/* fixed_screen [SETTING=VALUE...] < SCENE: the screen over samples that a script dictates.
 *
 * A line of the scene is a verb and its fields, split by tabs; tests/screen/scene.py writes them.
 * The screen opens at the first `show`, and the lines after it take effect as they arrive. */
#include <symtop/engine.h>
#include <symtop/engine_source.h>

#include <symtop/clock.h>
#include <symtop/fatal.h>
#include <symtop/string_pool.h>
#include <symtop/text.h>
#include <symtop/thread_start.h>
#include <symtop/ui.h>
#include <symtop/units.h>

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define ORIGIN (100000 * NS_PER_S)
#define MAX_FIELDS 300
#define MAX_THREADS 4096
#define FUNCTION_SIZE 0x100
/* Where the linker puts the code of a static program. */
#define CODE_START 0x401000

struct fixed {
    struct engine *engine;
    pthread_mutex_t lock;
    struct run_facts facts;
    struct event_info events[MAX_EVENTS];
    size_t event_count;
    bool begun;
    char names[MAX_THREADS][THREAD_NAME_SIZE];
    struct string_pool object_names, function_names;
    VEC(struct object *) objects;
    struct batch batch;
    VEC(char) output;
};

static void get_facts(void *source, struct run_facts *facts)
{
    struct fixed *fixed = source;
    pthread_mutex_lock(&fixed->lock);
    *facts = fixed->facts;
    pthread_mutex_unlock(&fixed->lock);
}

static void set_paused(void *source, bool paused)
{
    struct fixed *fixed = source;
    pthread_mutex_lock(&fixed->lock);
    fixed->facts.state = paused ? RUN_PAUSED : RUN_SAMPLING;
    pthread_mutex_unlock(&fixed->lock);
    engine_notify(fixed->engine, NOTIFY_STATE);
}

static char *get_output(void *source, size_t *size)
{
    struct fixed *fixed = source;
    pthread_mutex_lock(&fixed->lock);
    *size = fixed->output.count;
    char *copy = mem_zalloc(*size + 1, 1);
    if (*size)
        memcpy(copy, fixed->output.items, *size);
    pthread_mutex_unlock(&fixed->lock);
    return copy;
}

static int64_t number(const char *text)
{
    return strtoll(text, NULL, 0);
}

static uint64_t time_of(const char *ms)
{
    return *ms ? ORIGIN + (uint64_t)number(ms) * NS_PER_MS : TIME_NEVER;
}

static struct object *object_named(struct fixed *fixed, const char *name)
{
    struct object_store *store = engine_store(fixed->engine);
    uint32_t id = string_pool_add(&fixed->object_names, name);
    if (id < fixed->objects.count)
        return fixed->objects.items[id];
    struct object_source file = {getpid(), CODE_START, CODE_START + 0x1000, 0x1000, .path = name};
    enum object_kind kind = strcmp(name, "[kernel]") == 0 ? OBJECT_KERNEL
                            : strcmp(name, "[jit]") == 0  ? OBJECT_JIT
                                                          : OBJECT_ELF;
    vec_push(&fixed->objects, *name == '/' ? object_store_open(store, &file, &(uint64_t){0})
                                           : object_store_new_named(store, kind, name));
    return fixed->objects.items[id];
}

/* FUNCTION:PATH:LINE */
static struct frame python_frame(struct fixed *fixed, char *text)
{
    struct script_function function = {SCRIPT_PYTHON, .name = strsep(&text, ":"), .pid = getpid()};
    function.path = strsep(&text, ":");
    function.file = basename(function.path);
    return (struct frame){
        object_store_script(profile_store(engine_profile(fixed->engine)), &function),
        (uint64_t)number(text)};
}

/* OBJECT!FUNCTION, or OBJECT!0xADDRESS. */
static struct frame frame_named(struct fixed *fixed, char *text)
{
    if (strncmp(text, "[python]!", 9) == 0)
        return python_frame(fixed, text + 9);
    size_t known = fixed->function_names.texts.count;
    uint32_t id = string_pool_add(&fixed->function_names, text);
    struct frame frame = {object_named(fixed, strsep(&text, "!")), (id + 1ULL) * FUNCTION_SIZE};
    if (strncmp(text, "0x", 2) == 0)
        frame.address = (uint64_t)number(text);
    else if (id == known)
        object_add_symbol(frame.object, frame.address, FUNCTION_SIZE, text);
    return frame;
}

/* FROM TO COUNT THREAD EVENT STATE CUT FRAME...: that many in each bucket, with the leaf first. */
static void add_samples(struct fixed *fixed, char **field, size_t count)
{
    struct frame frames[MAX_FIELDS];
    size_t depth = 0;
    for (size_t i = 7; i < count; i++)
        frames[depth++] = frame_named(fixed, field[i]);
    struct batch_sample sample = {.count = (uint32_t)number(field[2]),
                                  .thread = (uint32_t)number(field[3]),
                                  .event = (uint8_t)number(field[4]),
                                  .state = (uint8_t)number(field[5]),
                                  .cut = (uint8_t)number(field[6])};
    sample.weight = sample.count * fixed->events[sample.event].period;
    memcpy(sample.thread_name, fixed->names[sample.thread], THREAD_NAME_SIZE);
    for (sample.time = time_of(field[0]); sample.time < time_of(field[1]); sample.time += BUCKET_NS)
        batch_add_sample(&fixed->batch, &sample, frames, depth);
}

/* SERIAL PROCESS PARENT PID TID BORN ENDED NAME */
static void add_thread(struct fixed *fixed, char **field)
{
    struct thread_update update = {
        (uint32_t)number(field[0]), (uint32_t)number(field[1]),          (uint32_t)number(field[2]),
        (int32_t)number(field[3]),  (int32_t)number(field[4]),           time_of(field[5]),
        time_of(field[6]),          .born_in_run = number(field[5]) >= 0};
    text_copy(update.name, sizeof update.name, field[7]);
    text_copy(fixed->names[update.thread], THREAD_NAME_SIZE, field[7]);
    vec_push(&fixed->batch.threads, update);
    fixed->facts.threads.started += update.born_in_run;
    fixed->facts.threads.exited += update.ended != TIME_NEVER;
    fixed->facts.threads.live += update.ended == TIME_NEVER;
    fixed->facts.live_processes += update.ended == TIME_NEVER && update.pid == update.tid;
}

static void add_event(struct fixed *fixed, const char *name)
{
    struct event_info *event = &fixed->events[fixed->event_count++];
    event->wall = strcmp(name, "wall") == 0;
    event->weight_is_time = event->wall || strcmp(name, "cpu-clock") == 0;
    event->period = event->weight_is_time ? NS_PER_MS : 100;
    event->frequency = event->weight_is_time ? 1000 : 0;
    text_copy(event->name, sizeof event->name, event->wall ? "cpu-clock" : name);
}

/* TIME STATE PROGRESS ENDING */
static void show(struct fixed *fixed, char **field)
{
    struct profile *profile = engine_profile(fixed->engine);
    if (!fixed->begun)
        profile_begin(profile, ORIGIN, fixed->events, fixed->event_count);
    profile_add(profile, &fixed->batch);
    profile_advance(profile, time_of(field[0]));
    fixed->facts.state = (enum run_state)number(field[1]);
    fixed->facts.progress = (double)number(field[2]) / 100;
    text_copy(fixed->facts.ending, sizeof fixed->facts.ending, field[3]);
    engine_notify(fixed->engine, fixed->begun ? NOTIFY_STATE : NOTIFY_STATE | NOTIFY_FIRST_SAMPLES);
    batch_clear(&fixed->batch);
    fixed->begun = true;
}

static void add_output(struct fixed *fixed, const char *hex)
{
    for (; hex[0] && hex[1]; hex += 2)
        vec_push(&fixed->output, (char)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16));
    fixed->facts.launched = true;
    engine_notify(fixed->engine, NOTIFY_OUTPUT);
}

static void overflow_stack(void)
{
    for (;;)
        *(volatile char *)alloca(1024) = 0;
}

static void obey(struct fixed *fixed, const char *verb, char **field, size_t count)
{
    if (strcmp(verb, "target") == 0)
        text_copy(fixed->facts.target, sizeof fixed->facts.target, field[0]);
    else if (strcmp(verb, "event") == 0)
        add_event(fixed, field[0]);
    else if (strcmp(verb, "thread") == 0)
        add_thread(fixed, field);
    else if (strcmp(verb, "samples") == 0)
        add_samples(fixed, field, count);
    else if (strcmp(verb, "lost") == 0)
        vec_push(&fixed->batch.losses, (struct batch_loss){.time = time_of(field[0]),
                                                           .count = (uint64_t)number(field[1])});
    else if (strcmp(verb, "notice") == 0)
        engine_notice(fixed->engine, NOTICE("", "%s", "%s"), field[0], field[1]);
    else if (strcmp(verb, "python") == 0)
        fixed->facts.runtimes[fixed->facts.runtime_count++] = (struct runtime_facts){
            "python", "3.11.2", (enum runtime_method)number(field[0]), 2, 1000, 990};
    else if (strcmp(verb, "output") == 0)
        add_output(fixed, field[0]);
    else if (strcmp(verb, "show") == 0)
        show(fixed, field);
    else if (strcmp(verb, "quit") == 0)
        engine_notify(fixed->engine, NOTIFY_QUIT);
    else if (strcmp(verb, "crash") == 0)
        raise(SIGSEGV);
    else if (strcmp(verb, "abort") == 0)
        abort();
    else if (strcmp(verb, "overflow") == 0)
        overflow_stack();
    else
        fatal(verb);
}

static bool read_line(struct fixed *fixed)
{
    static char line[1 << 16], nothing[] = "";
    char *fields[MAX_FIELDS], *rest = line;
    size_t count = 0;
    if (!fgets(line, sizeof line, stdin))
        return false;
    line[strcspn(line, "\n")] = '\0';
    for (size_t i = 0; i < MAX_FIELDS; i++) {
        count += rest != NULL;
        fields[i] = rest ? strsep(&rest, "\t") : nothing;
    }
    pthread_mutex_lock(&fixed->lock);
    obey(fixed, fields[0], fields + 1, count - 1);
    pthread_mutex_unlock(&fixed->lock);
    return true;
}

static void *read_rest(void *fixed)
{
    while (read_line(fixed)) {
    }
    return NULL;
}

static int apply(void *context, const char *name, const char *value, struct error *error)
{
    struct ui_options *options = context;
    if (strcmp(name, "window") == 0 && parse_time(value, &options->window_ns))
        return 0;
    if (strcmp(name, "delay") == 0 && parse_time(value, &options->refresh_ns))
        return 0;
    if (strcmp(name, "keys") == 0)
        options->style.keys = (unsigned)number(value);
    else if (strcmp(name, "percent-limit") == 0)
        options->style.percent_limit = (double)number(value);
    else if (strcmp(name, "theme") == 0)
        options->theme = value;
    else if (strcmp(name, "ascii") == 0)
        options->ascii = true;
    else
        return error_set(error, EINVAL, "cannot set %s to '%s'", name, value);
    return 0;
}

static int run(struct fixed *fixed, struct ui *ui, struct error *error)
{
    static const struct engine_operations operations = {get_facts, NULL, set_paused, get_output};
    struct object_store_options store_options = {.recorded = true};
    pthread_t reader;
    fixed->engine = engine_new(&operations, fixed, &store_options, 1 << 28, error);
    int result = fixed->engine ? 0 : -1;
    while (result == 0 && !fixed->begun && read_line(fixed)) {
    }
    if (result == 0)
        result = thread_start(&reader, "scene", read_rest, fixed);
    if (result != 0)
        return result;
    pthread_detach(reader);
    return ui_run(ui, fixed->engine, error);
}

int main(int argc, char **argv)
{
    /* Lives to the end, since its thread may still be waiting for a line. */
    static struct fixed fixed = {
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .facts = {.scope = "task",
                  .has_stacks = true,
                  .stack_bytes = 32768,
                  .counted_ns = 30 * NS_PER_S,
                  .unsampled_ns = 900 * NS_PER_MS,
                  .counters = {8, 2},
                  .reader_count = 2,
                  .readers = {{"0-3", 20100, 310, 660000000}, {"4-7", 9000, 140, 295000000}}}};
    struct ui_options options = {50 * NS_PER_MS, 10 * NS_PER_S, .style.keys = KEY_SYMBOL | KEY_DSO};
    struct config *config = config_load(apply, &options);
    struct error error = {"cannot start a thread"};
    struct ui *ui = NULL;
    int result = 0;
    options.config = config;
    for (int i = 1; i < argc && result == 0; i++) {
        const char *name = strsep(&argv[i], "=");
        result = apply(&options, name, argv[i] ? argv[i] : "", &error);
    }
    if (result == 0)
        result = ui_new(&options, &ui, &error);
    if (result == 0)
        result = run(&fixed, ui, &error);
    if (result < 0)
        message("%s", error.text);
    ui_free(ui);
    config_free(config);
    return result < 0;
}
