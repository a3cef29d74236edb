#include "images.h"

#include <symtop/clock.h>
#include <symtop/map.h>
#include <symtop/text.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#define MAX_ANCESTORS 16
#define MAX_JIT_CANDIDATES 8
/* While a runtime may be starting it is tried at every sample, since one can stand for a long wait.
 */
#define START_UP_NS NS_PER_S
#define RETRY_NS (100 * NS_PER_MS)
/* A helper that misses more than one sample in so many does not make a runtime's frames exact. */
#define MAX_UNNOTED_RATIO 20
#define MIN_UNNOTED 10

struct known_process {
    struct process_name name;
    struct image *image; /* NULL while its runtime is starting */
    uint64_t first_tried, retry_at;
    bool is_gone; /* at the last expiry */
};

struct known_image {
    struct image *image;
    int32_t ancestor; /* the eldest process that runs it, and may fork more */
    bool was_idle;    /* at the last expiry */
};

struct runtime_version {
    const struct runtime *runtime;
    char version[sizeof((struct interpreter *)0)->version];
    struct runtime_counts counts;
};

struct images {
    struct runtimes_options options;
    struct exact *exact;
    pthread_mutex_t lock;
    struct map processes;          /* by serial */
    VEC(struct known_image) known; /* by ascending id */
    uint32_t last_id;
    atomic_bool has_jit_rules, has_told_of_misses;
    /* The last counts the versions for which the facts have no room. */
    struct runtime_version versions[MAX_RUNTIMES + 1];
    size_t version_count;
};

struct images *images_new(const struct runtimes_options *options, struct exact *exact)
{
    struct images *images = mem_zalloc(1, sizeof *images);
    images->options = *options;
    images->exact = exact;
    pthread_mutex_init(&images->lock, NULL);
    return images;
}

static void free_process(struct known_process *process)
{
    image_unref(process->image);
    free(process);
}

void images_free(struct images *images)
{
    map_each (slot, &images->processes)
        free_process((struct known_process *)(uintptr_t)slot->value);
    map_free(&images->processes);
    vec_each (known, &images->known)
        image_unref(known->image);
    vec_free(&images->known);
    pthread_mutex_destroy(&images->lock);
    free(images);
}

static struct known_process *find_process(struct images *images, const struct process_name *name)
{
    struct known_process *process = map_get_pointer(&images->processes, name->serial);
    return process && process->name.space == name->space ? process : NULL;
}

static struct known_process *set_process(struct images *images, const struct process_name *name,
                                         struct image *image)
{
    struct known_process *process = map_get_pointer(&images->processes, name->serial);
    if (!process) {
        process = mem_zalloc(1, sizeof *process);
        map_put_pointer(&images->processes, name->serial, process);
    }
    process->name = *name;
    if (process->image == image)
        return process;
    if (image && (!process->image || process->image->counts != image->counts))
        image->counts->processes++;
    image_unref(process->image);
    process->image = image_ref(image);
    return process;
}

struct image *images_of_process(struct images *images, const struct process_name *process)
{
    pthread_mutex_lock(&images->lock);
    struct known_process *known = find_process(images, process);
    struct image *image = known ? image_ref(known->image) : NULL;
    pthread_mutex_unlock(&images->lock);
    return image;
}

static bool is_mapped(const struct image *image, const struct process_name *process, uint64_t time)
{
    const struct mapping *mapping = address_space_find(process->space, image->code_address, time);
    return mapping && mapping->object == image->interpreter.object &&
           mapping->bias == image->interpreter.bias;
}

static int compare_id(const void *id, const void *known)
{
    return ORDER(*(const uint32_t *)id, ((const struct known_image *)known)->image->id);
}

struct image *images_of_note(struct images *images, uint32_t id, const struct process_name *process,
                             uint64_t time)
{
    pthread_mutex_lock(&images->lock);
    struct known_image *known =
        images->known.count
            ? bsearch(&id, images->known.items, images->known.count, sizeof *known, compare_id)
            : NULL;
    struct image *image =
        known && is_mapped(known->image, process, time) ? image_ref(known->image) : NULL;
    if (image)
        set_process(images, process, image);
    pthread_mutex_unlock(&images->lock);
    return image;
}

static bool has_jit_rules(const struct image *image)
{
    return image && image->is_readable && image->runtime->jit_rule;
}

struct image *images_with_jit_rules(struct images *images, const struct process_name *process,
                                    uint64_t time)
{
    if (!images->has_jit_rules)
        return NULL;
    pthread_mutex_lock(&images->lock);
    struct known_process *known = find_process(images, process);
    struct image *image = known ? known->image : NULL;
    for (size_t i = images->known.count, tried = 0; !image && tried < MAX_JIT_CANDIDATES && i--;) {
        struct image *candidate = images->known.items[i].image;
        tried += has_jit_rules(candidate);
        if (has_jit_rules(candidate) && is_mapped(candidate, process, time))
            image = candidate;
    }
    image = has_jit_rules(image) ? image_ref(image) : NULL;
    pthread_mutex_unlock(&images->lock);
    return image;
}

