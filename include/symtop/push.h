/* Sends the store's buckets to Pyroscope's ingest API, as one pprof for each service. It reads them
 * back from the store on a thread of its own, and notes there how far it has come, so a slow or
 * absent server costs no sample, and gets the rest later, also after a restart. */
#ifndef SYMTOP_PUSH_H
#define SYMTOP_PUSH_H

#include <symtop/push_options.h>

struct pusher;

/* Starts no thread yet. The options must outlive it. */
struct pusher *pusher_new(const struct push_options *options, const char *folder,
                          struct error *error);
/* There is a new bucket. It never waits. */
void pusher_wake(struct pusher *pusher);
/* Gives what is left a moment to go. Accepts NULL. */
void pusher_free(struct pusher *pusher);

#endif
