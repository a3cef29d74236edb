# A function with fixed instructions and lines, so that its annotation is the same with any compiler.
	.file 1 "hash.c"
	.text
	.globl _start
	.type hash, @function
_start:
hash:
	.loc 1 4
	xor %eax, %eax
	.loc 1 5
1:	movzbl (%rdi), %edx
	inc %rdi
	.loc 1 6
	imul $131, %rax, %rax
	add %rdx, %rax
	.loc 1 5
	dec %rsi
	jne 1b
	.loc 1 7
	ret
	.size hash, . - hash
