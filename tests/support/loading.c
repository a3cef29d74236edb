#include "loading.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

struct engine *load_bytes(const void *bytes, size_t size, struct error *error)
{
    int fd = memfd_create("recording", MFD_CLOEXEC);
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
        abort();
    static char path[32];
    static const char *const paths[] = {path};
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct engine *engine = replay_start(
        &(struct replay_options){.source = {paths, .path_count = 1}, .max_memory = 64 << 20},
        error);
    close(fd);
    if (engine && replay_finish(engine, false, error) < 0) {
        replay_free(engine);
        return NULL;
    }
    return engine;
}

struct totals loaded_totals(struct engine *engine)
{
    struct table table;
    query_table(engine_profile(engine), &(struct query){.window = WINDOW_ALL}, KEY_SYMBOL, &table);
    struct totals totals = table.totals;
    table_free(&table);
    return totals;
}
