#include "jit_names.h"

#include <symtop/memory.h>

#include <string.h>

static const char *const v8_function_tags[] = {
    "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", NULL};
static const char *const v8_other_tags[] = {"Script:", "Eval:", NULL};

/* Each list ends with the most optimised. */
static const char v8_markers[] = "~^+*";
static const char *const webassembly_suffixes[] = {"-liftoff", "-turbofan", NULL};
static const char *const dotnet_suffixes[] = {"[MinOptJitted]",      "[QuickJitted]",
                                              "[InstrumentedTier]",  "[PreJIT]",
                                              "[ReadyToRun]",        "[InstrumentedTierOptimized]",
                                              "[OptimizedTier1OSR]", "[Optimized]",
                                              "[OptimizedTier1]",    NULL};

static size_t prefix_length(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(name, *prefixes, strlen(*prefixes)) == 0)
            return strlen(*prefixes);
    return 0;
}

char *jit_name_without_tier(const char *name, unsigned *tier)
{
    int tag = (int)(prefix_length(name, v8_function_tags) + prefix_length(name, v8_other_tags));
    const char *rest = name + tag, *marker = tag && *rest ? strchr(v8_markers, *rest) : NULL;
    if (marker) {
        *tier = (unsigned)(marker - v8_markers) + 1;
        return mem_printf("%.*s%s", tag, name, rest + 1 + (rest[1] == '\''));
    }
    const char *const *suffixes = tag ? webassembly_suffixes : dotnet_suffixes;
    size_t length = strlen(name);
    for (*tier = 1; *suffixes; suffixes++, ++*tier)
        if (length > strlen(*suffixes) && strcmp(name + length - strlen(*suffixes), *suffixes) == 0)
            return mem_strndup(name, length - strlen(*suffixes));
    *tier = 0;
    return mem_strdup(name);
}

const char *jit_name_past_tag(const char *name)
{
    return name + prefix_length(name, v8_function_tags);
}
