/* history_cost SECONDS RATE STACKS THREADS OBJECTS: fills a history with RATE samples a second,
 * drawn in turn from that many stacks, and prints the CPU time of each operation as "name ms".
 *
 * The stacks are shaped like a server's. Each is 48 frames deep: a shared trunk, a call graph that
 * forks at every third frame, a few frames of its own, and a leaf address anywhere in a function.
 */
#include "../support/made_up_history.h"

#include <stdio.h>
#include <string.h>

#define DEPTH 48
#define TRUNK 28
#define FUNCTIONS 5000
#define ROUNDS_PER_S 50
#define WINDOW_NS (10 * NS_PER_S)
#define COLUMNS 160
#define REPEATS 5

struct bench {
    struct made_up_history history;
    uint64_t seconds, rate, stacks, threads, object_count;
    struct object **objects;
    struct query query;
    const struct function *hottest;
};

static struct frame frame_in(const struct bench *bench, uint64_t function, uint64_t offset)
{
    function %= FUNCTIONS;
    return (struct frame){bench->objects[function % MAX(bench->object_count, 1)],
                          (function + 1) * MADE_UP_FUNCTION_SIZE + offset % 16};
}

static void make_objects(struct bench *bench)
{
    char name[64];
    bench->objects = mem_zalloc(bench->object_count, sizeof *bench->objects);
    for (size_t i = 0; i < bench->object_count; i++) {
        snprintf(name, sizeof name, "lib%zu.so", i);
        bench->objects[i] = object_store_new_named(bench->history.store, OBJECT_ELF, name);
    }
    for (size_t i = 0; i < FUNCTIONS; i++) {
        struct frame start = frame_in(bench, i, 0);
        snprintf(name, sizeof name, "server::Handler<Request>::step_%zu(int)", i);
        object_add_symbol(start.object, start.address, MADE_UP_FUNCTION_SIZE, name);
    }
}

static void make_stack(const struct bench *bench, uint64_t stack, struct frame frames[DEPTH])
{
    uint64_t path = 1, choices = stack;
    for (size_t level = 0; level < DEPTH; level++) {
        bool forks = level >= TRUNK && (level - TRUNK) % 3 == 2;
        path = hash_mix(path + (forks ? 1 + choices % 7 : 0));
        choices /= forks ? 7 : 1;
        bool is_leaf = level == DEPTH - 1;
        frames[DEPTH - 1 - level] = frame_in(bench, path, is_leaf ? hash_mix(stack) + choices : 1);
    }
}

/* Returns the CPU time of profile_add() alone. */
static uint64_t fill(struct bench *bench, uint64_t first_second)
{
    struct batch batch = {0};
    uint64_t spent = 0, next = first_second * bench->rate;
    for (uint64_t round = 1; round <= bench->seconds * ROUNDS_PER_S; round++) {
        batch_clear(&batch);
        for (; next < first_second * bench->rate + round * bench->rate / ROUNDS_PER_S; next++) {
            struct frame frames[DEPTH];
            make_stack(bench, next * 7919 % bench->stacks, frames);
            struct batch_sample sample = made_up_sample(next * 1000 / bench->rate);
            sample.thread = (uint32_t)(1 + hash_mix(next) % bench->threads);
            batch_add_sample(&batch, &sample, frames, DEPTH);
        }
        uint64_t start = clock_own_cpu();
        profile_add(bench->history.profile, &batch);
        spent += clock_own_cpu() - start;
    }
    batch_free(&batch);
    return spent;
}

static void ask_timeline(struct bench *bench)
{
    struct timeline_column columns[COLUMNS];
    uint64_t length = profile_length(bench->history.profile), span = COLUMNS * NS_PER_S;
    query_timeline(bench->history.profile, &bench->query, length - MIN(length, span), NS_PER_S,
                   columns, COLUMNS);
}

static void ask_functions(struct bench *bench)
{
    struct table table;
    struct function_details details;
    query_table(bench->history.profile, &bench->query, KEY_DSO | KEY_SYMBOL, &table);
    bench->hottest = table.rows.count ? table.rows.items[0].function : bench->hottest;
    query_function(bench->history.profile, &bench->query, bench->hottest, &details);
    ask_timeline(bench);
    function_details_free(&details);
    table_free(&table);
}

static void ask_filter(struct bench *bench)
{
    static const char *const keystrokes[REPEATS] = {"step_1", "step_1[0-9]", "step_2",
                                                    "step_2.*int", "step_3"};
    static size_t typed;
    bench->query.filter = keystrokes[typed++ % COUNT_OF(keystrokes)];
    ask_functions(bench);
    bench->query.filter = NULL;
}

static void ask_tree_from(struct bench *bench, bool bottom_up)
{
    struct tree tree;
    query_tree(bench->history.profile, &bench->query, bottom_up, &tree);
    ask_timeline(bench);
    tree_free(&tree);
}

static void ask_tree(struct bench *bench)
{
    ask_tree_from(bench, false);
}

static void ask_bottom_up(struct bench *bench)
{
    ask_tree_from(bench, true);
}

static void ask_threads(struct bench *bench)
{
    struct thread_table table;
    query_threads(bench->history.profile, &bench->query, &table);
    ask_timeline(bench);
    thread_table_free(&table);
}

static void ask_libraries(struct bench *bench)
{
    struct table table;
    query_table(bench->history.profile, &bench->query, KEY_DSO, &table);
    ask_timeline(bench);
    table_free(&table);
}

static int compare_times(const void *left, const void *right)
{
    return ORDER(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* One more sample arrives before each query, as in a live run. */
static void print_median(struct bench *bench, const char *name, void (*ask)(struct bench *))
{
    uint64_t times[REPEATS], length = profile_length(bench->history.profile);
    bench->query.window = (struct window){length - MIN(length, WINDOW_NS), UINT64_MAX};
    for (size_t i = 0; i < REPEATS; i++) {
        made_up_add(&bench->history, made_up_sample(length / NS_PER_MS), "late");
        uint64_t start = clock_own_cpu();
        ask(bench);
        times[i] = clock_own_cpu() - start;
    }
    qsort(times, REPEATS, sizeof *times, compare_times);
    uint64_t median = times[REPEATS / 2];
    printf("%s %.4f\n", name, (double)median / NS_PER_MS);
}

int main(int argc, char **argv)
{
    struct bench bench = {0};
    uint64_t *arguments[] = {&bench.seconds, &bench.rate, &bench.stacks, &bench.threads,
                             &bench.object_count};
    for (int i = 0; i < (int)COUNT_OF(arguments); i++) {
        if (i + 1 >= argc || !(*arguments[i] = strtoull(argv[i + 1], NULL, 10))) {
            fputs("usage: history_cost SECONDS RATE STACKS THREADS OBJECTS\n", stderr);
            return 2;
        }
    }
    made_up_open(&bench.history, UINT64_C(256) << 20, false);
    make_objects(&bench);
    for (uint32_t thread = 1; thread <= bench.threads; thread++)
        made_up_announce(&bench.history, made_up_thread(thread, 1, "main"));
    printf("add %.4f\n", (double)fill(&bench, 0) / NS_PER_MS);
    print_median(&bench, "functions", ask_functions);
    print_median(&bench, "filter", ask_filter);
    print_median(&bench, "tree", ask_tree);
    print_median(&bench, "bottom-up", ask_bottom_up);
    print_median(&bench, "threads", ask_threads);
    print_median(&bench, "libraries", ask_libraries);
    printf("add-again %.4f\n", (double)fill(&bench, bench.seconds) / NS_PER_MS);
    free(bench.objects);
    made_up_close(&bench.history);
    return 0;
}
