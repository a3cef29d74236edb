#include "thread_test.h"

#include "name_filter.h"

#include <symtop/services.h>
#include <symtop/text.h>

#include <stdio.h>
#include <string.h>

bool zoom_is_of_threads(const struct zoom *zoom)
{
    return zoom->kind != ZOOM_FUNCTION && zoom->kind != ZOOM_PATH && zoom->kind != ZOOM_MODULE &&
           zoom->kind != ZOOM_CPU;
}

static bool passes_zoom(const struct zoom *zoom, const struct thread_update *thread,
                        const struct process_facts *facts, const char *name)
{
    switch (zoom->kind) {
    case ZOOM_THREAD:
        return zoom->id == thread->thread;
    case ZOOM_PROCESS:
        return zoom->id == thread->process;
    case ZOOM_THREAD_NAME:
        return strcmp(zoom->name, name) == 0;
    case ZOOM_CGROUP:
        return strcmp(zoom->name, facts->cgroup) == 0;
    case ZOOM_USER:
        return strcmp(zoom->name, facts->user) == 0;
    case ZOOM_TITLE:
        return strcmp(zoom->name, facts->title) == 0;
    default:
        return true;
    }
}

/* As -p takes it: the pid, the name, or the program of the command line. */
static bool is_listed_process(const char *list, int32_t pid, const char *name, const char *title)
{
    char number[16], program[256];
    snprintf(number, sizeof number, "%d", pid);
    text_copy(program, MIN(sizeof program, strcspn(title, " ") + 1), title);
    return name_list_holds(list, number) || name_list_holds(list, name) ||
           name_list_holds(list, text_file_name(program));
}

static bool is_listed_cgroup(const char *list, const struct process_facts *facts)
{
    char *copy = mem_strdup(list), *rest = copy;
    bool is_listed = name_list_holds(list, facts->service);
    for (char *item; !is_listed && (item = strsep(&rest, ","));)
        is_listed = *text_trim(item) && cgroup_is_within(facts->cgroup, text_trim(item));
    free(copy);
    return is_listed;
}

bool thread_test_passes(const struct query *query, const struct thread_list *list,
                        const struct thread_record *record, const char *name)
{
    const struct thread_update *thread = &record->update;
    struct process_facts facts = thread_list_facts(list, record);
    for (size_t i = 0; i < query->zoom_count; i++)
        if (!passes_zoom(&query->zooms[i], thread, &facts, name))
            return false;
    if (query->processes && !is_listed_process(query->processes, thread->pid,
                                               thread_list_process_name(list, thread), facts.title))
        return false;
    return (!query->comms || name_list_holds(query->comms, name)) &&
           (!query->users || name_list_holds(query->users, facts.user)) &&
           (!query->cgroups || is_listed_cgroup(query->cgroups, &facts));
}
