/* Rewrites a file with less detail. Every sample stays, with its own function and its service. */
#ifndef STORE_COARSEN_H
#define STORE_COARSEN_H

#include "folder.h"

#define MAX_COARSENESS 3

/* By one step. The file is replaced only once the new one is whole. Fails as file.h describes. */
int coarsen_file(const char *folder, const struct listed_file *file, struct error *error);

#endif
