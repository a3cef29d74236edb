/* libdebuginfod brings libcurl and thirty other libraries with it, so it is loaded only for users
 * who name a server. */
#include "elf_object.h"

#include <dlfcn.h>

struct client;

static struct {
    struct client *(*begin)(void);
    void (*end)(struct client *);
    void (*set_progress)(struct client *, int (*)(struct client *, long, long));
    int (*find_debuginfo)(struct client *, const unsigned char *, int, char **);
} library;

static _Thread_local const struct loader *fetching_for;

static void load_library(void)
{
    void *handle = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!handle)
        return;
    library.begin = dlsym(handle, "debuginfod_begin");
    library.end = dlsym(handle, "debuginfod_end");
    library.set_progress = dlsym(handle, "debuginfod_set_progressfn");
    library.find_debuginfo = dlsym(handle, "debuginfod_find_debuginfo");
}

bool debuginfod_is_wanted(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")];
}

static int should_cancel(struct client *client, long done, long total)
{
    (void)client, (void)done, (void)total;
    return loader_is_stopping(fetching_for);
}

struct elf_file *debuginfod_fetch(const struct build_id *id, const struct loader *loader)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_library);
    struct client *client = library.begin ? library.begin() : NULL;
    if (!client)
        return NULL;
    fetching_for = loader;
    library.set_progress(client, should_cancel);
    int fd = library.find_debuginfo(client, id->bytes, (int)id->size, NULL);
    library.end(client);
    struct elf_file *file = elf_file_from_descriptor(fd);
    if (file && build_id_equals(&file->build_id, id->bytes, id->size))
        return file;
    elf_file_free(file);
    return NULL;
}
