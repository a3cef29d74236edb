#include "../support/unit.h"

#include <symtop/clock.h>
#include <symtop/tasks.h>
#include <symtop/vec.h>

#include <stdio.h>

#define IDS 12
#define SLOTS 4
#define SLOT_SIZE 0x10000
#define STEP_NS (300 * NS_PER_MS)

/* What a sample of each id would have met at one moment. */
struct moment {
    uint64_t time;
    struct {
        int32_t pid; /* 0 where no thread has the id */
        char name[COMM_SIZE];
    } threads[IDS];
    int files[IDS][SLOTS]; /* by pid; 0 for no mapping */
};

struct world {
    struct object_store *store;
    struct tasks *tasks;
    struct moment now;
    uint64_t seed;
    int serial;
};

/* Some records arrive twice, from a counter that was both inherited and opened. */
static void emit(struct world *world, struct record record)
{
    record.time = ++world->now.time;
    tasks_apply(world->tasks, &record);
    if (random_below(&world->seed, 4) == 0) {
        record.time = ++world->now.time;
        tasks_apply(world->tasks, &record);
    }
}

static bool process_lives(const struct moment *moment, int32_t pid)
{
    for (int32_t tid = 1; tid < IDS; tid++)
        if (moment->threads[tid].pid == pid)
            return true;
    return false;
}

static void spawn(struct world *world, int32_t parent, int32_t tid, bool as_process)
{
    struct moment *now = &world->now;
    int32_t parent_pid = now->threads[parent].pid;
    if (now->threads[tid].pid || process_lives(now, tid))
        return;
    now->threads[tid] = now->threads[parent];
    if (as_process) {
        now->threads[tid].pid = tid;
        for (int slot = 0; slot < SLOTS; slot++)
            now->files[tid][slot] = now->files[parent_pid][slot];
    }
    emit(world, (struct record){.type = PERF_RECORD_FORK,
                                .pid = now->threads[tid].pid,
                                .tid = tid,
                                .parent = {parent_pid, parent}});
}

static void end(struct world *world, int32_t tid)
{
    emit(world,
         (struct record){.type = PERF_RECORD_EXIT, .pid = world->now.threads[tid].pid, .tid = tid});
    world->now.threads[tid].pid = 0;
}

static void set_name(struct world *world, int32_t tid, uint16_t misc)
{
    char *name = world->now.threads[tid].name;
    snprintf(name, COMM_SIZE, "name%d", ++world->serial);
    emit(world, (struct record){.type = PERF_RECORD_COMM,
                                .misc = misc,
                                .pid = world->now.threads[tid].pid,
                                .tid = tid,
                                .comm = name});
}

static void execute(struct world *world, int32_t caller)
{
    struct moment *now = &world->now;
    int32_t pid = now->threads[caller].pid;
    for (int32_t tid = 1; tid < IDS; tid++)
        if (tid != caller && now->threads[tid].pid == pid)
            end(world, tid);
    now->threads[caller].pid = 0;
    now->threads[pid].pid = pid;
    for (int slot = 0; slot < SLOTS; slot++)
        now->files[pid][slot] = 0;
    set_name(world, pid, PERF_RECORD_MISC_COMM_EXEC);
}

static void map_file(struct world *world, int32_t tid, uint64_t slot)
{
    int32_t pid = world->now.threads[tid].pid;
    int file = world->now.files[pid][slot] = 1 + (int)random_below(&world->seed, 20);
    char path[32];
    snprintf(path, sizeof path, "/nonexistent/%d", file);
    emit(world, (struct record){.type = PERF_RECORD_MMAP2,
                                .pid = pid,
                                .tid = tid,
                                .mmap = {.start = (slot + 1) * SLOT_SIZE,
                                         .size = SLOT_SIZE,
                                         .inode = (uint64_t)file,
                                         .executable = true,
                                         .path = path}});
}

static void take_step(struct world *world)
{
    int32_t tid = 1 + (int32_t)random_below(&world->seed, IDS - 1);
    int32_t other = 1 + (int32_t)random_below(&world->seed, IDS - 1);
    uint64_t action = random_below(&world->seed, 10);
    world->now.time += STEP_NS;
    if (!world->now.threads[tid].pid)
        return;
    if (action < 4)
        spawn(world, tid, other, action < 2);
    else if (action < 6 && world->now.threads[tid].pid != 1)
        end(world, tid);
    else if (action == 6)
        set_name(world, tid, 0);
    else if (action == 7)
        execute(world, tid);
    else
        map_file(world, tid, random_below(&world->seed, SLOTS));
}

