/* Names a frame of the VM's generated code, and finds its caller. */
#ifndef RUNTIMES_HOTSPOT_FRAMES_H
#define RUNTIMES_HOTSPOT_FRAMES_H

#include "../stack_runtime.h"
#include "layout.h"

struct hotspot_process;

/* The layout must outlast it. */
struct hotspot_process *hotspot_process_new(const struct hotspot_layout *layout);
void hotspot_process_free(struct hotspot_process *process);

enum owned_result hotspot_step(struct hotspot_process *process, struct stack_step *step);

#endif
