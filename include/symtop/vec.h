/* A growable array. A zeroed VEC(type) is empty. The macros evaluate `vec` more than once, and
 * growth moves the items, so a pushed value must not point into the same array. */
#ifndef SYMTOP_VEC_H
#define SYMTOP_VEC_H

#include <symtop/memory.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): types and declared names take none. */
#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define vec_each(item, vec)                                                                        \
    for (__typeof__((vec)->items + 0) item = (vec)->items;                                         \
         item && item < (vec)->items + (vec)->count; item++)
/* NOLINTEND(bugprone-macro-parentheses) */

void *vec_grow(void *items, size_t *capacity, size_t wanted, size_t item_size)
    __attribute__((returns_nonnull));

static inline __attribute__((returns_nonnull)) void *vec_fit(void *items, size_t *capacity,
                                                             size_t wanted, size_t item_size)
{
    return items && wanted <= *capacity ? items : vec_grow(items, capacity, wanted, item_size);
}

/* Makes room for `wanted` items in all. */
#define vec_reserve(vec, wanted)                                                                   \
    ((vec)->items = vec_fit((vec)->items, &(vec)->capacity, (wanted), sizeof *(vec)->items))

#define vec_push(vec, ...)                                                                         \
    do {                                                                                           \
        vec_reserve(vec, (vec)->count + 1);                                                        \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                                \
        (vec)->count++;                                                                            \
    } while (0)

/* Gives back the room that is not in use. */
#define vec_trim(vec)                                                                              \
    ((vec)->capacity = MAX((vec)->count, 1),                                                       \
     (vec)->items = mem_resize((vec)->items, (vec)->capacity, sizeof *(vec)->items))

#define vec_sort(vec, compare)                                                                     \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof *(vec)->items, compare) : (void)0)

#define vec_free(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/* -1, 0 or 1, for comparison functions. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#endif
