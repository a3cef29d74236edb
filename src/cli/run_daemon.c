/* A live run whose segments go into the store. */
#include "commands.h"

#include <symtop/push.h>
#include <symtop/store.h>

#include <errno.h>

struct daemon {
    const char *folder;
    struct store_writer *writer;
    struct pusher *pusher;
    int failure; /* of the last write */
};

static void store_segment(void *context, struct profile *profile, const struct run_facts *facts)
{
    struct daemon *daemon = context;
    struct error error;
    int result = store_writer_add(daemon->writer, profile, facts, &error);
    bool is_full = result == -ENOSPC || result == -EDQUOT;
    if (result < 0 && !daemon->failure)
        message("cannot write to the store in %s: %s; it keeps what it has, and goes on %s",
                daemon->folder, is_full ? "the disk is full" : error.text,
                is_full ? "when there is room; free some, or lower --max-size"
                        : "as soon as it can");
    else if (result == 0 && daemon->failure)
        message("writing to the store in %s again; the time between is a gap", daemon->folder);
    daemon->failure = result;
    if (daemon->pusher && result == 0)
        pusher_wake(daemon->pusher);
}

int run_daemon(const struct options *options)
{
    struct error error;
    struct daemon daemon = {options->store.folder,
                            .writer = store_writer_open(&options->store, &error)};
    if (daemon.writer && options->push.url)
        daemon.pusher = pusher_new(&options->push, daemon.folder, &error);
    int status = STATUS_FAILURE;
    if (daemon.writer && (daemon.pusher || !options->push.url)) {
        struct options storing = *options;
        storing.live.output.store = (struct segment_taker){store_segment, &daemon, STORE_BUCKET_NS};
        status = run_live(&storing, NULL);
    } else {
        message("%s", error.text);
    }
    pusher_free(daemon.pusher);
    store_writer_close(daemon.writer);
    return daemon.failure ? STATUS_FAILURE : status;
}
