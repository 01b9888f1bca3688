/*
 * For each line of input, spends that many milliseconds in main > loop > callee, and describes each
 * branch to the guest's stand-in for counters. The branch before it is always said to be in libm.
 */
#include "workload.h"

#include <math.h>
#include <stdlib.h>

void loop(long rounds, const void *data, double (*earlier)(double));

__asm__(".pushsection .text\n"
	".type callee, @function\n"
	"callee: .cfi_startproc\n"
	"	lea 1f(%rip), %r11\n"
	"1:	ret\n"
	"	.cfi_endproc; .size callee, . - callee\n"
	".type loop, @function\n"
	"loop:	.cfi_startproc\n"
	"	sub $24, %rsp; .cfi_def_cfa_offset 32\n"
	"	movq $0, (%rsp); movq $0, 8(%rsp); movq $0, 16(%rsp)\n"
	"	mov %rsi, %r8; mov %rdx, %r9\n"
	"2:	lea 3f(%rip), %r11\n"
	"	mov $0x7ace7ace, %r10\n"
	"3:	call callee\n"
	"	dec %rdi\n"
	"	lea 4f(%rip), %r11\n"
	"4:	jnz 2b\n"
	"	xor %r10, %r10\n"
	"	add $24, %rsp; .cfi_def_cfa_offset 8\n"
	"	ret\n"
	"	.cfi_endproc; .size loop, . - loop\n"
	".popsection");

int main(void)
{
	void *data = malloc(8);
	char line[32];

	printf("%p\n", data);
	while (fflush(stdout) == 0 && fgets(line, sizeof(line), stdin)) {
		clock_t start = clock(), length = atol(line) * (CLOCKS_PER_SEC / 1000);

		while (clock() - start < length)
			loop(200000, data, cbrt);
		printf("%ld\n", (clock() - start) * (1000000000 / CLOCKS_PER_SEC));
	}
	free(data);
	return 0;
}
