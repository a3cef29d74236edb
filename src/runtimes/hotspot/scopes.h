/* The methods that run at an address of a compiled one, from the compiler's debugging data. */
#ifndef RUNTIMES_HOTSPOT_SCOPES_H
#define RUNTIMES_HOTSPOT_SCOPES_H

#include "methods.h"

/* The parts of the VM's nmethod, by address. */
struct compiled_method {
    uint64_t method, code, entry, frame_complete;
    uint64_t deopt_handlers[2];
    uint64_t pcs, pc_count, scopes, metadata;
    uint32_t original_pc_offset;
};

struct compiled_method compiled_method_read(const struct hotspot_layout *layout,
                                            struct remote *memory, uint64_t blob);

/* The compilers describe only calls and safepoints, so this is the scope of the next of those from
 * `pc` on, or 0. */
uint32_t compiled_method_scope(const struct hotspot_layout *layout, struct remote *memory,
                               const struct compiled_method *compiled, uint64_t pc, bool *is_at_pc);

#define MAX_SCOPE_DEPTH 128

/* For scope 0, the method alone. Takes a use of each object. Returns their number, which is 0 if
 * any could not be read. */
size_t compiled_method_functions(const struct hotspot_layout *layout, struct java_methods *methods,
                                 const struct stack_step *step,
                                 const struct compiled_method *compiled, uint32_t scope,
                                 struct frame functions[MAX_SCOPE_DEPTH]);

#endif
