#include "dump_names.h"

#include <errno.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_HUNDREDTH 10000000

static char *stamped_path(const struct output *file, const struct stamp *stamp)
{
    size_t stem = format_stem_length(file->format, file->path);
    return mem_printf("%.*s.%s%s", (int)stem, file->path, stamp->text, file->path + stem);
}

static struct stamp stamp_now(void)
{
    struct timespec now;
    struct tm local;
    struct stamp stamp;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t length =
        strftime(stamp.text, sizeof stamp.text, "%Y%m%d%H%M%S", localtime_r(&now.tv_sec, &local));
    snprintf(stamp.text + length, sizeof stamp.text - length, "%02d",
             (int)(now.tv_nsec / NS_PER_HUNDREDTH));
    return stamp;
}

static bool is_taken(const struct stamp *stamp, const struct output_options *options)
{
    bool taken = false;
    vec_each (file, &options->files) {
        char *path = stamped_path(file, stamp);
        taken |= access(path, F_OK) == 0;
        free(path);
    }
    return taken;
}

void dump_names_next(struct dump_names *names, const struct output_options *options)
{
    struct stamp stamp;
    while (stamp = stamp_now(), is_taken(&stamp, options))
        nanosleep(&(struct timespec){.tv_nsec = NS_PER_HUNDREDTH}, NULL);
    if (!options->max_files)
        names->stamps.count = 0;
    vec_push(&names->stamps, stamp);
}

char *dump_names_path(const struct dump_names *names, const struct output *file)
{
    return stamped_path(file, &names->stamps.items[names->stamps.count - 1]);
}

void dump_names_remove_old(struct dump_names *names, const struct output_options *options)
{
    struct stamp *stamps = names->stamps.items;
    while (options->max_files && names->stamps.count > options->max_files) {
        vec_each (file, &options->files) {
            char *path = stamped_path(file, stamps);
            unlink(path);
            free(path);
        }
        memmove(stamps, stamps + 1, --names->stamps.count * sizeof *stamps);
    }
}

void dump_names_release(struct dump_names *names)
{
    vec_free(&names->stamps);
}

int dump_move_into_place(const char *working_path, const char *path, struct error *error)
{
    char *old = mem_printf("%s.old", path);
    bool moved = (rename(path, old) == 0 || errno == ENOENT) && rename(working_path, path) == 0;
    int result = moved ? 0
                       : error_set(error, errno, "cannot write %s: %m; the recording is in %s",
                                   path, working_path);
    free(old);
    return result;
}