static struct runtime_counts *counts_of(struct images *images, const struct image *image)
{
    struct runtime_version *entry = images->versions;
    for (; entry < images->versions + images->version_count; entry++)
        if (entry->runtime == image->runtime && !strcmp(entry->version, image->interpreter.version))
            return &entry->counts;
    entry->runtime = image->runtime;
    text_copy(entry->version, sizeof entry->version, image->interpreter.version);
    images->version_count += images->version_count < MAX_RUNTIMES;
    return &entry->counts;
}

static bool runs_image(int32_t pid, const struct image_key *key, int32_t *parent)
{
    struct image_key actual;
    return image_key_of_process(pid, &actual, parent) && !memcmp(&actual, key, sizeof actual);
}

static int32_t eldest_ancestor(int32_t pid, int32_t parent, const struct image_key *key)
{
    int32_t next;
    for (size_t i = 0; i < MAX_ANCESTORS && runs_image(parent, key, &next); i++) {
        pid = parent;
        parent = next;
    }
    return pid;
}

static struct image *find_image(struct images *images, const struct image *like)
{
    vec_each (known, &images->known) {
        struct image *image = known->image;
        if (!memcmp(&image->key, &like->key, sizeof like->key) &&
            image->interpreter.object == like->interpreter.object &&
            image->interpreter.bias == like->interpreter.bias)
            return image_ref(image);
    }
    return NULL;
}

/* The process may have called exec since the sample. */
static bool has_code(struct remote *memory, const struct runtime_sighting *sighting)
{
    uint8_t actual[16], expected[sizeof actual];
    size_t size = object_read_code(sighting->frame.object, sighting->frame.address, expected,
                                   sizeof expected);
    return remote_read(memory, actual, sighting->address, MAX(size, 1)) &&
           !memcmp(actual, expected, size);
}

void images_report_refusal(struct images *images, const struct runtime *runtime, int32_t pid)
{
    struct notice notice = notice_make(NOTICE_SCRIPT_REFUSED, runtime->name, pid);
    images->options.raise(images->options.context, &notice);
}

static void report_unknown(struct images *images, const struct image *image)
{
    const struct interpreter *interpreter = &image->interpreter;
    struct notice notice =
        notice_make(NOTICE_SCRIPT_UNKNOWN_VERSION, image->runtime->name,
                    *interpreter->version ? interpreter->version : object_name(interpreter->object),
                    image->runtime->supported);
    images->options.raise(images->options.context, &notice);
}

/* Returns whether the answer is final, be it that the image cannot be read. */
static bool read_image(struct images *images, struct image *image, int32_t pid, int32_t tid,
                       const struct runtime_sighting *sighting, struct process_memory *memory)
{
    struct runtime_thread thread = {
        .memory = process_memory_open(memory, pid, tid), .pid = pid, .tid = tid};
    if (!has_code(thread.memory, sighting) && process_memory_failure(memory) != -EPERM)
        return false;
    thread.thread_pointer = process_thread_pointer(thread.memory, tid);
    int result = image->runtime->open(&image->interpreter, &thread);
    if (process_memory_failure(memory) == -EPERM) {
        images_report_refusal(images, image->runtime, pid);
        return true;
    }
    if (result == -EAGAIN || !runs_image(tid, &image->key, NULL))
        return false;
    image->is_readable = result == 0;
    if (!image->is_readable)
        report_unknown(images, image);
    return true;
}

static void add_image(struct images *images, struct image *image, int32_t ancestor)
{
    pthread_mutex_lock(&images->lock);
    image->id = ++images->last_id;
    image->counts = counts_of(images, image);
    vec_push(&images->known, (struct known_image){.image = image_ref(image), .ancestor = ancestor});
    pthread_mutex_unlock(&images->lock);
    if (!image->is_readable)
        return;
    image->counts->is_readable = true;
    if (has_jit_rules(image))
        images->has_jit_rules = true;
    if (!image->runtime->stack)
        exact_add_image(images->exact, image);
}

static struct image *identify(struct images *images, int32_t pid, int32_t tid,
                              const struct runtime_sighting *sighting,
                              struct process_memory *memory)
{
    struct image *image = image_new(sighting->runtime, sighting->frame.object,
                                    sighting->address - sighting->frame.address);
    image->code_address = sighting->address;
    int32_t parent;
    image_key_of_process(tid, &image->key, &parent);
    /* This thread alone changes the list. */
    struct image *known = find_image(images, image);
    if (known || !read_image(images, image, pid, tid, sighting, memory)) {
        image_unref(image);
        return known;
    }
    add_image(images, image, eldest_ancestor(pid, parent, &image->key));
    return image;
}

