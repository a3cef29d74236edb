/* Names a Ruby frame as Ruby 3.4's backtraces do: "Cart#total", "Cart.load", "block in Cart#total".
 */
#ifndef SYMTOP_RUBY_DESCRIBE_H
#define SYMTOP_RUBY_DESCRIBE_H

#include "../runtime.h"

bool ruby_describe(const struct interpreter *interpreter, struct walk *walk,
                   const struct script_frame *frame, struct function_description *description);

#endif
