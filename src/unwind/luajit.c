/* LuaJIT's interpreter jumps to a compiled trace, which so runs in the interpreter's frame, below
 * its own spill slots. The interpreter has no symbol, but lua_call() ends in a jump to it. */
#include "luajit.h"

#include "call_sites.h"

#define MAX_SPILLED 1024
#define NO_INTERPRETER UINT64_MAX

static uint64_t interpreter_of(struct unwinder *unwinder, struct object *object)
{
    uint64_t address = map_get(&unwinder->luajit_interpreters, object_id(object));
    struct object_export found;
    if (address)
        return address;
    if (object_find_export(object, "luaJIT_setmode", &found) &&
        object_find_export(object, "lua_call", &found))
        address = derived_tail_call(&unwinder->derived, (struct frame){object, found.address});
    verdict_put(&unwinder->luajit_interpreters, object_id(object),
                address ? address : NO_INTERPRETER);
    return address ? address : NO_INTERPRETER;
}

bool luajit_find_rule(struct unwinder *unwinder, const struct stack_walk *walk,
                      struct jit_rule *rule)
{
    size_t count;
    const struct mapping *mappings = address_space_mappings(walk->space, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t address =
            mappings[i].object ? interpreter_of(unwinder, mappings[i].object) : NO_INTERPRETER;
        if (address != NO_INTERPRETER) {
            *rule = (struct jit_rule){.host_function = address + mappings[i].bias,
                                      .max_pushed = MAX_SPILLED};
            return true;
        }
    }
    return false;
}
