/* Where a HotSpot VM keeps things, from the tables that it exports for debuggers. */
#ifndef RUNTIMES_HOTSPOT_LAYOUT_H
#define RUNTIMES_HOTSPOT_LAYOUT_H

#include <symtop/remote.h>

#define MAX_NAMED_STUBS 160

/* An integer or a pointer in a struct, or with `offset` as its address a static one. */
struct vm_field {
    uint64_t offset;
    uint8_t size; /* 0 where this VM has no such field */
};

/* Each row has our name, whether every VM has it, and the VM's names for it. */
#define HOTSPOT_FIELDS(X)                                                                          \
    X(major_version, true, "Abstract_VM_Version::_vm_major_version")                               \
    X(release, true, "Abstract_VM_Version::_s_vm_release")                                         \
    X(call_stub_return, true, "StubRoutines::_call_stub_return_address")                           \
    X(shared_start, false, "MetaspaceObj::_shared_metaspace_base")                                 \
    X(shared_end, false, "MetaspaceObj::_shared_metaspace_top")                                    \
    X(heaps, true, "CodeCache::_heaps")                                                            \
    X(array_length, true, "GrowableArrayBase::_len", "GenericGrowableArray::_len")                 \
    X(array_items, true, "GrowableArray<int>::_data")                                              \
    X(heap_memory, true, "CodeHeap::_memory")                                                      \
    X(heap_segment_map, true, "CodeHeap::_segmap")                                                 \
    X(heap_segment_shift, true, "CodeHeap::_log2_segment_size")                                    \
    X(space_start, true, "VirtualSpace::_low_boundary")                                            \
    X(space_end, true, "VirtualSpace::_high_boundary")                                             \
    X(block_is_used, true, "HeapBlock::Header::_used")                                             \
    X(blob_name, true, "CodeBlob::_name")                                                          \
    X(blob_size, true, "CodeBlob::_size")                                                          \
    X(frame_size, true, "CodeBlob::_frame_size")                                                   \
    X(frame_complete, true, "CodeBlob::_frame_complete_offset")                                    \
    X(data_offset, true, "CodeBlob::_data_offset")                                                 \
    X(code_begin, false, "CodeBlob::_code_begin")                                                  \
    X(code_offset, false, "CodeBlob::_code_offset")                                                \
    X(mutable_data, false, "CodeBlob::_mutable_data")                                              \
    X(relocation_size, false, "CodeBlob::_relocation_size")                                        \
    X(compiled_method, true, "nmethod::_method", "CompiledMethod::_method")                        \
    X(compile_id, true, "nmethod::_compile_id")                                                    \
    X(original_pc, true, "nmethod::_orig_pc_offset")                                               \
    X(verified_entry, true, "nmethod::_verified_entry_point", "nmethod::_verified_entry_offset")   \
    X(deopt_handler, true, "CompiledMethod::_deopt_handler_begin",                                 \
      "nmethod::_deopt_handler_offset")                                                            \
    X(deopt_mh_handler, true, "CompiledMethod::_deopt_mh_handler_begin",                           \
      "nmethod::_deopt_mh_handler_offset")                                                         \
    X(immutable_data, false, "nmethod::_immutable_data")                                           \
    X(metadata_offset, false, "nmethod::_metadata_offset")                                         \
    X(scopes, true, "CompiledMethod::_scopes_data_begin", "nmethod::_scopes_data_offset")          \
    X(pcs_offset, true, "nmethod::_scopes_pcs_offset")                                             \
    X(dependencies_offset, false, "nmethod::_dependencies_offset")                                 \
    X(pc_offset, true, "PcDesc::_pc_offset")                                                       \
    X(pc_scope, true, "PcDesc::_scope_decode_offset")                                              \
    X(interpreter, true, "AbstractInterpreter::_code")                                             \
    X(queue_buffer, true, "StubQueue::_stub_buffer")                                               \
    X(queue_end, true, "StubQueue::_queue_end")                                                    \
    X(codelet_size, true, "InterpreterCodelet::_size")                                             \
    X(codelet_description, true, "InterpreterCodelet::_description")                               \
    X(const_method, true, "Method::_constMethod")                                                  \
    X(constants, true, "ConstMethod::_constants")                                                  \
    X(method_flags, true, "ConstMethod::_flags", "ConstMethod::_flags._flags")                     \
    X(code_size, true, "ConstMethod::_code_size")                                                  \
    X(name_index, true, "ConstMethod::_name_index")                                                \
    X(signature_index, true, "ConstMethod::_signature_index")                                      \
    X(pool_holder, true, "ConstantPool::_pool_holder")                                             \
    X(pool_source_index, false, "ConstantPool::_source_file_name_index")                           \
    X(class_source_index, false, "InstanceKlass::_source_file_name_index")                         \
    X(class_name, true, "Klass::_name")                                                            \
    X(symbol_length, true, "Symbol::_length")                                                      \
    X(symbol_body, true, "Symbol::_body")

/* The sizes of types, and constants. Every VM has them all. */
#define HOTSPOT_NUMBERS(X)                                                                         \
    X(block_size, "HeapBlock")                                                                     \
    X(nmethod_size, "nmethod")                                                                     \
    X(pc_size, "PcDesc")                                                                           \
    X(const_method_size, "ConstMethod")                                                            \
    X(pool_size, "ConstantPool")                                                                   \
    X(has_lines, "ConstMethod::_has_linenumber_table",                                             \
      "ConstMethodFlags::_misc_has_linenumber_table")                                              \
    X(entry_bci, "InvocationEntryBci")                                                             \
    X(sender_sp_slot, "frame::interpreter_frame_sender_sp_offset")                                 \
    X(last_sp_slot, "frame::interpreter_frame_last_sp_offset")

#define MAX_NMETHOD_SIZE 1024

struct named_stub {
    uint64_t variable; /* holds the address of its entry, perhaps only later */
    char name[48];
};

struct hotspot_layout {
#define X(name, ...) struct vm_field name;
    HOTSPOT_FIELDS(X)
#undef X
#define X(name, ...) int32_t name;
    HOTSPOT_NUMBERS(X)
#undef X
    unsigned major;
    char version[32];
    struct named_stub stubs[MAX_NAMED_STUBS];
    size_t stub_count;
};

/* `find_export` gives a symbol's address in the process, or 0. The layout starts zeroed. Returns
 * as a runtime's open() does. */
int hotspot_layout_read(struct hotspot_layout *layout, struct remote *memory,
                        uint64_t (*find_export)(void *context, const char *name), void *context);

/* Zero-extended; 0 where the field is absent or cannot be read. `base` is 0 for a static one. */
static inline uint64_t vm_read(struct remote *memory, uint64_t base, struct vm_field field)
{
    uint64_t value = 0;
    return remote_read(memory, &value, base + field.offset, field.size) ? value : 0;
}

/* A C string, cut to fit; "" where it cannot be read. */
void vm_read_text(struct remote *memory, uint64_t address, char *text, size_t size);

#endif
