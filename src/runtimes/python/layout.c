#include "layout.h"

#include <symtop/memory.h>

static const struct python_version versions[] = {
#include "layouts.inc"
};

const struct python_version *python_version_of(unsigned minor, bool is_free_threaded)
{
    for (size_t i = 0; i < COUNT_OF(versions); i++)
        if (versions[i].layout.minor == minor &&
            versions[i].layout.is_free_threaded == is_free_threaded)
            return &versions[i];
    return NULL;
}
