#include "missing.h"

#include <symtop/text.h>

#include <string.h>

void annotation_note_missing(struct annotation *annotation, struct advice advice)
{
    if (!advice.cause || *annotation->missing.cause)
        return;
    text_copy(annotation->missing.cause, sizeof annotation->missing.cause, advice.cause);
    text_copy(annotation->missing.remedy, sizeof annotation->missing.remedy,
              advice.remedy ? advice.remedy : "");
}

void annotation_note_unreadable(struct annotation *annotation, const char *path, int result)
{
    char *cause = mem_printf("cannot read %.140s: %s", path, strerror(-result));
    annotation_note_missing(annotation,
                            (struct advice){cause, "put the source there, or below --symfs"});
    free(cause);
}
