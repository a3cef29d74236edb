#include "helper.h"

#include <symtop/vec.h>

#include <errno.h>
#include <string.h>

#if __has_include(<bpf/libbpf_version.h>)
#include <bpf/libbpf_version.h>
#endif

#define NOT_BUILT "symtop was built without clang or libbpf"

#if defined(LIBBPF_MAJOR_VERSION) && LIBBPF_MAJOR_VERSION == 1

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LIBBPF "libbpf.so.1"
#define LIBBPF_FUNCTIONS(X)                                                                        \
    X(libbpf_set_print)                                                                            \
    X(bpf_map_create)                                                                              \
    X(bpf_map_update_elem)                                                                         \
    X(bpf_map_delete_elem)                                                                         \
    X(bpf_object__open_mem)                                                                        \
    X(bpf_object__load)                                                                            \
    X(bpf_object__close)                                                                           \
    X(bpf_object__find_map_by_name)                                                                \
    X(bpf_object__next_program)                                                                    \
    X(bpf_map__reuse_fd)                                                                           \
    X(bpf_map__set_initial_value)                                                                  \
    X(bpf_program__fd)

static const struct embedded_object {
    const char *name;
    size_t size;
    const char *bytes;
} embedded_objects[] = {
#include <bpf_objects.inc>
};

enum shared_map {
    MAP_SCRATCHES,
    MAP_IMAGES,
    MAP_WALKERS,
    MAP_OUTPUTS,
    SHARED_MAP_COUNT,
};

static const char *const map_names[] = {"scratches", "images", "walkers", "outputs"};

struct helper {
#define DECLARE(name) __typeof__(name) *(name);
    LIBBPF_FUNCTIONS(DECLARE)
    uint32_t cpu_limit;
    int maps[SHARED_MAP_COUNT];
    VEC(struct bpf_object *) objects;
    VEC(int) descriptors; /* of the maps and the output events */
};

static const struct embedded_object *find_embedded(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(embedded_objects); i++)
        if (strcmp(embedded_objects[i].name, name) == 0 && embedded_objects[i].size)
            return &embedded_objects[i];
    return NULL;
}

static bool load_libbpf(struct helper *helper)
{
    void *library = dlopen(LIBBPF, RTLD_LAZY);
    bool is_whole = library != NULL;
#define FIND(name) is_whole = is_whole && (helper->name = dlsym(library, #name));
    LIBBPF_FUNCTIONS(FIND)
    return is_whole;
}

static int refusal(struct error *error, int result)
{
    if (result == -EPERM || result == -EACCES)
        return error_set(error, EPERM, "BPF is not permitted");
    return error_set(error, EINVAL, "the kernel refuses the BPF helper (%s)", strerror(-result));
}

static int create_maps(struct helper *helper, uint32_t output_count, struct error *error)
{
    const struct {
        enum bpf_map_type type;
        uint32_t key_size, value_size, count;
    } shapes[] = {
        {BPF_MAP_TYPE_ARRAY, 4, sizeof(struct cpu_scratch), helper->cpu_limit},
        {BPF_MAP_TYPE_HASH, sizeof(struct image_key), sizeof(struct image_entry), MAX_IMAGES},
        {BPF_MAP_TYPE_PROG_ARRAY, 4, 4, MAX_WALKERS},
        {BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, output_count},
    };
    for (size_t i = 0; i < SHARED_MAP_COUNT; i++) {
        int fd = helper->bpf_map_create(shapes[i].type, map_names[i], shapes[i].key_size,
                                        shapes[i].value_size, shapes[i].count, NULL);
        if (fd < 0)
            return refusal(error, fd);
        helper->maps[i] = fd;
        vec_push(&helper->descriptors, fd);
    }
    return 0;
}

int helper_new(struct helper **helper, size_t cpu_limit, size_t ring_set_count, struct error *error)
{
    if (!find_embedded("dispatch"))
        return error_set(error, ENOSYS, NOT_BUILT);
    struct helper *made = mem_zalloc(1, sizeof *made);
    made->cpu_limit = (uint32_t)cpu_limit;
    int result = load_libbpf(made) ? 0 : error_set(error, ELIBACC, LIBBPF " is not installed");
    if (result == 0 && !getenv("LIBBPF_LOG_LEVEL"))
        made->libbpf_set_print(NULL);
    if (result == 0)
        result = create_maps(made, (uint32_t)(cpu_limit * ring_set_count), error);
    if (result == 0)
        *helper = made;
    else
        helper_free(made);
    return result;
}

void helper_free(struct helper *helper)
{
    if (!helper)
        return;
    vec_each (object, &helper->objects)
        helper->bpf_object__close(*object);
    vec_each (fd, &helper->descriptors)
        close(*fd);
    vec_free(&helper->objects);
    vec_free(&helper->descriptors);
    free(helper);
}

