#include <symtop/bpf_loader.h>

#include <symtop/vec.h>

#include <errno.h>
#include <string.h>

#if __has_include(<bpf/libbpf_version.h>)
#include <bpf/libbpf_version.h>
#endif

#define NOT_BUILT "symtop was built without clang or libbpf"

/* Those of these that the ring's samples have come before a program's data, a word each. Any event
 * of a ring may write its LOST records, so they must all end alike. */
#define SHARED_FIELDS                                                                              \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)

bool bpf_output_decode(const struct record_layout *layout, const struct perf_event_header *record,
                       uint32_t magic, int32_t *tid, struct cursor *data)
{
    struct cursor in = cursor_over(record, record->size);
    cursor_take(&in, sizeof *record);
    const uint8_t *fields = cursor_take_array(
        &in, (uint64_t)__builtin_popcountll(layout->sample_type & SHARED_FIELDS), 8);
    uint32_t size = cursor_u32(&in);
    if (record->type != PERF_RECORD_SAMPLE || cursor_u32(&in) != magic || in.overrun ||
        size != sizeof magic + in.left || !(layout->sample_type & PERF_SAMPLE_TID))
        return false;
    *data = in;
    uint64_t before = layout->sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP);
    memcpy(tid, fields + (size_t)__builtin_popcountll(before) * 8 + 4, sizeof *tid);
    return true;
}

#if defined(LIBBPF_MAJOR_VERSION) && LIBBPF_MAJOR_VERSION == 1

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define LIBBPF "libbpf.so.1"
#define LIBBPF_FUNCTIONS(X)                                                                        \
    X(libbpf_set_print)                                                                            \
    X(bpf_map_create)                                                                              \
    X(bpf_map_update_elem)                                                                         \
    X(bpf_map_delete_elem)                                                                         \
    X(bpf_raw_tracepoint_open)                                                                     \
    X(bpf_prog_test_run_opts)                                                                      \
    X(bpf_link_create)                                                                             \
    X(bpf_iter_create)                                                                             \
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

struct named_map {
    const char *name;
    int fd;
};

struct bpf_loader {
#define DECLARE(name) __typeof__(name) *(name);
    LIBBPF_FUNCTIONS(DECLARE)
    VEC(struct named_map) maps;
    VEC(struct bpf_object *) objects;
    VEC(struct iovec) shared;
    VEC(int) descriptors; /* of the maps and the output events */
};

static const struct embedded_object *find_embedded(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(embedded_objects); i++)
        if (strcmp(embedded_objects[i].name, name) == 0 && embedded_objects[i].size)
            return &embedded_objects[i];
    return NULL;
}

static bool load_libbpf(struct bpf_loader *loader)
{
    void *library = dlopen(LIBBPF, RTLD_LAZY);
    bool is_whole = library != NULL;
#define FIND(name) is_whole = is_whole && (loader->name = dlsym(library, #name));
    LIBBPF_FUNCTIONS(FIND)
    return is_whole;
}

static int refusal(struct error *error, int result)
{
    if (result == -EPERM || result == -EACCES)
        return error_set(error, EPERM, "BPF is not permitted");
    return error_set(error, EINVAL, "the kernel refuses the BPF helper (%s)", strerror(-result));
}

int bpf_loader_new(struct bpf_loader **loader, struct error *error)
{
    if (!embedded_objects[0].size)
        return error_set(error, ENOSYS, NOT_BUILT);
    struct bpf_loader *made = mem_zalloc(1, sizeof *made);
    if (!load_libbpf(made)) {
        free(made);
        return error_set(error, ELIBACC, LIBBPF " is not installed");
    }
    if (!getenv("LIBBPF_LOG_LEVEL"))
        made->libbpf_set_print(NULL);
    *loader = made;
    return 0;
}

void bpf_loader_free(struct bpf_loader *loader)
{
    if (!loader)
        return;
    vec_each (object, &loader->objects)
        loader->bpf_object__close(*object);
    vec_each (fd, &loader->descriptors)
        close(*fd);
    vec_each (memory, &loader->shared)
        munmap(memory->iov_base, memory->iov_len);
    vec_free(&loader->shared);
    vec_free(&loader->maps);
    vec_free(&loader->objects);
    vec_free(&loader->descriptors);
    free(loader);
}

