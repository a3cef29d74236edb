/* The name, file and lines of a code object. */
#ifndef RUNTIMES_PYTHON_NAMES_H
#define RUNTIMES_PYTHON_NAMES_H

#include "../runtime.h"

bool python_describe(const struct interpreter *interpreter, struct walk *walk,
                     const struct script_frame *frame, struct function_description *description);

/* The end of `path` that lies below its import root. `module` is its __name__, or "". */
const char *python_short_file(const char *path, const char *module);

#endif
