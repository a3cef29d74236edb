/* Folded stacks: a line for each stack, `thread;outermost;...;leaf COUNT`. */
#ifndef FORMATS_FOLDED_READER_H
#define FORMATS_FOLDED_READER_H

#include "io/recording_file.h"

/* Judges by the first bytes of a file, which are `all` of it or not. */
bool folded_recognize(const char *text, size_t size, bool all);
int folded_load(struct recording_file *recording, struct error *error);

#endif
