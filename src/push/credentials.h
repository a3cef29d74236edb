/* What a server is told of who pushes. It comes from the environment, or from a file of KEY=VALUE
 * lines with the same names. */
#ifndef PUSH_CREDENTIALS_H
#define PUSH_CREDENTIALS_H

#include <symtop/error.h>

enum credential {
    CREDENTIAL_USER,
    CREDENTIAL_PASSWORD,
    CREDENTIAL_TOKEN,
    CREDENTIAL_TENANT,
    CREDENTIAL_COUNT,
};

struct credentials {
    char *values[CREDENTIAL_COUNT]; /* NULL where it is not given */
};

/* `path` may be NULL. Free them after a failure too. */
int credentials_read(struct credentials *credentials, const char *path, struct error *error);
void credentials_free(struct credentials *credentials);

#endif
