#include "jit_names.h"

#include <symtop/memory.h>

#include <string.h>

static const char *const v8_function_tags[] = {
    "JS:", "LazyCompile:", "Function:", "InterpretedFunction:", NULL};
static const char *const v8_other_tags[] = {"Script:", "Eval:", NULL};
static const char *const dotnet_tiers[] = {"[PreJIT]",
                                           "[ReadyToRun]",
                                           "[MinOptJitted]",
                                           "[QuickJitted]",
                                           "[Optimized]",
                                           "[OptimizedTier1]",
                                           "[OptimizedTier1OSR]",
                                           "[InstrumentedTier]",
                                           "[InstrumentedTierOptimized]",
                                           NULL};

static size_t prefix_length(const char *name, const char *const *prefixes)
{
    for (; *prefixes; prefixes++)
        if (strncmp(name, *prefixes, strlen(*prefixes)) == 0)
            return strlen(*prefixes);
    return 0;
}

char *jit_name_without_tier(const char *name)
{
    int tag = (int)(prefix_length(name, v8_function_tags) + prefix_length(name, v8_other_tags));
    const char *rest = name + tag, *last = strrchr(name, '[');
    if (tag && *rest && strchr("~^+*", *rest))
        return mem_printf("%.*s%s", tag, name, rest + 1 + (rest[1] == '\''));
    if (last && last > name && prefix_length(last, dotnet_tiers) == strlen(last))
        return mem_strndup(name, (size_t)(last - name));
    return mem_strdup(name);
}

const char *jit_name_past_tier(const char *name)
{
    return name + prefix_length(name, v8_function_tags);
}
