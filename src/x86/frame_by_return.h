#ifndef X86_FRAME_BY_RETURN_H
#define X86_FRAME_BY_RETURN_H

#include "paths.h"

/* x86_frame_by_return(), with a limit on the instructions followed. */
struct x86_frame x86_follow_to_return(struct x86_reader *reader, uint64_t address,
                                      bool follows_call, size_t max_steps);

#endif
