/* The memory of a Ruby process with one thread, made up in the layout of any supported version.
 * An address is an offset into `bytes`. */
#ifndef TESTS_MADE_UP_RUBY_H
#define TESTS_MADE_UP_RUBY_H

#include "../../src/runtimes/chain.h"
#include "../../src/runtimes/ruby/walk.h"

#define MADE_UP_FIRST_ADDRESS 4096
#define MADE_UP_NATIVE_DEPTH 32
#define MADE_UP_FIRST_LINE 10
#define MADE_UP_WORDS_PER_LINE 3

struct made_up_ruby {
    struct remote memory;
    struct interpreter interpreter;
    struct chain chain;
    struct cruby_context *context;
    uint64_t thread_pointer, used, symbol_chunk, symbol_count, shape_count, method_count;
    _Alignas(8) uint8_t bytes[1 << 18];
};

/* Its stack has room for so many frames, besides Ruby's own at the root. */
struct made_up_ruby *made_up_ruby_new(const struct ruby_layout *layout, size_t frames);
void made_up_ruby_free(struct made_up_ruby *ruby);

uint64_t made_up_ruby_copy(struct made_up_ruby *ruby, const void *bytes, size_t size);
uint64_t made_up_ruby_string(struct made_up_ruby *ruby, const char *text);
/* `name` may be NULL. */
uint64_t made_up_ruby_class(struct made_up_ruby *ruby, const char *name);
uint64_t made_up_ruby_singleton_class(struct made_up_ruby *ruby, uint64_t object);
uint64_t made_up_ruby_method(struct made_up_ruby *ruby, uint64_t klass, const char *name,
                             uint64_t definition_type);
uint64_t made_up_ruby_iseq(struct made_up_ruby *ruby, const char *label, const char *path,
                           uint32_t words);

/* The frame stands in its last instruction. `outer`, if any, is the frame that encloses it. */
struct cruby_frame *made_up_ruby_push(struct made_up_ruby *ruby, uint64_t flags, uint64_t iseq,
                                      uint64_t method, const struct cruby_frame *outer);
/* One frame of each kind, in three runs. */
void made_up_ruby_push_examples(struct made_up_ruby *ruby);

/* Fills in `chain`. */
void made_up_ruby_walk(struct made_up_ruby *ruby);
bool made_up_ruby_describe(struct made_up_ruby *ruby, const struct script_frame *frame,
                           struct function_description *description);
/* Places the chain in a native stack of at most MADE_UP_NATIVE_DEPTH frames, which is given from
 * the root on: 'l' is rb_vm_exec, 'i' other code of Ruby's, 'j' YJIT's, and anything else a
 * library. */
void made_up_ruby_place(struct made_up_ruby *ruby, const char *native, enum stack_cut cut,
                        bool is_exact, uint32_t *places);

#endif
