#include <symtop/annotation.h>

void annotation_free(struct annotation *annotation)
{
    vec_each (line, &annotation->lines)
        free(line->text);
    vec_free(&annotation->lines);
}
