#include "merged_facts.h"

#include <symtop/memory.h>
#include <symtop/text.h>

#include <string.h>

static void list_once(char *list, size_t size, const char *text)
{
    size_t length = strlen(text);
    for (const char *at = list; length && (at = strstr(at, text)); at++)
        if ((at == list || at[-1] == ' ') && (!at[length] || at[length] == ','))
            return;
    if (length)
        text_append(list, size, ", ", text);
}

static void add_runtime(struct run_facts *sum, const struct runtime_facts *runtime)
{
    struct runtime_facts *known = sum->runtimes, *end = known + sum->runtime_count;
    while (known < end && (strcmp(known->name, runtime->name) != 0 ||
                           strcmp(known->version, runtime->version) != 0))
        known++;
    if (known < end) {
        known->method = MIN(known->method, runtime->method);
        known->processes = MAX(known->processes, runtime->processes);
        known->samples += runtime->samples;
        known->resolved += runtime->resolved;
    } else if (sum->runtime_count < MAX_RUNTIMES) {
        sum->runtimes[sum->runtime_count++] = *runtime;
    }
}

static void add_counts(struct run_facts *sum, const struct run_facts *part)
{
    sum->throttles += part->throttles;
    sum->counted_ns += part->counted_ns;
    sum->unsampled_ns += part->unsampled_ns;
    sum->threads.live = part->threads.live;
    sum->threads.started += part->threads.started;
    sum->threads.exited += part->threads.exited;
    sum->live_processes = part->live_processes;
    sum->counters.opened += part->counters.opened;
    sum->counters.closed += part->counters.closed;
    sum->reader_count = MAX(sum->reader_count, part->reader_count);
    for (size_t i = 0; i < part->reader_count; i++) {
        text_copy(sum->readers[i].cpus, sizeof sum->readers[i].cpus, part->readers[i].cpus);
        sum->readers[i].samples += part->readers[i].samples;
        sum->readers[i].wakeups += part->readers[i].wakeups;
        sum->readers[i].bytes += part->readers[i].bytes;
    }
}

void merged_facts_add(struct run_facts *sum, const struct run_facts *part, bool is_baseline)
{
    list_once(is_baseline ? sum->before.target : sum->target, TARGET_SIZE, part->target);
    list_once(is_baseline ? sum->before.host : sum->host, HOST_SIZE, part->host);
    list_once(is_baseline ? sum->before.command : sum->command, COMMAND_SIZE, part->command);
    if (is_baseline)
        return;
    text_copy(sum->ending, sizeof sum->ending, part->ending);
    text_copy(sum->scope, sizeof sum->scope, part->scope);
    sum->is_stored |= part->is_stored;
    sum->has_stacks |= part->has_stacks;
    sum->stack_bytes = MAX(sum->stack_bytes, part->stack_bytes);
    add_counts(sum, part);
    for (size_t i = 0; i < part->runtime_count; i++)
        add_runtime(sum, &part->runtimes[i]);
}
