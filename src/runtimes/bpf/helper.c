#include "helper.h"

#include <symtop/bpf_loader.h>
#include <symtop/memory.h>

#include <errno.h>
#include <string.h>

enum shared_map {
    MAP_SCRATCHES,
    MAP_IMAGES,
    MAP_WALKERS,
    MAP_OUTPUTS,
    SHARED_MAP_COUNT,
};

struct helper {
    struct bpf_loader *loader;
    uint32_t cpu_limit;
    int maps[SHARED_MAP_COUNT];
};

int helper_new(struct helper **helper, size_t cpu_limit, size_t ring_set_count, struct error *error)
{
    struct helper *made = mem_zalloc(1, sizeof *made);
    made->cpu_limit = (uint32_t)cpu_limit;
    const struct bpf_map_shape shapes[] = {
        {"scratches", BPF_MAP_TYPE_ARRAY, 4, sizeof(struct cpu_scratch), made->cpu_limit, 0},
        {"images", BPF_MAP_TYPE_HASH, sizeof(struct image_key), sizeof(struct image_entry),
         MAX_IMAGES, 0},
        {"walkers", BPF_MAP_TYPE_PROG_ARRAY, 4, 4, MAX_WALKERS, 0},
        {"outputs", BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, (uint32_t)(cpu_limit * ring_set_count), 0},
    };
    int result = bpf_loader_new(&made->loader, error);
    if (result == 0)
        result = bpf_loader_add_maps(made->loader, shapes, SHARED_MAP_COUNT, made->maps, error);
    if (result == 0)
        *helper = made;
    else
        helper_free(made);
    return result;
}

void helper_free(struct helper *helper)
{
    if (helper)
        bpf_loader_free(helper->loader);
    free(helper);
}

int helper_load_walker(struct helper *helper, const char *runtime, uint32_t walker,
                       struct error *error)
{
    int fd = bpf_loader_load(helper->loader, runtime, NULL, 0, error);
    if (fd < 0)
        return fd;
    int result = bpf_loader_put(helper->loader, helper->maps[MAP_WALKERS], &walker, &fd);
    return result < 0
               ? error_set(error, EINVAL, "the kernel refuses a walker (%s)", strerror(-result))
               : 0;
}

int helper_load_dispatcher(struct helper *helper, size_t ring_set,
                           const struct perf_event_attr *attr, const struct ring *rings,
                           size_t count, struct error *error)
{
    struct dispatch_settings settings = {.first_output = (uint32_t)ring_set * helper->cpu_limit,
                                         .overwrites = attr->write_backward};
    int result = bpf_loader_add_outputs(helper->loader, helper->maps[MAP_OUTPUTS],
                                        settings.first_output, attr, rings, count, error);
    return result < 0
               ? result
               : bpf_loader_load(helper->loader, "dispatch", &settings, sizeof settings, error);
}

int helper_put_image(struct helper *helper, const struct image_key *key,
                     const struct image_entry *entry)
{
    return bpf_loader_put(helper->loader, helper->maps[MAP_IMAGES], key, entry);
}

void helper_remove_image(struct helper *helper, const struct image_key *key)
{
    bpf_loader_remove(helper->loader, helper->maps[MAP_IMAGES], key);
}
