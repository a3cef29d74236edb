/* The thread that writes the files of -o: it flushes recordings, and makes the dumps that are
 * asked for or due. Nothing else in a live run waits for a file. The functions here do not block,
 * and are for one thread. */
#ifndef LIVE_OUTPUT_WRITER_H
#define LIVE_OUTPUT_WRITER_H

#include "dump.h"

struct writer;

/* `wake_fd` is an eventfd, written when a ticket is done or a write has failed. */
struct writer *writer_new(const struct dump_sources *sources, int wake_fd);
int writer_start(struct writer *writer, uint64_t origin, struct error *error);
/* Joins the thread, so a final ticket must be done, or none asked for. */
void writer_free(struct writer *writer);

/* Each returns a ticket. Requests that pile up behind a slow dump share the next one. */
uint64_t writer_request_dump(struct writer *writer);
uint64_t writer_request_final(struct writer *writer);
bool writer_is_done(struct writer *writer, uint64_t ticket);

/* Negative once a write has failed. */
int writer_check(struct writer *writer, struct error *error);
/* Whether it has waited for a file for several seconds. It judges from the calls before. */
bool writer_is_stuck(struct writer *writer, uint64_t now);

#endif
