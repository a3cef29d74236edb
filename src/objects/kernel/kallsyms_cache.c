/* Printing its symbols takes the kernel longer than all else that symtop does in a short run, so
 * the core's are kept in the user's cache folder. The file holds offsets, and so tells nobody where
 * the kernel lies. It is only ever a copy: anything unexpected in it means reading kallsyms again.
 */
#include "../safe_open.h"
#include "kallsyms.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define FORMAT "symtop kernel 1"

struct cache_header {
    char format[sizeof FORMAT];
    uint8_t build_id[20];
    uint32_t checksum;
    uint64_t symbol_count, text_size, core_end;
};

/* Under sudo, HOME may be another user's, where root must neither write nor believe. */
static bool is_own_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

static char *make_folder_in(char *parent, const char *name)
{
    char *path = parent && is_own_folder(parent) ? mem_printf("%s/%s", parent, name) : NULL;
    if (path)
        mkdir(path, 0700);
    free(parent);
    return path;
}

static char *cache_path(void)
{
    const char *chosen = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char *base = chosen && *chosen ? mem_strdup(chosen)
                                   : make_folder_in(home ? mem_strdup(home) : NULL, ".cache");
    char *folder = make_folder_in(base, "symtop");
    char *path = folder && is_own_folder(folder) ? mem_printf("%s/kernel-symbols", folder) : NULL;
    free(folder);
    return path;
}

static void move_core(struct kallsyms *symbols, uint64_t distance)
{
    vec_each (symbol, &symbols->core.symbols)
        symbol->start += distance;
    symbols->core_start = symbols->core.symbols.items[0].start;
    symbols->core_end += distance;
}

static struct cache_header header_of(const struct kallsyms *symbols,
                                     const struct kernel_identity *host)
{
    const struct symbol_table *core = &symbols->core;
    uLong checksum = crc32_z(0, (const Bytef *)core->symbols.items,
                             core->symbols.count * sizeof *core->symbols.items);
    struct cache_header header = {
        .format = FORMAT,
        .checksum = (uint32_t)crc32_z(checksum, (const Bytef *)core->text.items, core->text.count),
        .symbol_count = core->symbols.count,
        .text_size = core->text.count,
        .core_end = symbols->core_end,
    };
    memcpy(header.build_id, host->build_id, host->build_id_size);
    return header;
}

static bool read_whole(int fd, void *into, size_t size)
{
    return read(fd, into, size) == (ssize_t)size;
}

static bool read_cache(struct kallsyms *symbols, int fd, const struct kernel_identity *host)
{
    struct symbol_table *core = &symbols->core;
    struct cache_header header;
    struct stat status;
    if (fstat(fd, &status) < 0 || status.st_uid != geteuid() ||
        !read_whole(fd, &header, sizeof header) || !header.symbol_count ||
        header.symbol_count > (uint64_t)status.st_size / sizeof *core->symbols.items ||
        header.text_size > (uint64_t)status.st_size)
        return false;
    vec_reserve(&core->symbols, header.symbol_count);
    vec_reserve(&core->text, header.text_size);
    core->symbols.count = header.symbol_count;
    core->text.count = header.text_size;
    symbols->core_end = header.core_end;
    if (!read_whole(fd, core->symbols.items, core->symbols.count * sizeof *core->symbols.items) ||
        !read_whole(fd, core->text.items, core->text.count))
        return false;
    struct cache_header expected = header_of(symbols, host);
    return memcmp(&header, &expected, sizeof header) == 0;
}

static void write_cache(const struct kallsyms *symbols, const char *path,
                        const struct kernel_identity *host)
{
    const struct symbol_table *core = &symbols->core;
    struct cache_header header = header_of(symbols, host);
    char *draft = mem_printf("%s.%d", path, getpid());
    FILE *file = fopen(draft, "wxe");
    if (file) {
        fwrite(&header, sizeof header, 1, file);
        fwrite(core->symbols.items, sizeof *core->symbols.items, core->symbols.count, file);
        fwrite(core->text.items, 1, core->text.count, file);
        bool has_failed = ferror(file);
        if (fclose(file) != 0 || has_failed || rename(draft, path) < 0)
            unlink(draft);
    }
    free(draft);
}

bool kallsyms_read_core(struct kallsyms *symbols, const struct kernel_identity *host,
                        bool only_cached)
{
    *symbols = (struct kallsyms){0};
    char *path = host->address && host->build_id_size ? cache_path() : NULL;
    int fd = path ? open_regular(path) : -1;
    bool is_cached = fd >= 0 && read_cache(symbols, fd, host);
    close_if_open(fd);
    if (!is_cached) {
        kallsyms_free(symbols);
        *symbols = only_cached ? (struct kallsyms){0} : kallsyms_read_host(false);
    }
    if (path && symbols->core_end && symbols->core.symbols.count) {
        if (!is_cached) {
            move_core(symbols, -host->address);
            write_cache(symbols, path, host);
        }
        move_core(symbols, host->address);
    }
    free(path);
    return is_cached || !only_cached;
}
