/* A script function's source, with its samples. It has lines, and no instructions. */
#ifndef PROFILE_ANNOTATE_SCRIPT_LINES_H
#define PROFILE_ANNOTATE_SCRIPT_LINES_H

#include "code_hits.h"

#include <symtop/annotation.h>

void annotate_script(struct annotation *annotation, const struct code_hits *hits);

#endif
