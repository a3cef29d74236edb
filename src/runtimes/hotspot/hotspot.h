/* Java frames, from the HotSpot VM. */
#ifndef RUNTIMES_HOTSPOT_HOTSPOT_H
#define RUNTIMES_HOTSPOT_HOTSPOT_H

#include "../runtime.h"

extern const struct runtime hotspot_runtime;

#endif
