/* Building JSON. Texts are cleaned, and a failed allocation ends the run. */
#ifndef FORMATS_JSON_VALUES_H
#define FORMATS_JSON_VALUES_H

#include <symtop/formats.h>

#include <jansson.h>

#define JSON_VERSION 1

void put(json_t *object, const char *key, json_t *value);
json_t *put_child(json_t *object, const char *key, json_t *child);
json_t *append_object(json_t *array);
void put_string(json_t *object, const char *key, const char *text);
void put_count(json_t *object, const char *key, uint64_t count);
/* To three places. */
void put_real(json_t *object, const char *key, double value);

/* What the row is. */
void put_keys(json_t *object, const struct row *row, unsigned keys);
/* What was sampled in this window, where and when. */
void put_source(json_t *object, const struct report *report, struct window window);
void put_notices(json_t *object, const struct run_facts *facts);

/* Frees the document. */
int json_write_document(json_t *document, FILE *out, struct error *error);

#endif
