#include <symtop/cpus.h>
#include <symtop/memory.h>
#include <symtop/small_file.h>
#include <symtop/units.h>

#include <stdio.h>
#include <string.h>

#define WORD_BITS (8 * (int)sizeof(unsigned long))

void cpus_add(struct cpus *cpus, int cpu)
{
    cpus->bits[cpu / WORD_BITS] |= 1UL << (cpu % WORD_BITS);
}

bool cpus_has(const struct cpus *cpus, int cpu)
{
    return cpu < MAX_CPUS && (cpus->bits[cpu / WORD_BITS] >> (cpu % WORD_BITS) & 1);
}

size_t cpus_count(const struct cpus *cpus)
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(cpus->bits); i++)
        count += (size_t)__builtin_popcountl(cpus->bits[i]);
    return count;
}

int cpus_next(const struct cpus *cpus, int cpu)
{
    for (; cpu < MAX_CPUS; cpu += WORD_BITS - cpu % WORD_BITS) {
        unsigned long rest = cpus->bits[cpu / WORD_BITS] >> (cpu % WORD_BITS);
        if (rest)
            return cpu + __builtin_ctzl(rest);
    }
    return -1;
}

struct cpus cpus_without(const struct cpus *a, const struct cpus *b)
{
    struct cpus result;
    for (size_t i = 0; i < COUNT_OF(result.bits); i++)
        result.bits[i] = a->bits[i] & ~b->bits[i];
    return result;
}

struct cpus cpus_both(const struct cpus *a, const struct cpus *b)
{
    struct cpus only_a = cpus_without(a, b);
    return cpus_without(a, &only_a);
}

struct cpus cpus_either(const struct cpus *a, const struct cpus *b)
{
    struct cpus result = *a;
    cpus_each (cpu, b)
        cpus_add(&result, cpu);
    return result;
}

static bool add_range(char *range, struct cpus *cpus)
{
    const char *first_text = strsep(&range, "-");
    uint64_t first, last;
    if (!parse_count(first_text, MAX_CPUS - 1, &first) ||
        !parse_count(range ? range : first_text, MAX_CPUS - 1, &last) || last < first)
        return false;
    while (first <= last)
        cpus_add(cpus, (int)first++);
    return true;
}

bool cpus_parse(const char *text, struct cpus *cpus)
{
    *cpus = (struct cpus){0};
    char *copy = mem_strdup(text), *rest = copy;
    bool valid = true;
    while (valid && rest)
        valid = add_range(strsep(&rest, ","), cpus);
    free(copy);
    return valid;
}

char *cpus_format(const struct cpus *cpus, char *text, size_t size)
{
    size_t used = 0;
    text[0] = '\0';
    for (int first = cpus_next(cpus, 0), last; first >= 0 && used < size;
         first = cpus_next(cpus, last + 1)) {
        for (last = first; cpus_has(cpus, last + 1);)
            last++;
        const char *comma = used ? "," : "";
        used += (size_t)(last == first
                             ? snprintf(text + used, size - used, "%s%d", comma, first)
                             : snprintf(text + used, size - used, "%s%d-%d", comma, first, last));
    }
    return text;
}

bool cpus_read(const char *path, struct cpus *cpus)
{
    char text[4096];
    return small_file_read(text, sizeof text, "%s", path) > 0 && cpus_parse(text, cpus);
}

bool cpus_online(struct cpus *cpus)
{
    return cpus_read("/sys/devices/system/cpu/online", cpus);
}
