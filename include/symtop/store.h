/* The daemon's side of the store: a folder of SQLite files, each with its own names and stacks.
 * Names are resolved as a bucket is written, since the programs will be gone. For one thread. */
#ifndef SYMTOP_STORE_H
#define SYMTOP_STORE_H

#include <symtop/error.h>
#include <symtop/query.h>

/* Half of what a kill may lose, which leaves the other half for naming and writing it. */
#define STORE_BUCKET_NS UINT64_C(5000000000)

struct store_options {
    const char *folder;
    uint64_t keep_ns, max_size;
};

struct store_writer;

/* Fails where another daemon has the folder. The options must outlive the writer. */
struct store_writer *store_writer_open(const struct store_options *options, struct error *error);
/* Makes all of the profile one bucket, which is on the disk when this returns, and keeps the store
 * to its limits. After a failure only this bucket is lost, and the next may succeed. */
int store_writer_add(struct store_writer *writer, struct profile *profile,
                     const struct run_facts *facts, struct error *error);
void store_writer_close(struct store_writer *writer);

#endif
