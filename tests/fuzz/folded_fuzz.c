/* Any text as folded stacks. What loads must come back from a recording with the same totals. */
#include "../support/loading.h"

#include <symtop/formats.h>

#include <string.h>

/* A recording has a record for each sample. */
#define MAX_SAVED_SAMPLES 2000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_round_trip(struct engine *engine, const struct totals *totals)
{
    static struct run_facts facts;
    struct report report = {.profile = engine_profile(engine),
                            .query = &(struct query){.window = WINDOW_ALL},
                            .facts = &facts};
    char *bytes;
    size_t size;
    struct error error;
    FILE *out = open_memstream(&bytes, &size);
    if (format_perf_data.write(&report, out, &error) < 0 || fclose(out) != 0)
        abort();
    struct engine *copy = load_bytes(bytes, size, &error);
    if (!copy)
        abort();
    struct totals copied = loaded_totals(copy);
    if (copied.all.samples != totals->all.samples || copied.all.weight != totals->all.weight ||
        copied.truncated.samples != totals->truncated.samples ||
        memcmp(copied.states, totals->states, sizeof copied.states) != 0)
        abort();
    replay_free(copy);
    free(bytes);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size >= 8 && memcmp(data, "PERFILE2", 8) == 0)
        return 0;
    struct error error = {""};
    struct engine *engine = load_bytes(data, size, &error);
    if (!engine) {
        if (!*error.text)
            abort();
        return 0;
    }
    struct totals totals = loaded_totals(engine);
    if (totals.all.samples <= MAX_SAVED_SAMPLES)
        check_round_trip(engine, &totals);
    replay_free(engine);
    return 0;
}
