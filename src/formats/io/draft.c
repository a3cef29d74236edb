#include "draft.h"

#include <symtop/clock.h>
#include <symtop/fatal.h>
#include <symtop/memory.h>

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

struct draft {
    const struct destination *destination;
    int fd;
    char link[32];      /* in procfs, through which a file without a name gets one */
    char hidden[48];    /* its name meanwhile, if it has one */
    struct draft *next; /* of those with a hidden name */
};

/* Held while names change, and never while memory is allocated, since fatal() runs the hook. */
static pthread_mutex_t names_lock = PTHREAD_MUTEX_INITIALIZER;
static struct draft *hidden_drafts;

/* Keeps the lock, so that no other name is made before the exit. */
static void remove_hidden_drafts(void)
{
    pthread_mutex_lock(&names_lock);
    for (const struct draft *draft = hidden_drafts; draft; draft = draft->next)
        unlinkat(draft->destination->folder, draft->hidden, 0);
}

static void add_hook(void)
{
    fatal_add_hook(remove_hidden_drafts);
}

static void choose_hidden_name(struct draft *draft)
{
    snprintf(draft->hidden, sizeof draft->hidden, ".symtop-%d-%" PRIx64 ".tmp", getpid(),
             clock_now());
}

static bool create_unnamed(struct draft *draft, mode_t mode)
{
    draft->fd = openat(draft->destination->folder, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
    if (draft->fd < 0)
        return false;
    snprintf(draft->link, sizeof draft->link, "/proc/self/fd/%d", draft->fd);
    if (access(draft->link, F_OK) == 0)
        return true;
    close(draft->fd);
    return false;
}

/* This and the next two return 0 or an errno. */
static int create_hidden(struct draft *draft, mode_t mode)
{
    *draft->link = '\0';
    pthread_mutex_lock(&names_lock);
    do {
        choose_hidden_name(draft);
        draft->fd = openat(draft->destination->folder, draft->hidden,
                           O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    } while (draft->fd < 0 && errno == EEXIST);
    int code = draft->fd < 0 ? errno : 0;
    if (!code) {
        draft->next = hidden_drafts;
        hidden_drafts = draft;
    }
    pthread_mutex_unlock(&names_lock);
    return code;
}

static int link_as(const struct draft *draft, const char *name)
{
    int folder = draft->destination->folder;
    return linkat(AT_FDCWD, draft->link, folder, name, AT_SYMLINK_FOLLOW) == 0 ? 0 : errno;
}

static int take_name(struct draft *draft)
{
    const struct destination *destination = draft->destination;
    int code = 0;
    if (*draft->link) {
        code = link_as(draft, destination->name);
        if (code != EEXIST)
            return code;
        /* No call links over an existing file, so it takes a hidden name for a moment. */
        do
            choose_hidden_name(draft);
        while ((code = link_as(draft, draft->hidden)) == EEXIST);
    }
    if (!code &&
        renameat(destination->folder, draft->hidden, destination->folder, destination->name) != 0) {
        code = errno;
        unlinkat(destination->folder, draft->hidden, 0);
    }
    return code;
}

/* Returns whether it was on the list. */
static bool unlist(const struct draft *draft)
{
    for (struct draft **link = &hidden_drafts; *link; link = &(*link)->next)
        if (*link == draft) {
            *link = draft->next;
            return true;
        }
    return false;
}

struct draft *draft_new(const struct destination *destination, bool private_file, int *fd,
                        struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, add_hook);
    /* Replacing one's own file does not open it to more readers. */
    const struct stat *old = &destination->status;
    mode_t mode = old->st_mode && old->st_uid == geteuid() ? old->st_mode & 0666 : 0666;
    if (private_file)
        mode = 0600;
    struct draft *draft = mem_zalloc(1, sizeof *draft);
    draft->destination = destination;
    int code = create_unnamed(draft, mode) ? 0 : create_hidden(draft, mode);
    if (!code && (*fd = fcntl(draft->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        code = errno;
    if (!code)
        return draft;
    write_failure(destination->path, code, error);
    draft_free(draft);
    return NULL;
}

int draft_commit(struct draft *draft, bool keep_old, struct error *error)
{
    const struct destination *destination = draft->destination;
    int folder = destination->folder, result = 0;
    char old[NAME_MAX + sizeof ".old"];
    snprintf(old, sizeof old, "%s.old", destination->name);
    pthread_mutex_lock(&names_lock);
    if (keep_old && renameat(folder, destination->name, folder, old) != 0 && errno != ENOENT) {
        result =
            error_set(error, errno, "cannot keep the old %.400s as %s: %m; move it away yourself",
                      destination->path, old);
    } else {
        int code = take_name(draft);
        unlist(draft);
        result = code ? write_failure(destination->path, code, error) : 0;
    }
    pthread_mutex_unlock(&names_lock);
    return result;
}

void draft_free(struct draft *draft)
{
    if (!draft)
        return;
    pthread_mutex_lock(&names_lock);
    if (unlist(draft))
        unlinkat(draft->destination->folder, draft->hidden, 0);
    pthread_mutex_unlock(&names_lock);
    if (draft->fd >= 0)
        close(draft->fd);
    free(draft);
}
