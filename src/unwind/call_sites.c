#include "call_sites.h"

#include "rules.h"

#define MAX_CACHED_VERDICTS 65536

void verdict_put(struct map *cache, uint64_t key, uint64_t verdict)
{
    if (cache->count == MAX_CACHED_VERDICTS)
        map_clear(cache);
    map_put(cache, key, verdict);
}

static enum call_kind decode_call(const struct arch *arch, struct frame site, uint64_t *target)
{
    struct code code;
    struct cfi_row row;
    int64_t distance = 0;
    if (!code_read(&code, site.object, site.address))
        return object_lacks_file(site.object) ? CALL_UNREADABLE : CALL_NONE;
    enum call_form form = arch->call_before(&code, &distance);
    *target = site.address + (uint64_t)distance;
    if (form != DIRECT_CALL)
        return form == NO_CALL ? CALL_NONE : CALL_INDIRECT;
    if (!code_read(&code, site.object, *target) || arch->opening(&code) == OPENS_WITH_JUMP)
        return CALL_INDIRECT;
    if (object_cfi_row(site.object, *target, &row))
        return CALL_TO_DESCRIBED;
    return arch->opening(&code) == OPENS_WITH_FRAME ? CALL_TO_FRAMED : CALL_TO_FRAMELESS;
}

struct call_site call_site_at(const struct stack_walk *walk, uint64_t address, struct map *cache)
{
    const struct mapping *mapping = address_space_find(walk->space, address, walk->time);
    if (!mapping || !mapping->object || !object_machine(mapping->object))
        return (struct call_site){.kind = mapping ? CALL_UNREADABLE : CALL_NONE};
    struct frame site = {mapping->object, address - mapping->bias};
    uint64_t key = frame_key(site, false), packed = map_get(cache, key);
    if (!packed) {
        uint64_t target = 0;
        enum call_kind kind = decode_call(walk->arch, site, &target);
        packed = target << 3 | kind;
        verdict_put(cache, key, packed);
    }
    return (struct call_site){(enum call_kind)(packed & 7), {site.object, packed >> 3}};
}
