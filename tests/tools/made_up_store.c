/* made_up_store FOLDER START SECONDS CORES KEEP MAX_SIZE [NAME]: writes what a daemon would have
 * from START, in seconds since 1970, with that many busy cores. KEEP is in seconds and MAX_SIZE in
 * bytes. NAME is that of the first service, its process and the hottest function.
 *
 * Each service has a call graph of its own, 24 frames deep, of whose 100,000 stacks some are hot
 * and most are rare. */
#include "../support/made_up_history.h"

#include <symtop/store.h>
#include <symtop/text.h>

#include <math.h>
#include <stdio.h>
#include <string.h>

#define FREQUENCY 97
#define SERVICES 8
#define WORKERS 8
#define FUNCTIONS 5000
#define STACKS 100000
#define DEPTH 24
#define TRUNK 6

struct made_up_machine {
    struct object_store *store;
    struct object *program;
    const char *name;
    uint64_t cores, draws;
};

static void make_program(struct made_up_machine *machine)
{
    machine->program = object_store_new_named(machine->store, OBJECT_ELF, "server");
    for (size_t i = 0; i < FUNCTIONS; i++) {
        char *name = mem_printf("server::Handler<Request>::step_%zu(int)", i);
        object_add_symbol(machine->program, (i + 1) * MADE_UP_FUNCTION_SIZE, MADE_UP_FUNCTION_SIZE,
                          i ? name : machine->name);
        free(name);
    }
}

static void announce_workers(const struct made_up_machine *machine, struct batch *batch)
{
    for (uint32_t serial = 1; serial <= SERVICES * WORKERS; serial++) {
        uint32_t service = (serial - 1) / WORKERS;
        char *name = service ? mem_printf("app%u", service) : mem_strdup(machine->name);
        struct process_update process = {serial, .resident_bytes = 64 << 20, .user = "www"};
        snprintf(process.cgroup, sizeof process.cgroup, "/system.slice/%s", name);
        text_copy(process.service, sizeof process.service, name);
        snprintf(process.title, sizeof process.title, "%s: worker", name);
        vec_push(&batch->threads, made_up_thread(serial, serial, name));
        vec_push(&batch->processes, process);
        free(name);
    }
}

static void add_sample(struct made_up_machine *machine, struct batch *batch, uint64_t time)
{
    uint64_t draw = hash_mix(++machine->draws),
             worker = machine->draws % ((uint64_t)SERVICES * WORKERS);
    /* The n-th stack is drawn with a chance of about 1/n. */
    uint64_t stack = (uint64_t)pow(STACKS, (double)(draw >> 11) / (double)(UINT64_C(1) << 53)) - 1;
    uint64_t path = worker / WORKERS + 1, choices = stack;
    struct frame frames[DEPTH];
    for (size_t level = 0; level < DEPTH; level++) {
        bool forks = level >= TRUNK && (level - TRUNK) % 3 == 2;
        path = hash_mix(path + (forks ? 1 + choices % 7 : 0));
        choices /= forks ? 7 : 1;
        uint64_t function = level == DEPTH - 1 && !stack ? 0 : 1 + path % (FUNCTIONS - 1);
        frames[DEPTH - 1 - level] =
            (struct frame){machine->program, (function + 1) * MADE_UP_FUNCTION_SIZE + 1};
    }
    struct batch_sample sample = {time, NS_PER_S / FREQUENCY, 1, .thread = (uint32_t)worker + 1};
    memcpy(sample.thread_name, batch->threads.items[worker].name, THREAD_NAME_SIZE);
    batch_add_sample(batch, &sample, frames, DEPTH);
}

static struct profile *make_bucket(struct made_up_machine *machine, uint64_t from)
{
    struct event_info event = {.name = "cpu-clock",
                               .type = 1,
                               .frequency = FREQUENCY,
                               .period = NS_PER_S / FREQUENCY,
                               .weight_is_time = true};
    struct profile *profile = profile_new(machine->store, UINT64_C(1) << 30);
    struct batch batch = {0};
    profile_begin(profile, from, &event, 1);
    announce_workers(machine, &batch);
    for (uint64_t i = 0; i < machine->cores * FREQUENCY * STORE_BUCKET_NS / NS_PER_S; i++)
        add_sample(machine, &batch, from);
    profile_add(profile, &batch);
    profile_advance(profile, from + STORE_BUCKET_NS);
    batch_free(&batch);
    return profile;
}

int main(int argc, char **argv)
{
    static struct run_facts facts = {
        .host = "made-up", .target = "the whole machine", .has_stacks = true};
    uint64_t numbers[5];
    if (argc < 7)
        return 2;
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        numbers[i] = strtoull(argv[i + 2], NULL, 10);
    struct store_options options = {argv[1], numbers[3] * NS_PER_S, numbers[4]};
    struct made_up_machine machine = {
        object_store_new(&(struct object_store_options){.recorded = true}),
        .name = argc > 7 ? argv[7] : "hottest", .cores = numbers[2]};
    struct error error;
    struct store_writer *writer = store_writer_open(&options, &error);
    int result = writer ? 0 : -1;
    make_program(&machine);
    facts.realtime_offset = numbers[0] * NS_PER_S - MADE_UP_ORIGIN;
    for (uint64_t time = 0; time < numbers[1] * NS_PER_S && result == 0; time += STORE_BUCKET_NS) {
        struct profile *profile = make_bucket(&machine, MADE_UP_ORIGIN + time);
        result = store_writer_add(writer, profile, &facts, &error);
        profile_free(profile);
    }
    if (result < 0)
        fprintf(stderr, "%s\n", error.text);
    store_writer_close(writer);
    object_store_free(machine.store);
    return result < 0;
}
