/* The parts of the Zend engine's structures that symtop reads, on 64-bit machines. What is fixed
 * here holds in every supported version: generate-layouts asserts it against their headers. */
#ifndef SYMTOP_RUNTIMES_PHP_STRUCTURES_H
#define SYMTOP_RUNTIMES_PHP_STRUCTURES_H

#include <stdint.h>

/* The offsets that differ between minor versions. */
struct php_layout {
    uint32_t api;                                     /* ZEND_MODULE_API_NO */
    uint16_t current_frame, vm_stack;                 /* in executor_globals */
    uint16_t opcodes, opcode_count, source;           /* in zend_op_array */
    uint16_t handler;                                 /* in zend_internal_function */
    uint16_t generator_frame, generator_delegates_to; /* in zend_generator */
};

/* zend_execute_data */
struct php_call {
    uint64_t opline, unused, result, function, object;
    uint32_t flags, argument_count;
    uint64_t caller;
};

#define PHP_CALL_TYPE 0xffU /* of `object` */
#define PHP_TYPE_OBJECT 8
#define PHP_CALL_TOP (1U << 17) /* called from C, so the first frame of its execute_ex */

/* The start of zend_function. */
struct php_function {
    uint8_t type, unused[3];
    uint32_t flags;
    uint64_t name, class;
};

#define PHP_BUILT_IN_FUNCTION 1
#define PHP_USER_FUNCTION 2
#define PHP_EVAL_CODE 4

#define PHP_FUNCTION_CLOSURE (1U << 22)
#define PHP_FUNCTION_FROM_CALLABLE (1U << 23) /* a closure that wraps a named function */

/* At `source` in zend_op_array. */
struct php_source {
    uint64_t file;
    uint32_t first_line, last_line;
};

/* zend_op */
struct php_op {
    uint32_t unused[4], result, extended_value, line;
    uint8_t opcode, operand_types[2], result_type;
};

/* The instructions that enter a frame without leaving execute_ex. */
#define PHP_OP_CALL 60
#define PHP_OP_INCLUDE 73
#define PHP_OP_READ_PROPERTY 82 /* through a hook */
#define PHP_OP_CALL_BUILT_IN 129
#define PHP_OP_CALL_USER 130
#define PHP_OP_CALL_BY_NAME 131

/* The start of HashTable, and its Bucket. */
struct php_table {
    uint64_t unused[2], buckets;
    uint32_t used;
};

struct php_bucket {
    uint64_t value, unused[3];
};

/* The start of zend_module_entry, which has been the same since PHP 7. */
struct php_module {
    uint32_t size, api;
    uint8_t is_debug, is_thread_safe;
    uint64_t unused[2], name, functions[6], version;
};

#define PHP_CLASS_NAME 8     /* in zend_class_entry */
#define PHP_STRING_LENGTH 16 /* in zend_string */
#define PHP_STRING_TEXT 24

#endif
