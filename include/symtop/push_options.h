/* Where the daemon pushes to, and how the profiles are labelled. */
#ifndef SYMTOP_PUSH_OPTIONS_H
#define SYMTOP_PUSH_OPTIONS_H

#include <symtop/error.h>
#include <symtop/vec.h>

struct push_options {
    const char *url;
    const char *credentials; /* a file, or NULL for the environment's */
    VEC(char *) labels;      /* each KEY=VALUE */
};

/* These two fail with -EINVAL. The second tidies the label in place. */
int push_check_url(const char *url, struct error *error);
int push_check_label(char *label, struct error *error);

#endif
