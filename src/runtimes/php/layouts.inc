/* Written by generate-layouts. */
/* PHP 8.0 */
{.api = 20200930, .current_frame = 488, .vm_stack = 472,
 .opcodes = 72, .opcode_count = 68, .source = 144, .handler = 56,
 .generator_frame = 56, .generator_delegates_to = 152},
/* PHP 8.1 */
{.api = 20210902, .current_frame = 488, .vm_stack = 472,
 .opcodes = 72, .opcode_count = 68, .source = 144, .handler = 56,
 .generator_frame = 56, .generator_delegates_to = 152},
/* PHP 8.2 */
{.api = 20220829, .current_frame = 488, .vm_stack = 472,
 .opcodes = 88, .opcode_count = 80, .source = 152, .handler = 72,
 .generator_frame = 56, .generator_delegates_to = 152},
/* PHP 8.4 */
{.api = 20240924, .current_frame = 488, .vm_stack = 472,
 .opcodes = 104, .opcode_count = 96, .source = 168, .handler = 88,
 .generator_frame = 56, .generator_delegates_to = 152},
/* PHP 8.5 */
{.api = 20250925, .current_frame = 512, .vm_stack = 496,
 .opcodes = 104, .opcode_count = 96, .source = 168, .handler = 88,
 .generator_frame = 56, .generator_delegates_to = 152},
