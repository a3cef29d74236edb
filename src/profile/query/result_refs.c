#include "result_refs.h"

#include <symtop/string_pool.h>

struct result_refs {
    VEC(const struct function *) functions;
    struct string_pool texts;
};

struct result_refs *result_refs_new(void)
{
    return mem_zalloc(1, sizeof(struct result_refs));
}

void result_refs_free(struct result_refs *refs)
{
    if (!refs)
        return;
    vec_each (function, &refs->functions)
        function_unref(*function);
    vec_free(&refs->functions);
    string_pool_free(&refs->texts);
    free(refs);
}

const struct function *result_keep_function(struct result_refs *refs,
                                            const struct function *function)
{
    if (function) {
        function_ref(function);
        vec_push(&refs->functions, function);
    }
    return function;
}

const char *result_keep_text(struct result_refs *refs, const char *text)
{
    return text ? string_pool_text(&refs->texts, string_pool_add(&refs->texts, text)) : NULL;
}

void result_keep_facts(struct result_refs *refs, struct process_facts *facts)
{
    facts->cgroup = result_keep_text(refs, facts->cgroup);
    facts->service = result_keep_text(refs, facts->service);
    facts->user = result_keep_text(refs, facts->user);
    facts->title = result_keep_text(refs, facts->title);
}
