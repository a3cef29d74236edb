#include "jit_rule.h"

#include "call_sites.h"
#include "interpreter.h"

#include <symtop/memory.h>

#define MAX_PUSHED 1024

static bool returns_to_file(struct unwinder *unwinder, const struct stack_walk *walk, uint64_t slot)
{
    uint64_t pc;
    return walk_read(walk, slot, &pc) &&
           call_site_at(walk, walk_strip(walk, pc), &unwinder->call_sites).kind >= CALL_INDIRECT;
}

/* The first address at which the function's frame is at its largest, and the rule there. */
static uint64_t find_body(struct unwinder *unwinder, const struct stack_walk *walk,
                          uint64_t function, struct rule *body)
{
    struct frame frame = address_space_frame(walk->space, function, walk->time);
    uint64_t found = 0;
    *body = (struct rule){.kind = RULE_FROM_SP};
    for (size_t offset = 0; offset < JIT_HOST_PROLOGUE_SIZE; offset++, frame.address++) {
        const struct rule *rule = rule_cache_get(&unwinder->rules, walk->arch, frame, false);
        if (rule->kind > RULE_FROM_FP)
            break;
        if (rule->kind > body->kind ||
            (rule->kind == body->kind && rule->cfa_offset > body->cfa_offset)) {
            *body = *rule;
            found = function + offset;
        }
    }
    return found;
}

static bool enter_host(struct unwinder *unwinder, struct stack_walk *walk,
                       const struct jit_rule *rule)
{
    const struct arch *arch = walk->arch;
    struct registers *registers = &walk->registers;
    struct rule body;
    uint64_t address = find_body(unwinder, walk, rule->host_function, &body);
    unsigned base = body.kind == RULE_FROM_FP ? arch->fp : arch->sp;
    if (!address || !registers_have(registers, base))
        return false;
    uint64_t slot =
        registers->values[base] + (uint64_t)body.cfa_offset + (uint64_t)body.return_offset;
    for (uint64_t pushed = 0; pushed <= (base == arch->sp ? rule->max_pushed : 0);
         pushed += arch->word_size) {
        if (!returns_to_file(unwinder, walk, slot + pushed))
            continue;
        registers->values[arch->sp] += pushed;
        registers->values[arch->pc] = address + 1;
        walk->is_exact = false;
        return true;
    }
    return false;
}

static bool leave_own_frame(struct unwinder *unwinder, struct stack_walk *walk,
                            const struct jit_rule *rule)
{
    const struct arch *arch = walk->arch;
    struct registers *registers = &walk->registers;
    for (uint64_t pushed = 0; pushed <= rule->max_pushed; pushed += arch->word_size) {
        uint64_t cfa = registers->values[arch->sp] + rule->cfa_offset + pushed;
        if (!returns_to_file(unwinder, walk, cfa - arch->word_size))
            continue;
        struct cfi_row row;
        cfi_row_begin(&row, arch->sp, (int32_t)(rule->cfa_offset + pushed), arch->pc);
        cfi_row_save(&row, arch->pc, -arch->word_size);
        if (rule->fp_offset)
            cfi_row_save(&row, arch->fp, rule->fp_offset);
        registers->known &= register_bit(arch->sp) | register_bit(arch->fp);
        return step_by_row(walk, &row);
    }
    return false;
}

bool step_by_jit_rule(struct unwinder *unwinder, struct stack_walk *walk, struct jit_rule rule)
{
    if (!registers_have(&walk->registers, walk->arch->sp))
        return false;
    rule.max_pushed = MIN(rule.max_pushed, MAX_PUSHED);
    return rule.host_function ? enter_host(unwinder, walk, &rule)
                              : leave_own_frame(unwinder, walk, &rule);
}
