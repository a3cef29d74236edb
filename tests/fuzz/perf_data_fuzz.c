/* perf.data through the whole replay: reader, thread map, unwinder and history. */
#include "../support/loading.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 8 || memcmp(data, "PERFILE2", 8) != 0)
        return 0;
    unsetenv("DEBUGINFOD_URLS");
    struct error error = {""};
    struct engine *engine = load_bytes(data, size, &error);
    if (engine)
        loaded_totals(engine);
    else if (!*error.text)
        abort();
    replay_free(engine);
    return 0;
}
