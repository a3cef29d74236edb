/* The files of a replay. Only the first and the pipes stay open, so a folder may hold any number.
 */
#ifndef REPLAY_INPUTS_H
#define REPLAY_INPUTS_H

#include <symtop/recording.h>
#include <symtop/replay_options.h>
#include <symtop/store_reader.h>

struct replay_input {
    char *path;
    const char *given; /* the path that the user typed, which may be its folder */
    bool is_baseline;
    struct recording *held;
    uint64_t size;
    struct store_reader *store; /* in place of a recording */
    struct time_span span;      /* of the store */
};

struct input_list {
    VEC(struct replay_input) all;
    size_t skipped; /* files in folders that are not read */
    char skipped_names[128];
};

/* Checks that each is a recording. With `rereadable`, pipes are copied to temporary files. */
int inputs_add(struct input_list *inputs, const struct replay_source *source, bool is_baseline,
               bool rereadable, struct error *error);
void inputs_free(struct input_list *inputs);

/* Ready to be loaded from its start. */
struct recording *input_open(struct replay_input *input, struct error *error);
void input_close(const struct replay_input *input, struct recording *recording);

#endif