/* Returns the descriptor of the object's one program. */
static int load_object(struct helper *helper, const char *name,
                       const struct dispatch_settings *settings, struct error *error)
{
    const struct embedded_object *embedded = find_embedded(name);
    if (!embedded)
        return error_set(error, ENOSYS, NOT_BUILT);
    struct bpf_object *object = helper->bpf_object__open_mem(embedded->bytes, embedded->size, NULL);
    if (!object)
        return refusal(error, -errno);
    vec_push(&helper->objects, object);

    int result = 0;
    for (size_t i = 0; result == 0 && i < SHARED_MAP_COUNT; i++) {
        struct bpf_map *map = helper->bpf_object__find_map_by_name(object, map_names[i]);
        result = map ? helper->bpf_map__reuse_fd(map, helper->maps[i]) : 0;
    }
    if (result == 0 && settings)
        result = helper->bpf_map__set_initial_value(
            helper->bpf_object__find_map_by_name(object, ".rodata"), settings, sizeof *settings);
    if (result == 0)
        result = helper->bpf_object__load(object);
    if (result == -ESRCH)
        return error_set(error, ESRCH, "the kernel has no BTF");
    /* The verifier's refusal is no matter of permission. */
    if (result < 0)
        return refusal(error, result == -EACCES ? -EINVAL : result);
    return helper->bpf_program__fd(helper->bpf_object__next_program(object, NULL));
}

int helper_load_walker(struct helper *helper, const char *runtime, uint32_t walker,
                       struct error *error)
{
    int fd = load_object(helper, runtime, NULL, error);
    if (fd < 0)
        return fd;
    int result = helper->bpf_map_update_elem(helper->maps[MAP_WALKERS], &walker, &fd, BPF_ANY);
    return result < 0 ? refusal(error, result) : 0;
}

static int open_output(struct helper *helper, uint32_t first_output,
                       const struct perf_event_attr *sampled, const struct ring *ring)
{
    /* Any event of a ring may write its LOST records, so they must all end alike. */
    uint64_t shared = sampled->sample_type & NOTE_SAMPLE_FIELDS;
    struct perf_event_attr attr = {.size = sizeof attr,
                                   .type = PERF_TYPE_SOFTWARE,
                                   .config = PERF_COUNT_SW_BPF_OUTPUT,
                                   .sample_period = 1,
                                   .sample_type = shared | PERF_SAMPLE_RAW,
                                   .sample_id_all = sampled->sample_id_all,
                                   .write_backward = sampled->write_backward,
                                   .use_clockid = sampled->use_clockid,
                                   .clockid = sampled->clockid};
    int fd = (int)syscall(SYS_perf_event_open, &attr, -1, ring->cpu, ring->fd,
                          PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP | PERF_FLAG_FD_CLOEXEC);
    if (fd < 0)
        return errno == ENODEV ? 0 : -errno; /* the CPU has gone offline */
    vec_push(&helper->descriptors, fd);
    uint32_t index = first_output + (uint32_t)ring->cpu;
    return helper->bpf_map_update_elem(helper->maps[MAP_OUTPUTS], &index, &fd, BPF_ANY);
}

int helper_load_dispatcher(struct helper *helper, size_t ring_set,
                           const struct perf_event_attr *attr, const struct ring *rings,
                           size_t count, struct error *error)
{
    struct dispatch_settings settings = {.first_output = (uint32_t)ring_set * helper->cpu_limit,
                                         .overwrites = attr->write_backward};
    for (size_t i = 0; i < count; i++) {
        int result = open_output(helper, settings.first_output, attr, &rings[i]);
        if (result < 0)
            return refusal(error, result);
    }
    return load_object(helper, "dispatch", &settings, error);
}

int helper_put_image(struct helper *helper, const struct image_key *key,
                     const struct image_entry *entry)
{
    return helper->bpf_map_update_elem(helper->maps[MAP_IMAGES], key, entry, BPF_ANY);
}

void helper_remove_image(struct helper *helper, const struct image_key *key)
{
    helper->bpf_map_delete_elem(helper->maps[MAP_IMAGES], key);
}

#else

/* No helper can be made, so the other functions are never called. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

int helper_new(struct helper **helper, size_t cpu_limit, size_t ring_set_count, struct error *error)
{
    return error_set(error, ENOSYS, NOT_BUILT);
}

void helper_free(struct helper *helper)
{
}

int helper_load_walker(struct helper *helper, const char *runtime, uint32_t walker,
                       struct error *error)
{
    return -ENOSYS;
}

int helper_load_dispatcher(struct helper *helper, size_t ring_set,
                           const struct perf_event_attr *attr, const struct ring *rings,
                           size_t count, struct error *error)
{
    return -ENOSYS;
}

int helper_put_image(struct helper *helper, const struct image_key *key,
                     const struct image_entry *entry)
{
    return -ENOSYS;
}

void helper_remove_image(struct helper *helper, const struct image_key *key)
{
}

#endif
