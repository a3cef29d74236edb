/* arm64's CFI is often right only at calls: clang before 15 describes a prologue once it is over
 * and an epilogue never, and assembly has slips of its own. But every path from an instruction
 * agrees about its frame, so following one of them to a return or a call tells the truth. */
#ifndef UNWIND_ARM64_LOOKAHEAD_H
#define UNWIND_ARM64_LOOKAHEAD_H

#include "arch.h"

/* Sets the CFA, x29 and x30 in the row of an exact address, where the code ahead tells them.
 * `row_at` gives the rows that hold at calls. */
void arm64_look_ahead(struct frame frame, bool (*row_at)(struct frame, struct cfi_row *),
                      struct cfi_row *row);

#endif
