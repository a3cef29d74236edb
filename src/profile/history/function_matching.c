#include "function_matching.h"

#include <string.h>

#define BOTH_SIDES 3

static uint64_t module_key(const char *module)
{
    return hash_bytes(module, strlen(module));
}

static bool add_side(struct map *sides, uint64_t key, uint64_t side)
{
    uint64_t before = map_get(sides, key);
    map_put(sides, key, before | side);
    return before != BOTH_SIDES && (before | side) == BOTH_SIDES;
}

bool function_matching_note(struct function_matching *matching, const struct batch *batch,
                            bool is_baseline)
{
    bool has_changed = false;
    uint64_t side = is_baseline ? 1 : 2;
    map_each (slot, &batch->used) {
        const struct object *object = (struct object *)(uintptr_t)slot->value;
        if (object_kind(object) == OBJECT_SCRIPT)
            continue;
        has_changed |= add_side(&matching->object_sides, object_id(object), side);
        has_changed |= add_side(&matching->module_sides, module_key(object_name(object)), side);
    }
    return has_changed;
}

void function_matching_free(struct function_matching *matching)
{
    map_free(&matching->object_sides);
    map_free(&matching->module_sides);
}

bool function_matching_shares_object(const struct function_matching *matching,
                                     const struct object *object)
{
    return map_get(&matching->object_sides, object_id(object)) == BOTH_SIDES;
}

bool function_matching_same_module(const struct function_matching *matching, const char *a,
                                   const char *b)
{
    return strcmp(a, b) == 0 || (matching->mode == MATCH_NAMES &&
                                 map_get(&matching->module_sides, module_key(a)) != BOTH_SIDES &&
                                 map_get(&matching->module_sides, module_key(b)) != BOTH_SIDES);
}

size_t function_name_stem(const char *name)
{
    static const char *const marks[] = {" [clone ", ".isra.",     ".constprop.", ".part.",
                                        ".llvm.",   ".lto_priv.", ".__uniq."};
    size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        const char *mark = strstr(name, marks[i]);
        /* Go's names have dots too, but no digit follows one. */
        if (mark && (i == 0 || strspn(mark + strlen(marks[i]), "0123456789")))
            length = MIN(length, (size_t)(mark - name));
    }
    return length > 5 && strncmp(name + length - 5, ".cold", 5) == 0 ? length - 5 : length;
}
