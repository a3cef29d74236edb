#include "registry.h"

#include "hotspot/hotspot.h"
#include "php/php.h"
#include "python/python.h"
#include "ruby/ruby.h"
#include "v8/v8.h"

static const struct runtime *const runtimes[] = {&python_runtime, &php_runtime, &ruby_runtime,
                                                 &hotspot_runtime, &v8_runtime};

const struct runtime *runtime_of_object(struct object *object)
{
    struct object_export found;
    for (size_t i = 0; i < COUNT_OF(runtimes); i++)
        for (size_t j = 0; j < COUNT_OF(runtimes[i]->symbols) && runtimes[i]->symbols[j]; j++)
            if (object_find_export(object, runtimes[i]->symbols[j], &found))
                return runtimes[i];
    return NULL;
}