static void check_moment(const struct tasks *tasks, const struct moment *moment)
{
    for (int32_t tid = 1; tid < IDS; tid++) {
        int32_t pid = moment->threads[tid].pid;
        const struct thread *thread = tasks_find(tasks, tid, moment->time);
        if (!pid || !thread) {
            assert_true(!pid && (!thread || thread->ended <= moment->time));
            continue;
        }
        assert_int_equal(thread->pid, pid);
        assert_true(thread->ended > moment->time);
        assert_string_equal(thread_name_at(thread, moment->time), moment->threads[tid].name);
        for (uint64_t slot = 0; slot < SLOTS; slot++) {
            const struct mapping *mapping = address_space_find(
                thread_space_at(thread, moment->time), (slot + 1) * SLOT_SIZE, moment->time);
            assert_int_equal(mapping ? strtol(object_name(mapping->object), NULL, 10) : 0,
                             moment->files[pid][slot]);
        }
    }
}

static void count_thread(void *count, struct thread *thread __attribute__((unused)))
{
    ++*(size_t *)count;
}

TEST(the_map_matches_a_model_for_samples_that_lag_behind)
{
    for (uint64_t seed = 1; seed <= 20; seed++) {
        struct world world = {.seed = seed, .now = {.time = NS_PER_S, .threads[1] = {1, "first"}}};
        world.store = object_store_new(&(struct object_store_options){.recorded = true});
        world.tasks = tasks_new(world.store, TASKS_DESCENDANTS, NULL);
        tasks_add(world.tasks, 1, 1, 0, "first", world.now.time);
        struct moment recent[16];
        for (size_t step = 0; step < 1500; step++) {
            take_step(&world);
            recent[step % COUNT_OF(recent)] = world.now;
            if (step >= COUNT_OF(recent))
                tasks_prune(world.tasks, recent[(step + 1) % COUNT_OF(recent)].time);
            check_moment(world.tasks, &world.now);
            check_moment(world.tasks,
                         &recent[random_below(&world.seed, MIN(step + 1, COUNT_OF(recent)))]);
        }
        size_t kept = 0;
        tasks_each(world.tasks, count_thread, &kept);
        assert_in_range(kept, 1, IDS + 2 * COUNT_OF(recent));
        tasks_free(world.tasks);
        object_store_free(world.store);
    }
}

TEST(bystanders_stay_out_even_under_a_reused_id)
{
    struct object_store *store = object_store_new(&(struct object_store_options){0});
    struct tasks *tasks = tasks_new(store, TASKS_DESCENDANTS, NULL);
    struct thread *member = tasks_add(tasks, 10, 10, 0, "member", 100);
    const struct record records[] = {
        {.type = PERF_RECORD_FORK, .time = 200, .pid = 20, .tid = 20, .parent = {5, 5}},
        {.type = PERF_RECORD_EXIT, .time = 300, .pid = 10, .tid = 10},
        {.type = PERF_RECORD_FORK, .time = 400, .pid = 10, .tid = 10, .parent = {5, 5}},
        {.type = PERF_RECORD_COMM,
         .misc = PERF_RECORD_MISC_COMM_EXEC,
         .time = 500,
         .pid = 10,
         .tid = 10,
         .comm = "stranger"},
    };
    for (size_t i = 0; i < COUNT_OF(records); i++)
        tasks_apply(tasks, &records[i]);
    assert_null(tasks_find(tasks, 20, 250));
    assert_ptr_equal(tasks_find(tasks, 10, 350), member); /* it runs on after its EXIT */
    assert_null(tasks_find(tasks, 10, 450));
    assert_null(tasks_find(tasks, 10, 550));
    assert_int_equal(tasks_live_processes(tasks), 0);
    tasks_free(tasks);
    object_store_free(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_map_matches_a_model_for_samples_that_lag_behind),
        cmocka_unit_test(bystanders_stay_out_even_under_a_reused_id),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
