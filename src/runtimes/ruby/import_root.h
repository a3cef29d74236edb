/* Shortens the path of a Ruby file to what `require` would be given. $LOAD_PATH grows while a
 * program runs, so the roots are told from the path's shape and from how the program was started:
 * a file then has the same name whenever, and in whichever worker, it is first seen. */
#ifndef SYMTOP_RUBY_IMPORT_ROOT_H
#define SYMTOP_RUBY_IMPORT_ROOT_H

#include <stddef.h>
#include <stdint.h>

/* Returns folders, each ending in '/' and a NUL, with an empty one last. Release with free(). */
char *ruby_import_roots(int32_t pid);

/* Returns the end of `path`. `roots` may be NULL. */
const char *ruby_less_import_root(const char *roots, const char *path);

#endif
