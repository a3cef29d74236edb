#include "exact.h"

#include "bpf/helper.h"

#include <symtop/clock.h>
#include <symtop/map.h>
#include <symtop/thread_start.h>

#include <errno.h>
#include <string.h>

struct sampled_rings {
    size_t ring_set, count;
    struct perf_event_attr attr;
    struct ring *rings;
};

struct image_change {
    struct image *image;
    bool is_removal;
};

struct exact {
    struct runtimes_options options;
    VEC(struct sampled_rings) ring_sets;

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    VEC(struct image_change) changes;
    bool is_stopping;

    /* The thread's own. */
    struct helper *helper;
    bool has_failed;
    int walkers[SCRIPT_RUNTIME_COUNT]; /* 0 before loading, then 1 or a negative errno */
    struct map owners;                 /* the id of the image that each key stands for */
};

struct exact *exact_new(const struct runtimes_options *options)
{
    struct exact *exact = mem_zalloc(1, sizeof *exact);
    exact->options = *options;
    pthread_mutex_init(&exact->lock, NULL);
    pthread_cond_init(&exact->changed, NULL);
    return exact;
}

void exact_free(struct exact *exact)
{
    pthread_mutex_lock(&exact->lock);
    exact->is_stopping = true;
    pthread_cond_signal(&exact->changed);
    pthread_mutex_unlock(&exact->lock);
    if (exact->has_thread)
        pthread_join(exact->thread, NULL);
    helper_free(exact->helper);
    vec_each (change, &exact->changes)
        image_unref(change->image);
    vec_each (set, &exact->ring_sets)
        free(set->rings);
    vec_free(&exact->changes);
    vec_free(&exact->ring_sets);
    map_free(&exact->owners);
    pthread_cond_destroy(&exact->changed);
    pthread_mutex_destroy(&exact->lock);
    free(exact);
}

void exact_add_rings(struct exact *exact, size_t ring_set, const struct perf_event_attr *attr,
                     const struct ring *rings, size_t count)
{
    struct sampled_rings set = {ring_set, count, *attr, mem_zalloc(count, sizeof *rings)};
    for (size_t i = 0; i < count; i++)
        set.rings[i] = (struct ring){.fd = rings[i].fd, .cpu = rings[i].cpu};
    vec_push(&exact->ring_sets, set);
}

static void tell(struct exact *exact, struct notice notice)
{
    exact->options.raise(exact->options.context, &notice);
}

static void tell_failure(struct exact *exact, int result, const struct error *error)
{
    if (result == -EPERM)
        tell(exact, notice_make(NOTICE_SCRIPT_NO_PRIVILEGE, error->text));
    else if (result == -ENOSYS)
        tell(exact, notice_make(NOTICE_SCRIPT_NOT_BUILT, error->text));
    else if (result == -ELIBACC)
        tell(exact, notice_make(NOTICE_SCRIPT_NO_LIBBPF, error->text));
    else
        tell(exact, notice_make(NOTICE_SCRIPT_NO_KERNEL_SUPPORT, error->text));
}

/* Returns the number of ring sets that have the helper, or a negative errno. */
static int start_helper(struct exact *exact, struct error *error)
{
    size_t cpu_limit = 1, set_limit = 1;
    vec_each (set, &exact->ring_sets) {
        set_limit = MAX(set_limit, set->ring_set + 1);
        for (size_t i = 0; i < set->count; i++)
            cpu_limit = MAX(cpu_limit, (size_t)set->rings[i].cpu + 1);
    }
    int result = helper_new(&exact->helper, cpu_limit, set_limit, error), attached = 0;
    if (result < 0)
        return result;
    vec_each (set, &exact->ring_sets) {
        int fd = helper_load_dispatcher(exact->helper, set->ring_set, &set->attr, set->rings,
                                        set->count, error);
        if (fd < 0)
            return fd;
        if (set->attr.write_backward)
            tell(exact, notice_make(NOTICE_SCRIPT_OVERWRITE,
                                    "with --overwrite, a runtime is first seen at a dump"));
        if (exact->options.attach(exact->options.context, set->ring_set, fd) == 0)
            attached++;
        else
            tell(exact, notice_make(NOTICE_SCRIPT_EVENT_REFUSES, "an event takes no BPF program"));
    }
    return attached;
}

static bool has_walker(struct exact *exact, const struct runtime *runtime)
{
    struct error error;
    if (!exact->helper && !exact->has_failed) {
        int result = start_helper(exact, &error);
        exact->has_failed = result <= 0;
        if (result < 0)
            tell_failure(exact, result, &error);
    }
    int *state = &exact->walkers[runtime->language];
    if (!exact->has_failed && !*state) {
        int result = helper_load_walker(exact->helper, runtime->name, runtime->language, &error);
        *state = result < 0 ? result : 1;
        if (result < 0)
            tell_failure(exact, result, &error);
    }
    return *state > 0;
}

/* Two images have one key if addresses are not randomized, or if forks load a runtime apart. The
 * later takes the key, and the samples of the other are read from outside. */
static void apply(struct exact *exact, const struct image_change *change)
{
    struct image *image = change->image;
    uint64_t key = hash_bytes(&image->key, sizeof image->key);
    if (change->is_removal) {
        if (map_get(&exact->owners, key) == image->id) {
            helper_remove_image(exact->helper, &image->key);
            map_remove(&exact->owners, key);
        }
        return;
    }
    struct image_entry entry = {.id = image->id, .walker = image->runtime->language};
    memcpy(entry.layout, image->interpreter.layout, sizeof entry.layout);
    if (!has_walker(exact, image->runtime))
        return;
    if (helper_put_image(exact->helper, &image->key, &entry) == 0)
        map_put(&exact->owners, key, image->id);
    image->exact_since = clock_now();
    image->counts->has_helper = true;
}

static void *apply_changes(void *argument)
{
    struct exact *exact = argument;
    pthread_mutex_lock(&exact->lock);
    while (!exact->is_stopping) {
        if (!exact->changes.count) {
            pthread_cond_wait(&exact->changed, &exact->lock);
            continue;
        }
        struct image_change *first = exact->changes.items, change = *first;
        memmove(first, first + 1, --exact->changes.count * sizeof *first);
        pthread_mutex_unlock(&exact->lock);
        apply(exact, &change);
        image_unref(change.image);
        pthread_mutex_lock(&exact->lock);
    }
    pthread_mutex_unlock(&exact->lock);
    return NULL;
}

static void request(struct exact *exact, struct image *image, bool is_removal)
{
    if (!exact->has_thread)
        return;
    pthread_mutex_lock(&exact->lock);
    vec_push(&exact->changes, (struct image_change){image_ref(image), is_removal});
    pthread_cond_signal(&exact->changed);
    pthread_mutex_unlock(&exact->lock);
}

void exact_add_image(struct exact *exact, struct image *image)
{
    if (exact->options.no_bpf)
        tell(exact, notice_make(NOTICE_SCRIPT_NO_BPF_WANTED, "--no-bpf was given"));
    else if (!exact->has_thread)
        exact->has_thread = thread_start(&exact->thread, "symtop-bpf", apply_changes, exact) == 0;
    request(exact, image, false);
}

void exact_remove_image(struct exact *exact, struct image *image)
{
    request(exact, image, true);
}
