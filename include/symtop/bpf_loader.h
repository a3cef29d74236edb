/* Loads the embedded BPF programs, with maps that they share, and lets them write into the rings of
 * the samples. libbpf is loaded only here, so a run that needs no program does not pay for it.
 * An error's text is a short cause, for a notice. */
#ifndef SYMTOP_BPF_LOADER_H
#define SYMTOP_BPF_LOADER_H

#include <symtop/cursor.h>
#include <symtop/error.h>
#include <symtop/records.h>
#include <symtop/ring.h>

#include <linux/bpf.h>
#include <sys/types.h>

struct bpf_loader;

/* Fails with -ENOSYS where symtop was built without the programs, and with -ELIBACC where libbpf
 * is missing. Later calls fail with -EPERM for want of privilege. */
int bpf_loader_new(struct bpf_loader **loader, struct error *error);
/* Closes every descriptor that it gave out. */
void bpf_loader_free(struct bpf_loader *loader);

struct bpf_map_shape {
    const char *name; /* a constant */
    enum bpf_map_type type;
    uint32_t key_size, value_size, count, flags;
};

/* Fills in a descriptor for each. Programs that are loaded later get these maps by their names. */
int bpf_loader_add_maps(struct bpf_loader *loader, const struct bpf_map_shape *shapes, size_t count,
                        int *fds, struct error *error);

/* The values of an array map with BPF_F_MMAPABLE, as memory that lasts as the loader does; or NULL.
 */
void *bpf_loader_share(struct bpf_loader *loader, int map_fd, size_t size);

/* Returns the descriptor of the one program of NAME.bpf.c. `settings` are its constants, if any. */
int bpf_loader_load(struct bpf_loader *loader, const char *name, const void *settings, size_t size,
                    struct error *error);

/* Lets programs write into these rings, whose counters have these attributes: through the entry
 * `first` + CPU of a map of perf events. What they write comes just before the sample. */
int bpf_loader_add_outputs(struct bpf_loader *loader, int map_fd, uint32_t first,
                           const struct perf_event_attr *sampled, const struct ring *rings,
                           size_t count, struct error *error);

/* The same, but in place of what a program writes comes a whole sample of the current thread, with
 * a period of 0. */
int bpf_loader_add_samplers(struct bpf_loader *loader, int map_fd,
                            const struct perf_event_attr *sampled, const struct ring *rings,
                            size_t count, struct error *error);

/* Attaches a program to a tracepoint, until the descriptor that is returned is closed. One that
 * uses BTF names its own, and takes NULL. */
int bpf_loader_trace(const struct bpf_loader *loader, int program_fd, const char *tracepoint,
                     struct error *error);
/* Runs a program for raw tracepoints once, here and now. */
int bpf_loader_run(const struct bpf_loader *loader, int program_fd);
/* Runs an iterator over one thread, and returns the size of its output. Before Linux 6.1, it runs
 * over every thread. */
ssize_t bpf_loader_iterate(const struct bpf_loader *loader, int program_fd, int32_t tid,
                           void *output, size_t size);

/* These two are thread-safe. */
int bpf_loader_put(const struct bpf_loader *loader, int map_fd, const void *key, const void *value);
void bpf_loader_remove(const struct bpf_loader *loader, int map_fd, const void *key);

/* Whether a record of a sample ring is a program's output that opens with this 32-bit number. With
 * the data's size, the number must form a word that is no period and no length of a call chain. */
bool bpf_output_decode(const struct record_layout *layout, const struct perf_event_header *record,
                       uint32_t magic, int32_t *tid, struct cursor *data);

#endif
