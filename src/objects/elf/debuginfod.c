/* libdebuginfod brings libcurl and thirty other libraries with it, so it is loaded only for users
 * who name a server. */
#include "elf_object.h"

#include "../safe_open.h"

#include <symtop/clock.h>

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* The library's own limit is 90 s, and it tries three times, for each file. */
#define DEFAULT_SILENCE_S 5
#define PAUSE_AFTER_SILENCE (600 * NS_PER_S)

struct debuginfod_client;

static struct {
    struct debuginfod_client *(*begin)(void);
    void (*end)(struct debuginfod_client *);
    void (*set_progress)(struct debuginfod_client *,
                         int (*)(struct debuginfod_client *, long, long));
    const char *(*get_url)(struct debuginfod_client *);
    int (*find_debuginfo)(struct debuginfod_client *, const unsigned char *, int, char **);
} library;

static _Thread_local struct {
    const struct loader *loader;
    uint64_t progressed_at;
    long received;
    bool is_silent;
} download;

static _Atomic uint64_t paused_until;

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!handle)
        return;
    library.begin = dlsym(handle, "debuginfod_begin");
    library.end = dlsym(handle, "debuginfod_end");
    library.set_progress = dlsym(handle, "debuginfod_set_progressfn");
    library.get_url = dlsym(handle, "debuginfod_get_url");
    library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
}

bool debuginfod_is_wanted(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")];
}

/* As for the library, 0 or less means no limit. */
static unsigned allowed_silence_s(void)
{
    const char *text = getenv("DEBUGINFOD_TIMEOUT");
    long seconds = text ? strtol(text, NULL, 10) : DEFAULT_SILENCE_S;
    return seconds > 0 && seconds < INT_MAX ? (unsigned)seconds : INT_MAX;
}

/* Until a server has begun to send, which sets the URL, `done` only counts the calls. */
static int should_cancel(struct debuginfod_client *client, long done, long total)
{
    (void)total;
    if (library.get_url(client) && done != download.received) {
        download.received = done;
        download.progressed_at = clock_now();
    }
    download.is_silent = clock_now() - download.progressed_at >= allowed_silence_s() * NS_PER_S;
    return download.is_silent || loader_is_stopping(download.loader);
}

/* Where the library keeps the file, as debuginfod-client-config(7) describes. To be freed. */
static char *cache_path(const struct build_id *id)
{
    char hex[2 * MAX_BUILD_ID_SIZE + 1] = "";
    for (size_t i = 0; i < id->size; i++)
        snprintf(hex + 2 * i, 3, "%02x", id->bytes[i]);
    const char *chosen = getenv("DEBUGINFOD_CACHE_PATH"), *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (chosen)
        return mem_printf("%s/%s/debuginfo", chosen, hex);
    if (caches && *caches)
        return mem_printf("%s/debuginfod_client/%s/debuginfo", caches, hex);
    return mem_printf("%s/.cache/debuginfod_client/%s/debuginfo", home ? home : "", hex);
}

/* Version 0.188 takes a cancelled query for a miss, and marks it with an empty file. No debugger
 * would then ask for it for ten minutes. */
static void forget_miss(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && status.st_size == 0)
        unlink(path);
}

static int ask_servers(const struct build_id *id, const struct loader *loader, const char *cached)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    struct debuginfod_client *client = library.begin && library.get_url ? library.begin() : NULL;
    if (!client) {
        object_store_raise(loader_store(loader), notice_make(NOTICE_NO_DEBUGINFOD_LIBRARY));
        return -1;
    }
    download.loader = loader;
    download.progressed_at = clock_now();
    download.is_silent = false;
    library.set_progress(client, should_cancel);
    int fd = library.find_debuginfo(client, id->bytes, (int)id->size, NULL);
    library.end(client);
    if (fd < 0 && (download.is_silent || loader_is_stopping(loader)))
        forget_miss(cached);
    if (fd < 0 && clock_now() - download.progressed_at >= allowed_silence_s() * NS_PER_S) {
        paused_until = clock_now() + PAUSE_AFTER_SILENCE;
        object_store_raise(loader_store(loader),
                           notice_make(NOTICE_DEBUGINFOD_SILENT, allowed_silence_s()));
    }
    return fd;
}

struct elf_file *debuginfod_fetch(const struct build_id *id, const struct loader *loader)
{
    char *cached = cache_path(id);
    int fd = clock_now() < paused_until ? open_regular(cached) : ask_servers(id, loader, cached);
    free(cached);
    struct elf_file *file = elf_file_from_descriptor(fd);
    if (file && build_id_equals(&file->build_id, id->bytes, id->size))
        return file;
    elf_file_free(file);
    return NULL;
}
