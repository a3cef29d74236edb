#include "retention.h"

#include "coarsen.h"
#include "file.h"

#include <symtop/clock.h>

#include <errno.h>
#include <unistd.h>

/* The rest is room for a file's coarser copy. */
#define COARSEN_ABOVE_EIGHTHS 7
/* The next bucket must not wait for much longer. */
#define LONGEST_COARSENING_NS NS_PER_S
/* A file is coarsened again when it is this many times as old as one that has not been yet. */
#define AGE_FACTOR 8

/* A file that cannot be read is left as it is until its time is up. Returns false for an empty one.
 */
static bool describe_file(const struct retention *retention, struct closed_file *file)
{
    char *path = folder_path(retention->folder, &file->listed);
    struct store_file *opened;
    struct totals_list totals = {0};
    struct error ignored;
    if (file->listed.has_log)
        store_file_recover(path);
    folder_measure(retention->folder, &file->listed);
    int result = store_file_open(path, &opened, &ignored);
    if (result == 0)
        result = store_file_read_totals(opened, 0, &totals, &ignored);
    bool is_read = result == 0 && totals.count;
    file->coarseness = is_read ? store_file_head(opened)->coarseness : MAX_COARSENESS;
    file->end = is_read ? totals.items[totals.count - 1].span.to : file->listed.modified;
    store_file_close(opened);
    vec_free(&totals);
    free(path);
    return result != -ENOENT;
}

static const struct closed_file *find_unchanged(const struct retention *retention, size_t *next,
                                                const struct listed_file *listed)
{
    const struct closed_file *files = retention->files.items;
    while (*next < retention->files.count && files[*next].listed.number < listed->number)
        ++*next;
    const struct closed_file *known = *next < retention->files.count ? &files[*next] : NULL;
    return known && known->listed.inode == listed->inode &&
                   known->listed.modified == listed->modified
               ? known
               : NULL;
}

int retention_scan(struct retention *retention, struct error *error)
{
    struct file_listing listing = {0};
    struct retention before = *retention;
    int result = folder_list(retention->folder, &listing, error);
    size_t next = 0;
    retention->files = (struct retention){0}.files;
    vec_each (listed, &listing) {
        const struct closed_file *known = find_unchanged(&before, &next, listed);
        struct closed_file file = known ? *known : (struct closed_file){.listed = *listed};
        retention->last_number = MAX(retention->last_number, listed->number);
        if (known || describe_file(retention, &file))
            vec_push(&retention->files, file);
        else
            folder_remove(retention->folder, listed);
    }
    char *draft = mem_printf("%s/" DRAFT_NAME, retention->folder);
    unlink(draft);
    free(draft);
    vec_free(&before.files);
    vec_free(&listing);
    return result;
}

static uint64_t size_of(const struct retention *retention)
{
    uint64_t size = 0;
    vec_each (file, &retention->files)
        size += file->listed.size;
    return size;
}

static void remove_file(struct retention *retention, size_t index)
{
    struct closed_file *files = retention->files.items;
    folder_remove(retention->folder, &files[index].listed);
    memmove(files + index, files + index + 1, (--retention->files.count - index) * sizeof *files);
}

/* Age is counted in files, which no step of the clock confuses. */
static struct closed_file *next_to_coarsen(const struct retention *retention)
{
    struct closed_file *best = NULL;
    double highest = 0;
    vec_each (file, &retention->files) {
        double score = (double)(retention->files.items + retention->files.count - file);
        for (unsigned i = 0; i < MIN(file->coarseness, MAX_COARSENESS); i++)
            score /= AGE_FACTOR;
        if (file->coarseness < MAX_COARSENESS && score > highest) {
            best = file;
            highest = score;
        }
    }
    return best;
}

static void coarsen_while_large(struct retention *retention, uint64_t reserved)
{
    uint64_t goal = retention->options->max_size / 8 * COARSEN_ABOVE_EIGHTHS;
    uint64_t deadline = clock_now() + LONGEST_COARSENING_NS;
    while (retention->files.count && size_of(retention) + reserved > goal &&
           clock_now() < deadline) {
        struct closed_file *file = next_to_coarsen(retention);
        struct error ignored;
        if (!file) {
            remove_file(retention, 0);
            continue;
        }
        int result = coarsen_file(retention->folder, &file->listed, &ignored);
        if (result == -ENOSPC || result == -EDQUOT || result == -EBUSY)
            return;
        file->coarseness = result < 0 ? MAX_COARSENESS : file->coarseness + 1;
        if (!folder_measure(retention->folder, &file->listed))
            file->listed.size = 0;
    }
}

void retention_enforce(struct retention *retention, uint64_t reserved, uint64_t now)
{
    for (size_t i = retention->files.count; i--;)
        if (retention->files.items[i].end + retention->options->keep_ns < now)
            remove_file(retention, i);
    coarsen_while_large(retention, reserved);
    /* Coarsening has fallen behind, or found no room on the disk. */
    while (retention->files.count && size_of(retention) + reserved > retention->options->max_size &&
           (retention->was_within_size || !next_to_coarsen(retention)))
        remove_file(retention, 0);
    retention->was_within_size |= size_of(retention) + reserved <= retention->options->max_size;
}

void retention_free(struct retention *retention)
{
    vec_free(&retention->files);
}
