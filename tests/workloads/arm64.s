// Frames of every kind that arm64 has. It is unwound but never run. Labels that begin with "at_"
// mark the places of interest; they lie inside functions, so they name nothing.
        .arch armv8.5-a
        .macro function name
        .type \name, %function
\name:
        .endm
        .macro finish name
        .size \name, . - \name
        .endm

        .text
        .globl _start
        function _start
        .cfi_startproc
        .cfi_undefined x30
        bl outer
at_start_return:
        brk 0
        .cfi_endproc
        finish _start

        // Signs its return address. Its frame record lies below 32 bytes of its own.
        function outer
        .cfi_startproc
        paciasp
        .cfi_negate_ra_state
at_signed:
        stp x29, x30, [sp, -48]!
        .cfi_def_cfa_offset 48
        .cfi_offset x29, -48
        .cfi_offset x30, -40
        mov x29, sp
        bl leaf
at_leaf_return:
        bl framed
at_framed_return:
        bl frameless
at_frameless_return:
        bl imported
at_imported_return:
        ldp x29, x30, [sp], 48
        .cfi_def_cfa_offset 0
at_restored:
        autiasp
        ret
        .cfi_endproc
        finish outer

        function leaf
        .cfi_startproc
        nop
at_leaf:
        ret
        .cfi_endproc
        finish leaf

        // As glibc has it: the CFI leaves out the two words that the PLT pushed.
        function resolver
        .cfi_startproc
        nop
        .cfi_offset x30, 8
        bl leaf
at_resolver_return:
        ldp x17, x30, [sp], 16
        .cfi_adjust_cfa_offset -16
        br x16
        .cfi_endproc
        finish resolver

        // As clang 14 has it: the CFI comes after the prologue, and misses the epilogue.
        function late_cfi
        .cfi_startproc
        sub sp, sp, 48
        stp x29, x30, [sp, 16]
        add x29, sp, 16
        .cfi_def_cfa x29, 32
        .cfi_offset x29, -32
        .cfi_offset x30, -24
        cbz x0, 1f
        bl leaf
1:      ldp x29, x30, [sp, 16]
        add sp, sp, 48
        b imported
        .cfi_endproc
        finish late_cfi

        // Its callee keeps the return address in another slot.
        function tail_caller
        .cfi_startproc
        str x30, [sp, -16]!
        .cfi_def_cfa_offset 16
        .cfi_offset x30, -16
        ldr x30, [sp], 16
        .cfi_restore x30
        .cfi_def_cfa_offset 0
        b outer
        .cfi_endproc
        finish tail_caller

        // Its frame stands during the jump, unlike at a tail call.
        function switches
        .cfi_startproc
        stp x29, x30, [sp, -16]!
        .cfi_def_cfa_offset 16
        .cfi_offset x29, -16
        .cfi_offset x30, -8
at_switch:
        br x16
        .cfi_endproc
        finish switches

        // No CFI from here on.
        function framed
        stp x29, x30, [sp, -32]!
        mov x29, sp
at_framed:
        nop
        ldp x29, x30, [sp], 32
        ret
        finish framed

        function frameless
        nop
at_frameless:
        nop
        ret
        finish frameless

        nop
        function trampoline
        mov x8, 139
        svc 0
        finish trampoline
