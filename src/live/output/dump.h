/* Writing the files of -o, at a dump or at the end, while the readers go on. */
#ifndef LIVE_OUTPUT_DUMP_H
#define LIVE_OUTPUT_DUMP_H

#include "../readers/readers.h"

struct dump_sources {
    const struct live_options *options;
    struct monitor *monitor;
    struct readers *readers;
    struct outputs *outputs;
};

/* Blocks for as long as the files do. */
int dump_write(const struct dump_sources *sources, bool is_final, struct error *error);

#endif
