/* Some JIT compilers give each version of a function a name that tells its tier. The versions are
 * one function. */
#ifndef PROFILE_HISTORY_JIT_NAMES_H
#define PROFILE_HISTORY_JIT_NAMES_H

/* A copy, to be freed: "JS:*parse a.js:3:1" gives "JS:parse a.js:3:1". `*tier` is higher for more
 * optimised code, and 0 where the name tells none. */
char *jit_name_without_tier(const char *name, unsigned *tier);
/* Older V8 also tells the tier by the word before the colon. Returns what follows that word. */
const char *jit_name_past_tag(const char *name);

#endif
