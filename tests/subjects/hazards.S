/* The hazards of hazards.c that compilers do not write. */
#define BEGIN(name) .globl name; .hidden name; .type name, @function; name: .cfi_startproc
#define END(name) .cfi_endproc; .size name, . - name

    .text
BEGIN(twice)
    lea (%rdi, %rdi), %eax
    ret
END(twice)
    .p2align 4

/* No room for a jump. */
BEGIN(tiny)
    xor %eax, %eax
    ret
END(tiny)
BEGIN(after_tiny)
    mov $11, %eax
    ret
END(after_tiny)

/* A short branch from code without unwind tables, which stays, to its third byte. */
BEGIN(entered_inside)
    inc %edi
1:  lea 20(%rdi), %eax
    ret
END(entered_inside)
    .globl enters_neighbour
    .hidden enters_neighbour
enters_neighbour:
    jmp 1b

BEGIN(pointed_inside)
    xor %eax, %eax
.Linside:
    mov $30, %eax
    ret
END(pointed_inside)

BEGIN(is_read)
    mov $0x12345678, %eax
    ret
END(is_read)
BEGIN(reads_code)
    mov is_read+1(%rip), %eax
    ret
END(reads_code)

BEGIN(falls_off)
    mov $40, %edi
END(falls_off)
BEGIN(is_fallen_into)
    lea 1000(%rdi), %eax
    ret
END(is_fallen_into)

/* Reads the constant by its distance from the return address. */
BEGIN(calls_itself)
    call 1f
1:  .cfi_adjust_cfa_offset 8
    pop %rax
    .cfi_adjust_cfa_offset -8
    mov .Lconstant-1b(%rax), %eax
    ret
END(calls_itself)
.Lconstant:
    .long 50

BEGIN(holds_data)
    mov 1f(%rip), %eax
    ret
1:  .long 0x06060606
END(holds_data)

BEGIN(counts_down)
    mov %rdi, %rcx
    xor %eax, %eax
1:  add $3, %eax
    loop 1b
    ret
END(counts_down)

/* As with split stacks, the callee goes on one byte after its return address. */
BEGIN(returns_past)
    call skips_a_byte
    ret
    mov $60, %eax
    ret
END(returns_past)
BEGIN(skips_a_byte)
    incq (%rsp)
    ret
END(skips_a_byte)

BEGIN(marked)
    endbr64
    mov $70, %eax
    ret
END(marked)

/* Returns the word after its table, which looks like one more slot. */
BEGIN(table_then_data)
    mov %edi, %edi
    cmp $1, %edi
    ja 3f
    lea .Ltable(%rip), %rdx
    movslq (%rdx, %rdi, 4), %rax
    add %rdx, %rax
    jmp *%rax
.Lfirst:
    mov $80, %eax
    ret
.Lsecond:
    mov $81, %eax
    ret
3:  mov .Lafter_table(%rip), %eax
    ret
END(table_then_data)

/* The kernel would restart it by the addresses in its descriptor. */
BEGIN(restartable)
    mov $90, %eax
.Lcritical:
    inc %eax
.Lcommitted:
    ret
END(restartable)

    .globl address_from_bare_code
    .hidden address_from_bare_code
address_from_bare_code:
    lea compared_in_bare_code(%rip), %rax
    ret

BEGIN(address_from_distance)
    lea .Ldistance(%rip), %rdx
    movslq (%rdx), %rax
    add %rdx, %rax
    ret
END(address_from_distance)

    .section .rodata
    .p2align 2
.Ltable:
    .long .Lfirst - .Ltable, .Lsecond - .Ltable
.Lafter_table:
    .long .Lsecond - .Ltable
    .long 0x7fffffff
.Ldistance:
    .long compared_by_distance - .

    .section .data.rel.ro, "aw"
    .p2align 3
    .globl inner_pointer
    .hidden inner_pointer
inner_pointer:
    .quad .Linside

    .section __rseq_cs, "aw"
    .p2align 5
    .quad 0, .Lcritical, .Lcommitted - .Lcritical, .Lcommitted

    .section .note.GNU-stack, "", @progbits