struct image *images_open(struct images *images, const struct process_name *process, int32_t tid,
                          const struct runtime_sighting *sighting, struct process_memory *memory)
{
    uint64_t now = clock_now();
    pthread_mutex_lock(&images->lock);
    struct known_process *known = find_process(images, process);
    struct image *image = known ? image_ref(known->image) : NULL;
    bool is_due = !image && (!known || now >= known->retry_at);
    pthread_mutex_unlock(&images->lock);
    if (!is_due)
        return image;

    image = identify(images, process->pid, tid, sighting, memory);
    pthread_mutex_lock(&images->lock);
    known = find_process(images, process);
    if (image || !known)
        known = set_process(images, process, image);
    known->first_tried = known->first_tried ? known->first_tried : now;
    known->retry_at = now - known->first_tried < START_UP_NS ? now : now + RETRY_NS;
    pthread_mutex_unlock(&images->lock);
    return image;
}

void images_forget_process(struct images *images, uint32_t serial)
{
    pthread_mutex_lock(&images->lock);
    struct known_process *process = map_get_pointer(&images->processes, serial);
    if (process) {
        map_remove(&images->processes, serial);
        free_process(process);
    }
    pthread_mutex_unlock(&images->lock);
}

/* A queued sample can enter a process again after its main thread was forgotten. One that never
 * got an image is dropped too, and so is tried afresh. */
static void expire_processes(struct images *images)
{
    VEC(uint32_t) gone = {0};
    pthread_mutex_lock(&images->lock);
    map_each (slot, &images->processes) {
        struct known_process *process = (struct known_process *)(uintptr_t)slot->value;
        if (process->is_gone || !process->image)
            vec_push(&gone, process->name.serial);
        process->is_gone = kill(process->name.pid, 0) < 0 && errno == ESRCH;
    }
    pthread_mutex_unlock(&images->lock);
    vec_each (serial, &gone)
        images_forget_process(images, *serial);
    vec_free(&gone);
}

void images_expire(struct images *images)
{
    expire_processes(images);
    for (size_t i = images->known.count; i-- > 0;) {
        struct known_image *known = &images->known.items[i];
        struct image *image = known->image;
        bool is_idle = image->references == 1 && !runs_image(known->ancestor, &image->key, NULL);
        bool is_over = is_idle && known->was_idle;
        known->was_idle = is_idle;
        if (!is_over)
            continue;
        pthread_mutex_lock(&images->lock);
        memmove(known, known + 1, (--images->known.count - i) * sizeof *known);
        pthread_mutex_unlock(&images->lock);
        if (!image->runtime->stack)
            exact_remove_image(images->exact, image);
        image_unref(image);
    }
}

static bool misses_notes(const struct runtime_counts *counts)
{
    return counts->unnoted > MIN_UNNOTED + counts->noted / MAX_UNNOTED_RATIO;
}

void images_count_late_sample(struct images *images, const struct image *image, uint64_t time)
{
    struct runtime_counts *counts = image->counts;
    if (time <= image->exact_since) {
        counts->early++;
        return;
    }
    counts->unnoted++;
    if (misses_notes(counts) && !atomic_exchange(&images->has_told_of_misses, true)) {
        struct notice notice = notice_make(NOTICE_SCRIPT_THREADS_MISSED,
                                           "some threads' samples bypass the BPF helper");
        images->options.raise(images->options.context, &notice);
    }
}

static enum runtime_method method_of(const struct runtime_counts *counts)
{
    if (!counts->is_readable)
        return METHOD_NONE;
    return counts->has_helper && counts->early <= counts->noted && !misses_notes(counts)
               ? METHOD_EXACT
               : METHOD_APPROXIMATE;
}

void images_facts(struct images *images, struct run_facts *facts)
{
    pthread_mutex_lock(&images->lock);
    facts->runtime_count = images->version_count;
    for (size_t i = 0; i < images->version_count; i++) {
        const struct runtime_version *entry = &images->versions[i];
        struct runtime_facts *out = &facts->runtimes[i];
        out->method = entry->runtime->stack && entry->counts.is_readable
                          ? METHOD_EXACT
                          : method_of(&entry->counts);
        out->processes = entry->counts.processes;
        out->resolved = entry->counts.resolved;
        out->samples = entry->counts.samples;
        text_copy(out->name, sizeof out->name, entry->runtime->name);
        text_copy(out->version, sizeof out->version, entry->version);
    }
    pthread_mutex_unlock(&images->lock);
}
