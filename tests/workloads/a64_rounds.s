// Says "ready", and then for each byte of its input runs `round` and says "done". It has every kind
// of branch, and only instructions that tests/harness/a64.py can run.
	.macro function name
	.globl \name
	.type \name, %function
\name:
	.endm
	.macro end name
	.size \name, . - \name
	.endm

	function _start
	adr x1, ready
	mov x2, #6
1:	mov x0, #1
	mov x8, #64 // write
	svc #0
	mov x0, #0
	sub x1, sp, #16
	mov x2, #1
	mov x8, #63 // read
	svc #0
	cbz x0, 2f
	bl round
	adr x1, done
	mov x2, #5
	b 1b
2:	mov x8, #93 // exit
	svc #0
	end _start

	function round
	stp x29, x30, [sp, #-16]!
	mov x19, #CALLS
1:	mov x0, x19
	bl choose
	adr x9, marker
	blr x9
	subs x19, x19, #1
	b.ne 1b
	mov x0, #4
	bl descend
	ldp x29, x30, [sp], #16
	ret
	end round

	function choose
	tbz x0, #0, 1f
	b odd
1:	adr x9, even
	br x9
	end choose

	function odd
	tbnz x0, #1, 1f
	nop
1:	ret
	end odd

	function even
	nop
	nop
	ret
	end even

	function marker
	add x20, x20, #1
	ret
	end marker

	function descend
	stp x29, x30, [sp, #-16]!
	sub x0, x0, #1
	cbnz x0, 1f
	isb
	b 2f
1:	bl descend
2:	ldp x29, x30, [sp], #16
	ret
	end descend

	.section .rodata
ready:	.ascii "ready\n"
done:	.ascii "done\n"
