/* history_annotate ELF plain|inline FUNCTION STACK...: annotates a function of any architecture, as
 * if each STACK had been sampled once. A stack is ELF addresses in hex, leaf first, with commas.
 *
 * Prints "kind, line or address, self, calls, text" with tabs. The hottest line's kind ends in "*".
 * The function's hot lines follow as kind "hot", and then what is missing. */
#include "../support/made_up_history.h"

#include <symtop/annotate.h>

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

static struct object *open_elf(struct object_store *store, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return NULL;
    struct object_source source = {
        .pid = getpid(),
        .end = (uint64_t)status.st_size,
        .path = path,
        .major = major(status.st_dev),
        .minor = minor(status.st_dev),
        .inode = status.st_ino,
    };
    uint64_t bias;
    return object_store_open(store, &source, &bias);
}

static void add_stack(struct profile *profile, struct object *object, char *addresses)
{
    struct batch batch = {0};
    for (char *address; (address = strsep(&addresses, ","));)
        vec_push(&batch.frames, (struct frame){object, strtoull(address, NULL, 16)});
    struct batch_sample sample = made_up_sample(0);
    sample.depth = (uint32_t)batch.frames.count;
    vec_push(&batch.samples, sample);
    profile_add(profile, &batch);
    batch_free(&batch);
}

static void print_annotation(struct profile *profile, const struct query *query,
                             const struct function *function)
{
    static const char *const kinds[] = {"file", "source", "instruction"};
    struct annotation annotation;
    for (;;) {
        query_annotation(profile, query, function, &annotation);
        if (!annotation.loading)
            break;
        annotation_free(&annotation);
        object_store_settle(profile_store(profile));
    }
    vec_each (line, &annotation.lines)
        printf("%s%s\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%s\n", kinds[line->kind],
               line == annotation.lines.items + annotation.hottest ? "*" : "",
               line->kind == LINE_SOURCE ? line->line : line->address, line->self.samples,
               line->calls.samples, line->text);
    struct function_details details;
    query_function(profile, query, function, &details);
    vec_each (line, &details.lines)
        printf("hot\t%" PRIu32 "\t%" PRIu64 "\t0\t%s\n", line->line, line->self.samples,
               line->text ? line->text : "");
    if (*annotation.missing.cause)
        printf("missing\t0\t0\t0\t%s; %s\n", annotation.missing.cause, annotation.missing.remedy);
    function_details_free(&details);
    annotation_free(&annotation);
}

int main(int argc, char **argv)
{
    struct made_up_history history;
    made_up_open(&history, UINT64_C(256) << 20, false);
    struct object *object = argc > 4 ? open_elf(history.store, argv[1]) : NULL;
    struct table table = {0};
    const struct row *row = NULL;
    if (object) {
        for (int i = 4; i < argc; i++)
            add_stack(history.profile, object, argv[i]);
        struct query query = {.window = WINDOW_ALL, .inline_frames = !strcmp(argv[2], "inline")};
        query_settle(history.profile, &query, KEY_SYMBOL);
        query_table(history.profile, &query, KEY_SYMBOL, &table);
        if ((row = made_up_row(&table, argv[3])))
            print_annotation(history.profile, &query, row->function);
    }
    if (!row)
        fputs("usage: history_annotate ELF plain|inline FUNCTION STACK...\n", stderr);
    table_free(&table);
    made_up_close(&history);
    return row ? 0 : 2;
}