int bpf_loader_add_maps(struct bpf_loader *loader, const struct bpf_map_shape *shapes, size_t count,
                        int *fds, struct error *error)
{
    for (size_t i = 0; i < count; i++) {
        const struct bpf_map_shape *shape = &shapes[i];
        struct bpf_map_create_opts options;
        memset(&options, 0, sizeof options);
        options.sz = sizeof options;
        options.map_flags = shape->flags;
        fds[i] = loader->bpf_map_create(shape->type, shape->name, shape->key_size,
                                        shape->value_size, shape->count, &options);
        if (fds[i] < 0)
            return refusal(error, fds[i]);
        vec_push(&loader->maps, (struct named_map){shape->name, fds[i]});
        vec_push(&loader->descriptors, fds[i]);
    }
    return 0;
}

void *bpf_loader_share(struct bpf_loader *loader, int map_fd, size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
    if (memory == MAP_FAILED)
        return NULL;
    vec_push(&loader->shared, (struct iovec){memory, size});
    return memory;
}

int bpf_loader_run(const struct bpf_loader *loader, int program_fd)
{
    return loader->bpf_prog_test_run_opts(program_fd, NULL);
}

int bpf_loader_load(struct bpf_loader *loader, const char *name, const void *settings, size_t size,
                    struct error *error)
{
    const struct embedded_object *embedded = find_embedded(name);
    if (!embedded)
        return error_set(error, ENOSYS, NOT_BUILT);
    struct bpf_object *object = loader->bpf_object__open_mem(embedded->bytes, embedded->size, NULL);
    if (!object)
        return refusal(error, -errno);
    vec_push(&loader->objects, object);

    int result = 0;
    for (size_t i = 0; result == 0 && i < loader->maps.count; i++) {
        struct bpf_map *map =
            loader->bpf_object__find_map_by_name(object, loader->maps.items[i].name);
        result = map ? loader->bpf_map__reuse_fd(map, loader->maps.items[i].fd) : 0;
    }
    if (result == 0 && settings)
        result = loader->bpf_map__set_initial_value(
            loader->bpf_object__find_map_by_name(object, ".rodata"), settings, size);
    if (result == 0)
        result = loader->bpf_object__load(object);
    if (result == -ESRCH)
        return error_set(error, ESRCH, "the kernel has no BTF");
    /* The verifier's refusal is no matter of permission. */
    if (result < 0)
        return refusal(error, result == -EACCES ? -EINVAL : result);
    return loader->bpf_program__fd(loader->bpf_object__next_program(object, NULL));
}

static int open_outputs(struct bpf_loader *loader, int map_fd, uint32_t first,
                        const struct perf_event_attr *attr, const struct ring *rings, size_t count,
                        struct error *error)
{
    for (const struct ring *ring = rings; ring < rings + count; ring++) {
        int fd = (int)syscall(SYS_perf_event_open, attr, -1, ring->cpu, ring->fd,
                              PERF_FLAG_FD_OUTPUT | PERF_FLAG_FD_NO_GROUP | PERF_FLAG_FD_CLOEXEC);
        if (fd < 0 && errno == ENODEV) /* the CPU has gone offline */
            continue;
        if (fd < 0)
            return refusal(error, -errno);
        vec_push(&loader->descriptors, fd);
        int result = bpf_loader_put(loader, map_fd, &(uint32_t){first + (uint32_t)ring->cpu}, &fd);
        if (result < 0)
            return refusal(error, result);
    }
    return 0;
}

static struct perf_event_attr output_attr(const struct perf_event_attr *sampled)
{
    return (struct perf_event_attr){.size = sizeof *sampled,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_BPF_OUTPUT,
                                    .sample_period = 1,
                                    .sample_type =
                                        (sampled->sample_type & SHARED_FIELDS) | PERF_SAMPLE_RAW,
                                    .sample_id_all = sampled->sample_id_all,
                                    .write_backward = sampled->write_backward,
                                    .use_clockid = sampled->use_clockid,
                                    .clockid = sampled->clockid};
}

