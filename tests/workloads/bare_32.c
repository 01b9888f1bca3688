/* A 32-bit program with no C library: _start > outer > inner, which calls the vDSO for ever. */
#define KEPT __attribute__((noinline, used))
#define AT_SYSINFO 32

__asm__(".globl _start\n"
	".type _start, @function\n"
	"_start: .cfi_startproc; .cfi_undefined 8\n"
	"	push %esp; call outer\n"
	"	mov $1, %eax; xor %ebx, %ebx; int $0x80\n"
	".cfi_endproc; .size _start, . - _start");

KEPT static void inner(unsigned long system_call)
{
	for (;;) {
		int get_pid = 20;

		for (int i = 0; i < 300; i++)
			__asm__ volatile("");
		__asm__ volatile("call *%1" : "+a"(get_pid) : "r"(system_call) : "memory");
	}
}

KEPT static void outer(const unsigned long *start)
{
	const unsigned long *word = start + start[0] + 2;

	while (*word++)
		continue;
	while (*word != AT_SYSINFO)
		word += 2;
	inner(word[1]);
	__asm__ volatile("" ::: "memory");
}
