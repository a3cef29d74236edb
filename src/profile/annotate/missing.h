/* Saying what an annotation lacks. The first cause stays. */
#ifndef PROFILE_ANNOTATE_MISSING_H
#define PROFILE_ANNOTATE_MISSING_H

#include <symtop/annotation.h>

void annotation_note_missing(struct annotation *annotation, struct advice advice);
/* `result` is a negative errno. */
void annotation_note_unreadable(struct annotation *annotation, const char *path, int result);

#endif
