#include "image.h"

#include "splice.h"

#include <symtop/clock.h>
#include <symtop/small_file.h>

#include <string.h>

struct image *image_new(const struct runtime *runtime, struct object *object, uint64_t bias)
{
    struct image *image = mem_zalloc(1, sizeof *image);
    image->runtime = runtime;
    image->interpreter.object = object;
    image->interpreter.bias = bias;
    image->exact_since = TIME_NEVER;
    image->references = 1;
    object_use(object);
    return image;
}

struct image *image_ref(struct image *image)
{
    if (image)
        image->references++;
    return image;
}

void image_unref(struct image *image)
{
    if (!image || --image->references)
        return;
    object_unuse(image->interpreter.object);
    free(image->interpreter.state);
    free(image);
}

void image_place(const struct image *image, struct splice *splice)
{
    if (image->runtime->place)
        image->runtime->place(splice);
    else
        splice_place_runs(splice);
}

void image_count_sample(const struct image *image, const struct unwound_stack *native,
                        bool has_names)
{
    struct splice splice = {.interpreter = &image->interpreter, .native = native};
    /* Of an image that cannot be read, the loops may be unknown. */
    if (has_names || !image->is_readable || splice_next_loop(&splice, 0) < native->depth)
        image->counts->samples++;
    if (has_names)
        image->counts->resolved++;
}

bool image_key_of_process(int32_t pid, struct image_key *key, int32_t *parent)
{
    enum {
        PARENT = 4,
        START_CODE = 26,
        END_CODE = 27,
        START_STACK = 28,
        START_BRK = 47
    };
    char text[2048];
    uint64_t fields[START_BRK + 1] = {0};
    char *at =
        small_file_read(text, sizeof text, "/proc/%d/stat", pid) > 0 ? strrchr(text, ')') : NULL;
    for (size_t i = 3; at && i < COUNT_OF(fields) && (at = strchr(at, ' ')); i++)
        fields[i] = strtoull(++at, NULL, 10);
    *key = (struct image_key){fields[START_CODE], fields[END_CODE], fields[START_STACK],
                              fields[START_BRK]};
    if (parent)
        *parent = (int32_t)fields[PARENT];
    return key->start_stack && key->start_brk;
}
