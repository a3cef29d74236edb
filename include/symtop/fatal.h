/* Ending the program at once, from any thread, with the terminal restored. */
#ifndef SYMTOP_FATAL_H
#define SYMTOP_FATAL_H

/* Runs the hooks, prints the message and exits with status 1. For a lack of memory only. */
_Noreturn void fatal(const char *cause);

/* Registers clean-up that must happen even in fatal(), such as restoring the terminal. */
void fatal_add_hook(void (*hook)(void));
/* Runs each at most once. */
void fatal_run_hooks(void);

#endif
