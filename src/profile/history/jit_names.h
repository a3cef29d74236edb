/* A JIT compiler gives each version of a function a name that tells its tier. The versions are
 * one function. */
#ifndef PROFILE_HISTORY_JIT_NAMES_H
#define PROFILE_HISTORY_JIT_NAMES_H

/* A copy, to be freed: "JS:*parse a.js:3:1" gives "JS:parse a.js:3:1". */
char *jit_name_without_tier(const char *name);
/* Older V8 also tells the tier by the word before the colon. Returns what follows that word. */
const char *jit_name_past_tier(const char *name);

#endif
