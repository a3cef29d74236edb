/* The names and lines of one process's Java methods, by the address of the VM's Method. */
#ifndef RUNTIMES_HOTSPOT_METHODS_H
#define RUNTIMES_HOTSPOT_METHODS_H

#include "../stack_runtime.h"
#include "layout.h"

struct java_method;
struct java_methods;

struct java_methods *java_methods_new(const struct hotspot_layout *layout);
void java_methods_free(struct java_methods *methods);

/* The method that is there now, or NULL. It is valid until the next call. */
const struct java_method *java_methods_find(struct java_methods *methods,
                                            const struct stack_step *step, uint64_t address);
/* Whether it was also there at the time of the sample. */
bool java_methods_trust(const struct java_methods *methods, const struct stack_step *step,
                        const struct java_method *method);

#define NO_BCI UINT32_MAX

/* The index of the bytecode at an address, or NO_BCI. A native method has only index 0. */
uint32_t java_method_bci(const struct java_method *method, uint64_t address);
/* It takes no use of the object. */
struct frame java_method_frame(const struct java_method *method, uint32_t bci);

/* "[name]", for code that is no method. The caller gets a use. */
struct object *java_stub_object(const struct stack_step *step, const char *name);

#endif
