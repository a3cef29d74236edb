/* Folded stacks as a recording. */
#ifndef FORMATS_FOLDED_READER_H
#define FORMATS_FOLDED_READER_H

#include "../io/recording_file.h"

/* `text` is the file's input, or what that decodes to, with its start already buffered. */
int folded_load(struct recording_file *recording, struct input *text, struct error *error);

#endif
