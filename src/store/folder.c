#include "folder.h"

#include <symtop/clock.h>
#include <symtop/text.h>

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define DIGITS "[0-9][0-9][0-9][0-9]"
#define NAME_PATTERN DIGITS DIGITS "-" DIGITS DIGITS "T" DIGITS "Z.db"
#define BLOCK_SIZE 512
/* A daemon that was just killed holds the lock until the kernel has taken it apart. */
#define LOCK_TRIES 20
#define LOCK_PAUSE_US 50000

static const char *const log_endings[] = {"-wal", "-shm", "-journal"};

char *folder_resolve(const char *folder, struct error *error)
{
    char *path = realpath(folder, NULL);
    if (!path)
        error_set(error, errno, "there is no store in %s: %m; %s", folder,
                  errno == EACCES ? "a store is private to the user who runs its daemon"
                                  : "`symtop daemon` makes one, and --dir names another");
    return path;
}

static void make_folders(const char *folder)
{
    char *path = mem_printf("%s/", folder);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    free(path);
}

static int is_foreign(const struct dirent *entry)
{
    return fnmatch(NAME_PATTERN "*", entry->d_name, 0) != 0 && entry->d_name[0] != '.' &&
           strcmp(entry->d_name, DRAFT_NAME) != 0;
}

static bool holds_other_files(const char *folder)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_foreign, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    if (count >= 0)
        free(entries);
    return count != 0;
}

static int keep_private(const char *folder, int fd, struct error *error)
{
    struct stat status;
    if (fstat(fd, &status) < 0 || faccessat(fd, ".", W_OK, AT_EACCESS) < 0)
        return error_set(error, errno, "cannot write in %s: %m; name another folder with --dir",
                         folder);
    bool is_own = status.st_uid == geteuid();
    if (is_own && status.st_mode & 077 && !holds_other_files(folder) && fchmod(fd, 0700) == 0)
        return 0;
    /* Whoever can write there could have root open or remove files of their choice. */
    if (geteuid() == 0 && (!is_own || status.st_mode & 022))
        return error_set(error, EPERM, "others can write in %s; give --dir a folder of root's own",
                         folder);
    return 0;
}

static int lock(const char *folder, int fd, struct error *error)
{
    for (int tries = 1; flock(fd, LOCK_EX | LOCK_NB) < 0; tries++) {
        if (errno != EWOULDBLOCK)
            return error_set(error, errno, "cannot lock %s: %m; give --dir a local folder", folder);
        if (tries == LOCK_TRIES)
            return error_set(
                error, EBUSY,
                "another daemon is writing to %s; stop it, or name another folder with --dir",
                folder);
        usleep(LOCK_PAUSE_US);
    }
    return 0;
}

int folder_claim(const char *folder, struct error *error)
{
    make_folders(folder);
    int fd = mkdir(folder, 0700) == 0 || errno == EEXIST
                 ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return error_set(error, errno,
                         "cannot keep a store in %s: %m; name another folder with --dir", folder);
    int result = keep_private(folder, fd, error);
    if (result < 0 || (result = lock(folder, fd, error)) < 0)
        close(fd);
    return result < 0 ? result : fd;
}

char *folder_path(const char *folder, const struct listed_file *file)
{
    return mem_printf("%s/%s", folder, file->name);
}

static bool measure(const char *folder, const char *name, const char *ending, struct stat *status)
{
    char *path = mem_printf("%s/%s%s", folder, name, ending);
    bool exists = lstat(path, status) == 0;
    free(path);
    return exists;
}

bool folder_measure(const char *folder, struct listed_file *file)
{
    struct stat status;
    if (!measure(folder, file->name, "", &status) || !S_ISREG(status.st_mode))
        return false;
    file->inode = status.st_ino;
    file->size = file->modified = 0;
    file->has_log = false;
    for (size_t i = 0; i <= COUNT_OF(log_endings); i++) {
        if (i && !measure(folder, file->name, log_endings[i - 1], &status))
            continue;
        /* Opening a FIFO would never end. */
        if (!S_ISREG(status.st_mode))
            return false;
        file->has_log |= i > 0;
        file->size += (uint64_t)MAX(status.st_size, status.st_blocks * BLOCK_SIZE);
        file->modified = MAX(file->modified, (uint64_t)status.st_mtim.tv_sec * NS_PER_S +
                                                 (uint64_t)status.st_mtim.tv_nsec);
    }
    return true;
}

static int is_store_file(const struct dirent *entry)
{
    return fnmatch(NAME_PATTERN, entry->d_name, 0) == 0;
}

int folder_list(const char *folder, struct file_listing *files, struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_store_file, alphasort);
    files->count = 0;
    if (count < 0)
        return error_set(error, errno, "cannot read the store in %s: %m%s", folder,
                         errno == EACCES ? "; it is private to the user who runs its daemon" : "");
    for (int i = 0; i < count; i++) {
        struct listed_file file = {.number = (uint32_t)strtoul(entries[i]->d_name, NULL, 10)};
        text_copy(file.name, sizeof file.name, entries[i]->d_name);
        if (folder_measure(folder, &file))
            vec_push(files, file);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

struct listed_file folder_name_file(uint32_t number, uint64_t time)
{
    struct listed_file file = {.number = number};
    struct tm utc;
    size_t length = (size_t)snprintf(file.name, sizeof file.name, "%08u", number);
    strftime(file.name + length, sizeof file.name - length, "-%Y%m%dT%H%MZ.db",
             gmtime_r(&(time_t){(time_t)(time / NS_PER_S)}, &utc));
    return file;
}

static void remove_with_ending(const char *folder, const struct listed_file *file,
                               const char *ending)
{
    char *path = mem_printf("%s/%s%s", folder, file->name, ending);
    unlink(path);
    free(path);
}

void folder_remove(const char *folder, const struct listed_file *file)
{
    remove_with_ending(folder, file, "");
    for (size_t i = 0; i < COUNT_OF(log_endings); i++)
        remove_with_ending(folder, file, log_endings[i]);
}
