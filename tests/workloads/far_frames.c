/* Runs for ever under frames that the kernel's copy of the stack does not give away. */
#include "workload.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

KEPT static void spin(void)
{
	burn(5);
}

/* About 600K in all, like the stack of rustc's front end. */
KEPT static void descend(int depth)
{
	volatile char bytes[12000];

	for (size_t i = 0; i < sizeof(bytes); i += 1000)
		bytes[i] = 0;
	if (depth)
		descend(depth - 1);
	else
		spin();
	bytes[1] = bytes[0];
}

/* The two take turns at the same depth, so a stack that was read late would show the other. */
KEPT static void first(void)
{
	descend(50);
	NO_TAIL_CALL();
}

KEPT static void second(void)
{
	descend(51);
	NO_TAIL_CALL();
}

KEPT static void *take_turns(void *unused)
{
	for (;;) {
		first();
		second();
	}
	return unused;
}

KEPT static void untouched(void)
{
	volatile char bytes[24000];

	bytes[0] = 0;
	spin();
	bytes[1] = bytes[0];
}

#ifdef __aarch64__
/* GCC saves the link register at the bottom of this frame, far from the caller's. */
KEPT static void below(void)
{
	volatile char bytes[200000];

	bytes[0] = 0;
	spin();
	bytes[1] = bytes[0];
}

/* A frame record at the bottom of 48 bytes: stp; mov x29, sp; blr x0; ldp; ret */
static const unsigned code[] = {0xa9bd7bfd, 0x910003fd, 0xd63f0000, 0xa8c37bfd, 0xd65f03c0};
#else
/* Like OpenSSL's SHA-2, it aligns its stack and keeps the old stack pointer below the new one. */
void below(void);
__asm__(".pushsection .text; .type below, @function; below: .cfi_startproc\n"
	"mov %rsp, %rax; .cfi_def_cfa_register rax\n"
	"sub $512, %rsp; and $-256, %rsp; mov %rax, -8(%rsp)\n"
	".cfi_escape 0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8\n"
	"mov $1000000, %ecx; 1: dec %ecx; jnz 1b\n"
	"mov -8(%rsp), %rsp; .cfi_def_cfa rsp, 8\n"
	"ret; .cfi_endproc; .size below, . - below; .popsection");

/* As `python -X perf` makes them: sub $8, %rsp; call *%rdi; add $8, %rsp; ret */
static const unsigned char code[] = {0x48, 0x83, 0xec, 8, 0xff, 0xd7, 0x48, 0x83, 0xc4, 8, 0xc3};
#endif

KEPT static void through_trampoline(void)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	for (;;)
		((void (*)(void (*)(void)))page)(spin);
}

int main(int count, char **arguments)
{
	const char *kind = count > 1 ? arguments[1] : "";
	pthread_t thread;

	say("ready");
	await_line();
	if (strcmp(kind, "deep") == 0)
		take_turns(NULL);
	if (strcmp(kind, "deep-thread") == 0 &&
	    pthread_create(&thread, NULL, take_turns, NULL) == 0)
		pthread_join(thread, NULL);
	if (strcmp(kind, "trampoline") == 0)
		through_trampoline();
	for (;;)
		strcmp(kind, "untouched") == 0 ? untouched() : below();
}