int bpf_loader_add_outputs(struct bpf_loader *loader, int map_fd, uint32_t first,
                           const struct perf_event_attr *sampled, const struct ring *rings,
                           size_t count, struct error *error)
{
    struct perf_event_attr attr = output_attr(sampled);
    return open_outputs(loader, map_fd, first, &attr, rings, count, error);
}

int bpf_loader_add_samplers(struct bpf_loader *loader, int map_fd,
                            const struct perf_event_attr *sampled, const struct ring *rings,
                            size_t count, struct error *error)
{
    struct perf_event_attr attr = output_attr(sampled);
    attr.sample_type = sampled->sample_type;
    attr.sample_regs_user = sampled->sample_regs_user;
    attr.sample_stack_user = sampled->sample_stack_user;
    attr.exclude_callchain_kernel = 1;
    return open_outputs(loader, map_fd, 0, &attr, rings, count, error);
}

int bpf_loader_trace(const struct bpf_loader *loader, int program_fd, const char *tracepoint,
                     struct error *error)
{
    int fd = loader->bpf_raw_tracepoint_open(tracepoint, program_fd);
    return fd < 0 ? refusal(error, fd) : fd;
}

ssize_t bpf_loader_iterate(const struct bpf_loader *loader, int program_fd, int32_t tid,
                           void *output, size_t size)
{
    /* Older headers lack the union's `task`, whose first field is the thread. */
    union bpf_iter_link_info thread;
    memset(&thread, 0, sizeof thread);
    memcpy(&thread, &tid, sizeof tid);
    struct bpf_link_create_opts options;
    memset(&options, 0, sizeof options);
    options.sz = sizeof options;
    options.iter_info = &thread;
    options.iter_info_len = sizeof thread;
    int link = loader->bpf_link_create(program_fd, 0, BPF_TRACE_ITER, &options);
    if (link < 0)
        return link;
    int fd = loader->bpf_iter_create(link);
    close(link);
    if (fd < 0)
        return fd;
    ssize_t result = read(fd, output, size);
    close(fd);
    return result;
}

int bpf_loader_put(const struct bpf_loader *loader, int map_fd, const void *key, const void *value)
{
    return loader->bpf_map_update_elem(map_fd, key, value, BPF_ANY);
}

void bpf_loader_remove(const struct bpf_loader *loader, int map_fd, const void *key)
{
    loader->bpf_map_delete_elem(map_fd, key);
}

#else

/* No loader can be made, so the other functions are never called. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

int bpf_loader_new(struct bpf_loader **loader, struct error *error)
{
    return error_set(error, ENOSYS, NOT_BUILT);
}

void bpf_loader_free(struct bpf_loader *loader)
{
}

int bpf_loader_add_maps(struct bpf_loader *loader, const struct bpf_map_shape *shapes, size_t count,
                        int *fds, struct error *error)
{
    return -ENOSYS;
}

int bpf_loader_load(struct bpf_loader *loader, const char *name, const void *settings, size_t size,
                    struct error *error)
{
    return -ENOSYS;
}

int bpf_loader_add_outputs(struct bpf_loader *loader, int map_fd, uint32_t first,
                           const struct perf_event_attr *sampled, const struct ring *rings,
                           size_t count, struct error *error)
{
    return -ENOSYS;
}

int bpf_loader_add_samplers(struct bpf_loader *loader, int map_fd,
                            const struct perf_event_attr *sampled, const struct ring *rings,
                            size_t count, struct error *error)
{
    return -ENOSYS;
}

void *bpf_loader_share(struct bpf_loader *loader, int map_fd, size_t size)
{
    return NULL;
}

int bpf_loader_run(const struct bpf_loader *loader, int program_fd)
{
    return -ENOSYS;
}

int bpf_loader_trace(const struct bpf_loader *loader, int program_fd, const char *tracepoint,
                     struct error *error)
{
    return -ENOSYS;
}

ssize_t bpf_loader_iterate(const struct bpf_loader *loader, int program_fd, int32_t tid,
                           void *output, size_t size)
{
    return -ENOSYS;
}

int bpf_loader_put(const struct bpf_loader *loader, int map_fd, const void *key, const void *value)
{
    return -ENOSYS;
}

void bpf_loader_remove(const struct bpf_loader *loader, int map_fd, const void *key)
{
}

#endif
