//! The C functions that compiled Rust calls. They use no register beyond SSE2's, since the rest of
//! the vector state is the guest's.

core::arch::global_asm!(
    r"
    .globl memcpy, memmove, memset, memcmp, bcmp, strlen
    .balign 32
memcpy:
memmove:
    mov rax, rdi
    cmp rdx, 16
    jb 4f
    cmp rdx, 32
    ja 2f
    movups xmm0, [rsi]
    movups xmm1, [rsi + rdx - 16]
    movups [rdi], xmm0
    movups [rdi + rdx - 16], xmm1
    ret
2:  mov rcx, rdi
    sub rcx, rsi
    cmp rcx, rdx
    jb 7f
    cmp rdx, 512
    jae 3f
    movups xmm1, [rsi + rdx - 16]
    sub rdx, 16
    xor ecx, ecx
22: movups xmm0, [rsi + rcx]
    movups [rdi + rcx], xmm0
    add rcx, 16
    cmp rcx, rdx
    jb 22b
    movups [rdi + rdx], xmm1
    ret
3:  mov rcx, rdx
    rep movsb
    ret
4:  cmp edx, 8
    jb 5f
    mov rcx, [rsi]
    mov rsi, [rsi + rdx - 8]
    mov [rdi], rcx
    mov [rdi + rdx - 8], rsi
    ret
5:  cmp edx, 4
    jb 6f
    mov ecx, [rsi]
    mov esi, [rsi + rdx - 4]
    mov [rdi], ecx
    mov [rdi + rdx - 4], esi
    ret
6:  test edx, edx
    jz 62f
    movzx ecx, byte ptr [rsi]
    movzx r8d, byte ptr [rsi + rdx - 1]
    mov r9d, edx
    shr r9d, 1
    movzx esi, byte ptr [rsi + r9]
    mov [rdi], cl
    mov [rdi + r9], sil
    mov [rdi + rdx - 1], r8b
62: ret
7:  movups xmm1, [rsi]
72: movups xmm0, [rsi + rdx - 16]
    movups [rdi + rdx - 16], xmm0
    sub rdx, 16
    cmp rdx, 16
    ja 72b
    movups [rdi], xmm1
    ret

memset:
    lea rcx, [rdx - 32]
    cmp rcx, 512
    ja 3f
    movzx esi, sil
    imul esi, esi, 0x01010101
    movd xmm0, esi
    pshufd xmm0, xmm0, 0
    movups [rdi], xmm0
    movups [rdi + 16], xmm0
2:  movups [rdi + rcx], xmm0
    movups [rdi + rcx + 16], xmm0
    sub rcx, 32
    ja 2b
    mov rax, rdi
    ret
3:  mov r8, rdi
    mov eax, esi
    mov rcx, rdx
    rep stosb
    mov rax, r8
    ret

memcmp:
bcmp:
    xor eax, eax
    xor ecx, ecx
2:  cmp rcx, rdx
    je 3f
    movzx eax, byte ptr [rdi + rcx]
    movzx r8d, byte ptr [rsi + rcx]
    inc rcx
    sub eax, r8d
    jz 2b
3:  ret

strlen:
    mov rax, -1
2:  inc rax
    cmp byte ptr [rdi + rax], 0
    jne 2b
    ret
    "
);
