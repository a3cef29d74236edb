/* The addresses of Pyroscope's ingest API: /ingest?name=APP{KEY=VALUE,...}&from=...&format=pprof */
#ifndef PUSH_INGEST_H
#define PUSH_INGEST_H

#include "http.h"

#include <symtop/push_options.h>
#include <symtop/run.h>
#include <symtop/when.h>

struct ingest_request {
    const char *service, *host; /* untrusted */
    struct time_span span;
    const struct event_info *event;
};

/* To be freed. */
char *ingest_url(struct http_client *client, const struct push_options *options,
                 const struct ingest_request *request);
/* Whether the same request may succeed later. */
bool ingest_may_retry(int status);

#endif
