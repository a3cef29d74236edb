/* The names of dumps: x.folded becomes x.YYYYMMDDhhmmsscc.folded. A zeroed struct has made none. */
#ifndef LIVE_OUTPUT_DUMP_NAMES_H
#define LIVE_OUTPUT_DUMP_NAMES_H

#include <symtop/live_options.h>

struct stamp {
    char text[32];
};

struct dump_names {
    VEC(struct stamp) stamps; /* of the dumps that may yet be removed, oldest first */
};

/* Picks the stamp for a new dump, one that no file has. */
void dump_names_next(struct dump_names *names, const struct output_options *options);
/* The new dump's path, to be freed. */
char *dump_names_path(const struct dump_names *names, const struct output *file);
/* Removes this run's oldest dumps, down to --switch-max-files. */
void dump_names_remove_old(struct dump_names *names, const struct output_options *options);
void dump_names_release(struct dump_names *names);

/* Renames a whole recording, keeping one that is there as PATH.old. */
int dump_move_into_place(const char *working_path, const char *path, struct error *error);

#endif
