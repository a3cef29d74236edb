#include "process_records.h"

#include <symtop/text.h>

#include <string.h>

/* A slot of the map, and malloc's share. */
#define RECORD_OVERHEAD 48

struct process_record {
    struct process_facts facts;
    size_t size;
    char texts[];
};

static const char *copy_text(char **room, const char *text)
{
    const char *copy = *room;
    *room = stpcpy(*room, text) + 1;
    return copy;
}

void process_records_update(struct process_records *list, const struct process_update *update)
{
    struct process_record *old = map_get_pointer(&list->by_serial, update->process);
    if (old && update->is_inherited)
        return;
    size_t size = sizeof *old + strlen(update->cgroup) + strlen(update->service) +
                  strlen(update->user) + strlen(update->title) + 4;
    struct process_record *record = mem_zalloc(1, size);
    char *room = record->texts;
    record->size = size + RECORD_OVERHEAD;
    record->facts.cgroup = copy_text(&room, update->cgroup);
    record->facts.service = copy_text(&room, update->service);
    record->facts.user = copy_text(&room, update->user);
    record->facts.title = copy_text(&room, update->title);
    record->facts.resident_bytes = update->resident_bytes;
    map_put_pointer(&list->by_serial, update->process, record);
    list->bytes += record->size - (old ? old->size : 0);
    free(old);
}

const struct process_facts *process_records_find(const struct process_records *list,
                                                 uint32_t serial)
{
    const struct process_record *record = map_get_pointer(&list->by_serial, serial);
    return record ? &record->facts : NULL;
}

bool process_records_export(const struct process_records *list, uint32_t serial,
                            struct process_update *update)
{
    const struct process_facts *facts = process_records_find(list, serial);
    if (!facts)
        return false;
    *update = (struct process_update){.process = serial, .resident_bytes = facts->resident_bytes};
    text_copy(update->cgroup, sizeof update->cgroup, facts->cgroup);
    text_copy(update->service, sizeof update->service, facts->service);
    text_copy(update->user, sizeof update->user, facts->user);
    text_copy(update->title, sizeof update->title, facts->title);
    return true;
}

void process_records_free(struct process_records *list)
{
    map_each (slot, &list->by_serial)
        free((struct process_record *)(uintptr_t)slot->value);
    map_free(&list->by_serial);
    list->bytes = 0;
}
