/* Cuts perf.data into records, unpacks the compressed ones, and hands each to whoever reads its
 * kind: the header, symtop's own recordings, or perf's. */
#ifndef FORMATS_PERF_READER_H
#define FORMATS_PERF_READER_H

#include "../io/recording_file.h"

struct perf_reader;

struct perf_reader *perf_reader_open(struct recording_file *recording, struct error *error);
int perf_reader_load(struct perf_reader *reader, struct error *error);
/* As the header gives it, or UINT64_MAX. */
uint64_t perf_reader_size(const struct perf_reader *reader);
void perf_reader_free(struct perf_reader *reader);

#endif
