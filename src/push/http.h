/* POST through libcurl, which is loaded only now, so that other runs do not pay for it. */
#ifndef PUSH_HTTP_H
#define PUSH_HTTP_H

#include "credentials.h"

#include <stddef.h>
#include <stdint.h>

struct http_client;

/* A request is given up once the clock has passed `*deadline`. */
struct http_client *http_new(const struct credentials *credentials,
                             const _Atomic uint64_t *deadline, struct error *error);
/* Accepts NULL. */
void http_free(struct http_client *client);

/* For a query's value. To be freed. */
char *http_escape(struct http_client *client, const char *text);
/* Returns the status, or a negative errno. Unless the status is 2xx, it sets the error too. */
int http_post(struct http_client *client, const char *url, const void *body, size_t size,
              struct error *error);

#endif
