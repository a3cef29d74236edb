/* A file that gets its name only when it is fit to be seen. Until then it has no name, so nothing
 * is left however symtop ends. Where the filesystem cannot do that it has a hidden one, which the
 * hooks of error.h remove. */
#ifndef FORMATS_IO_DRAFT_H
#define FORMATS_IO_DRAFT_H

#include "destination.h"

struct draft;

/* `*fd` is for writing, and the caller's to close. The destination must outlive the draft. */
struct draft *draft_new(const struct destination *destination, bool private_file, int *fd,
                        struct error *error);
/* Gives the draft the destination's name. With `keep_old`, what had that name becomes NAME.old. */
int draft_commit(struct draft *draft, bool keep_old, struct error *error);
/* Discards the file unless it was committed. Accepts NULL. */
void draft_free(struct draft *draft);

#endif
