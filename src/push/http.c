#include "http.h"

#include <symtop/clock.h>
#include <symtop/memory.h>
#include <symtop/text.h>

#include <curl/curl.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdbool.h>
#include <string.h>

#define LIBCURL "libcurl.so.4"
#define CONNECT_TIMEOUT_S 10L
#define TIMEOUT_S 30L

// clang-format off
#define CURL_FUNCTIONS(X)                                                                          \
    X(easy_init) X(easy_setopt) X(easy_perform) X(easy_getinfo) X(easy_cleanup) X(easy_strerror)   \
    X(easy_escape) X(free) X(slist_append) X(slist_free_all)
// clang-format on

struct http_client {
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
    CURL *handle;
    struct curl_slist *headers;
    const _Atomic uint64_t *deadline;
    char reply[160]; /* its start */
};

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the type. */
static size_t take_reply(char *bytes, size_t size, size_t count, void *context)
{
    struct http_client *client = context;
    size_t length = strlen(client->reply);
    snprintf(client->reply + length, sizeof client->reply - length, "%.*s", (int)(size * count),
             bytes);
    return size * count;
}

static int is_late(void *context, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
                   curl_off_t sent)
{
    (void)to_get, (void)got, (void)to_send, (void)sent;
    return clock_now() > *((struct http_client *)context)->deadline;
}

static void add_header(struct http_client *client, const char *start, const char *value)
{
    char *line = mem_printf("%s%s", start, value);
    client->headers = mem_checked(client->slist_append(client->headers, line));
    free(line);
}

/* Redirects stay off, so the credentials go to no other host. */
static void configure(struct http_client *client, const struct credentials *credentials)
{
    char *const *values = credentials->values;
    add_header(client, "Content-Type: ", "application/octet-stream");
    add_header(client, "Expect:", "");
    if (values[CREDENTIAL_TOKEN])
        add_header(client, "Authorization: Bearer ", values[CREDENTIAL_TOKEN]);
    if (values[CREDENTIAL_TENANT])
        add_header(client, "X-Scope-OrgID: ", values[CREDENTIAL_TENANT]);
    if (values[CREDENTIAL_USER] || values[CREDENTIAL_PASSWORD]) {
        client->easy_setopt(client->handle, CURLOPT_USERNAME, values[CREDENTIAL_USER]);
        client->easy_setopt(client->handle, CURLOPT_PASSWORD, values[CREDENTIAL_PASSWORD]);
    }
    client->easy_setopt(client->handle, CURLOPT_HTTPHEADER, client->headers);
    client->easy_setopt(client->handle, CURLOPT_USERAGENT, "symtop/" SYMTOP_VERSION);
    client->easy_setopt(client->handle, CURLOPT_NOSIGNAL, 1L);
    client->easy_setopt(client->handle, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    client->easy_setopt(client->handle, CURLOPT_TIMEOUT, TIMEOUT_S);
    client->easy_setopt(client->handle, CURLOPT_WRITEFUNCTION, take_reply);
    client->easy_setopt(client->handle, CURLOPT_WRITEDATA, client);
    client->easy_setopt(client->handle, CURLOPT_XFERINFOFUNCTION, is_late);
    client->easy_setopt(client->handle, CURLOPT_XFERINFODATA, client);
    client->easy_setopt(client->handle, CURLOPT_NOPROGRESS, 0L);
}

struct http_client *http_new(const struct credentials *credentials,
                             const _Atomic uint64_t *deadline, struct error *error)
{
    struct http_client *client = mem_zalloc(1, sizeof *client);
    void *library = dlopen(LIBCURL, RTLD_LAZY);
    bool is_whole = library != NULL;
#define FIND(name) is_whole = is_whole && (client->name = dlsym(library, "curl_" #name));
    CURL_FUNCTIONS(FIND)
    if (!is_whole) {
        error_set(error, ELIBACC, "--push needs " LIBCURL "; install libcurl");
        free(client);
        return NULL;
    }
    client->handle = mem_checked(client->easy_init());
    client->deadline = deadline;
    configure(client, credentials);
    return client;
}

void http_free(struct http_client *client)
{
    if (!client)
        return;
    client->easy_cleanup(client->handle);
    client->slist_free_all(client->headers);
    free(client);
}

char *http_escape(struct http_client *client, const char *text)
{
    char *escaped = mem_checked(client->easy_escape(client->handle, text, 0)),
         *copy = mem_strdup(escaped);
    client->free(escaped);
    return copy;
}

int http_post(struct http_client *client, const char *url, const void *body, size_t size,
              struct error *error)
{
    *client->reply = '\0';
    client->easy_setopt(client->handle, CURLOPT_URL, url);
    client->easy_setopt(client->handle, CURLOPT_POSTFIELDS, body);
    client->easy_setopt(client->handle, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)size);
    CURLcode code = client->easy_perform(client->handle);
    if (code != CURLE_OK)
        return error_set(error, EIO, "%s", client->easy_strerror(code));
    long status = 0;
    client->easy_getinfo(client->handle, CURLINFO_RESPONSE_CODE, &status);
    if (status / 100 != 2)
        error_set(error, EIO, "status %ld%s%s", status, *client->reply ? ", " : "",
                  text_trim(client->reply));
    return (int)status;
}
