#include "ingest.h"

#include <symtop/clock.h>
#include <symtop/text.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
/* These would end a label, or start another. */
#define RESERVED_IN_VALUES "{}=,\" \t"
#define PATH "/ingest"

int push_check_url(const char *url, struct error *error)
{
    if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
        return error_set(error, EINVAL, "expected a URL such as http://localhost:4040");
    const char *host = strstr(url, "//") + 2;
    if (memchr(host, '@', strcspn(host, "/")))
        return error_set(
            error, EINVAL,
            "every user can read a command line, so credentials do not belong in it; set "
            "SYMTOP_PUSH_USER and SYMTOP_PUSH_PASSWORD, or give --push-credentials FILE");
    if (!strcspn(host, "/") || strpbrk(host, "?# "))
        return error_set(
            error, EINVAL,
            "expected the server's address, with no query, such as http://localhost:4040");
    return 0;
}

int push_check_label(char *label, struct error *error)
{
    char *copy = mem_strdup(label), *value = copy;
    const char *key = text_trim(strsep(&value, "="));
    int result = 0;
    if (!value || !*key || !*(value = text_trim(value)))
        result = error_set(error, EINVAL, "expected KEY=VALUE, not '%s'", label);
    else if (key[strspn(key, KEY_CHARACTERS)] || strchr("0123456789", *key) ||
             !strncmp(key, "__", 2))
        result = error_set(error, EINVAL,
                           "a key is letters, digits and _, and starts with no digit or __");
    else if (strpbrk(value, RESERVED_IN_VALUES))
        result =
            error_set(error, EINVAL, "Pyroscope takes no space and none of { } = , \" in a value");
    else
        snprintf(label, strlen(label) + 1, "%s=%s", key, value);
    free(copy);
    return result;
}

static bool has_label(const struct push_options *options, const char *key)
{
    vec_each (label, &options->labels)
        if (strncmp(*label, key, strlen(key)) == 0 && (*label)[strlen(key)] == '=')
            return true;
    return false;
}

/* The user's label of the same key takes its place. */
static void put_label(FILE *out, const struct push_options *options, const char *key,
                      const char *untrusted)
{
    char *value = text_cleaned(*untrusted ? untrusted : "unknown");
    for (char *at = value; (at = strpbrk(at, RESERVED_IN_VALUES));)
        *at = '_';
    if (!has_label(options, key))
        fprintf(out, "%s=%s,", key, value);
    free(value);
}

static char *make_name(const struct push_options *options, const struct ingest_request *request)
{
    char *name,
        *application = mem_strdup(strcmp(request->service, "/") ? request->service : "root");
    size_t size;
    FILE *out = mem_checked(open_memstream(&name, &size));
    for (char *at = application; *(at += strspn(at, KEY_CHARACTERS ".-"));)
        *at = '_';
    fprintf(out, "%s{", application);
    put_label(out, options, "host", request->host);
    put_label(out, options, "service_name",
              strcmp(request->service, "/") ? request->service : "root");
    vec_each (label, &options->labels)
        fprintf(out, "%s,", *label);
    mem_checked(fclose(out) == 0 ? name : NULL);
    name[size - 1] = '}';
    free(application);
    return name;
}

char *ingest_url(struct http_client *client, const struct push_options *options,
                 const struct ingest_request *request)
{
    size_t length = strlen(options->url);
    while (options->url[length - 1] == '/')
        length--;
    if (length > strlen(PATH) &&
        strncmp(options->url + length - strlen(PATH), PATH, strlen(PATH)) == 0 &&
        options->url[length - strlen(PATH) - 1] != '/')
        length -= strlen(PATH);
    char *name = make_name(options, request), *escaped = http_escape(client, name);
    uint64_t from = request->span.from / NS_PER_S,
             until = MAX(request->span.to / NS_PER_S, from + 1);
    const struct event_info *event = request->event;
    uint64_t rate = event->frequency ? event->frequency : NS_PER_S / MAX(event->period, 1);
    char *url = mem_printf("%.*s" PATH "?name=%s&from=%" PRIu64 "&until=%" PRIu64
                           "&format=pprof&sampleRate=%" PRIu64 "&spyName=symtop",
                           (int)length, options->url, escaped, from, until, MAX(rate, 1));
    free(name);
    free(escaped);
    return url;
}

/* The server answers so to a profile that it cannot parse, that is too large, or too old. */
bool ingest_may_retry(int status)
{
    return status != 400 && status != 413 && status != 422;
}
