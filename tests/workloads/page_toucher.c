/*
 * A tiny program with no C library and no vDSO, so that a recording of it needs no other binary.
 * For each byte of input, _start > serve > touch takes exactly 50 page faults.
 */
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define KEPT __attribute__((noinline, used))
#define PAGE 4096
#define FAULTS 50

__asm__(".globl _start\n"
	".type _start, @function\n"
	"_start: .cfi_startproc; .cfi_undefined 16\n"
	"	mov %rsp, %rdi; call serve\n"
	"	mov $60, %eax; xor %edi, %edi; syscall\n"
	".cfi_endproc; .size _start, . - _start");

static volatile char page[PAGE] __attribute__((aligned(PAGE)));

static inline long ask_kernel(long number, long first, long second, long third)
{
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(first), "S"(second), "d"(third)
			 : "rcx", "r11", "memory");
	return number;
}

KEPT static void touch(void)
{
	page[0] = 1;
}

KEPT static void serve(const long *start)
{
	const long *word = start + start[0] + 2;
	char input;

	while (*word++)
		continue;
	while (*word != AT_SYSINFO_EHDR)
		word += 2;
	ask_kernel(SYS_munmap, word[1], 2 * PAGE, 0);
	ask_kernel(SYS_write, 1, (long)"ready\n", 6);
	while (ask_kernel(SYS_read, 0, (long)&input, 1) == 1) {
		for (int i = 0; i < FAULTS; i++) {
			ask_kernel(SYS_madvise, (long)page, PAGE, MADV_DONTNEED);
			touch();
		}
		ask_kernel(SYS_write, 1, (long)"done\n", 5);
	}
}
