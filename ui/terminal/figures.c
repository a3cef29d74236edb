#include "figures.h"

#include <symtop/clock.h>

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

static __attribute__((format(printf, 1, 2))) struct figure figure(const char *format, ...)
{
    struct figure result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

struct figure figure_count(uint64_t count)
{
    struct figure digits = figure("%" PRIu64, count), grouped = {""};
    size_t length = 0, out = 0;
    while (digits.text[length])
        length++;
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            grouped.text[out++] = ',';
        grouped.text[out++] = digits.text[i];
    }
    return grouped;
}

struct figure figure_rounded(double value)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t i = 0;
    for (; value >= 999.5 && i + 1 < sizeof prefixes / sizeof *prefixes; i++)
        value /= 1000;
    bool whole = value >= 99.95 || (!i && value == (double)(int)value);
    return figure("%.*f%s", whole ? 0 : 1, value, prefixes[i]);
}

struct figure figure_bytes(uint64_t bytes)
{
    const char *unit = "KMGTPE";
    double value = (double)bytes / 1024;
    for (; value >= 999.5 && unit[1]; unit++)
        value /= 1024;
    return figure("%.*f%c", value < 9.95, value, *unit);
}

struct figure figure_percent(double percent)
{
    if (percent > 0 && percent < 0.05)
        return figure("<0.1");
    if (percent > 99.9 && percent < 100 - 1e-9)
        return figure("99.9");
    return figure("%.*f", percent >= 999.95 ? 0 : 1, percent);
}

struct figure figure_duration(uint64_t ns)
{
    uint64_t tenths = ns / (NS_PER_S / 10), seconds = tenths / 10;
    if (ns && ns < NS_PER_MS)
        return figure("<1ms");
    if (ns && ns < NS_PER_S)
        return figure("%" PRIu64 "ms", ns / NS_PER_MS);
    if (seconds < 60)
        return figure("%gs", (double)tenths / 10);
    if (seconds < 3600)
        return figure("%" PRIu64 "m%02" PRIu64 "s", seconds / 60, seconds % 60);
    if (seconds < 86400)
        return figure("%" PRIu64 "h%02" PRIu64 "m", seconds / 3600, seconds / 60 % 60);
    return figure("%" PRIu64 "d%02" PRIu64 "h", seconds / 86400, seconds / 3600 % 24);
}

struct figure figure_moment(uint64_t ns)
{
    uint64_t tenths = ns / (NS_PER_S / 10), minutes = tenths / 600;
    double seconds = (double)(tenths % 600) / 10;
    if (!minutes)
        return figure("%.1fs", seconds);
    if (minutes < 60)
        return figure("%" PRIu64 ":%04.1f", minutes, seconds);
    return figure("%" PRIu64 ":%02" PRIu64 ":%04.1f", minutes / 60, minutes % 60, seconds);
}
