/* replay_load FILE: loads a recording, asks for no names, and prints the CPU seconds that it took.
 */
#include <symtop/clock.h>
#include <symtop/replay.h>

#include <stdio.h>

int main(int argc, char **argv)
{
    struct error error = {"usage: replay_load FILE"};
    uint64_t start = clock_own_cpu();
    struct replay_options options = {
        .source = {(const char *const *)&argv[argc - 1], .path_count = 1}, .max_memory = 256 << 20};
    struct engine *engine = argc == 2 ? replay_start(&options, &error) : NULL;
    int result = engine ? replay_finish(engine, false, &error) : -1;
    if (result == 0)
        printf("%f\n", clock_seconds(clock_own_cpu() - start));
    else
        message("%s", error.text);
    replay_free(engine);
    return result < 0;
}
