/* Spends its time on a stack of the kind that the first argument names, which has its own root. */
#include "workload.h"

#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <ucontext.h>

#ifndef MILLISECONDS
#define MILLISECONDS 60
#endif

static _Alignas(16) char stack[1 << 16];

KEPT static void spin(void)
{
	burn(MILLISECONDS);
}

KEPT static void coroutine(void)
{
	spin();
	exit(0);
}

/* Each takes the top of a stack and a function, and starts it as some coroutine library does. */
void start_planted(void *top, void (*function)(void));
void start_described(void *top, void (*function)(void));
void start_zeroed(void *top, void (*function)(void));
void start_called(void *top, void (*function)(void));
int child(void *unused);
/* clang-format off */
#define FUNCTION(name, body) ".type " name ", @function; " name ": " body "; .size " name ", .-" name "\n"
#ifdef __aarch64__
__asm__(".pushsection .text\n"
	FUNCTION("start_planted", "mov sp, x0; adr x30, finish; br x1")
	FUNCTION("finish", "mov w0, 0; bl _exit; brk 0")
	".cfi_startproc\n"
	FUNCTION("start_described", "mov sp, x0; adr x30, finish_described; br x1")
	FUNCTION("finish_described", "mov w0, 0; bl _exit; brk 0")
	".cfi_endproc\n"
	FUNCTION("start_zeroed", "mov sp, x0; mov x30, 0; br x1")
	FUNCTION("start_called", "mov sp, x0; mov x29, 0; blr x1; brk 0")
	FUNCTION("child", ".cfi_startproc; mov w0, 0; ret; .cfi_endproc")
	".popsection");
#else
__asm__(".pushsection .text\n"
	FUNCTION("start_planted", "mov %rdi, %rsp; lea finish(%rip), %rax; push %rax; jmp *%rsi")
	FUNCTION("finish", "xor %edi, %edi; call _exit@plt; hlt")
	".cfi_startproc\n"
	FUNCTION("start_described", "mov %rdi, %rsp; lea finish_described(%rip), %rax; push %rax; jmp *%rsi")
	FUNCTION("finish_described", "xor %edi, %edi; call _exit@plt; hlt")
	".cfi_endproc\n"
	FUNCTION("start_zeroed", "mov %rdi, %rsp; push $0; jmp *%rsi")
	FUNCTION("start_called", "mov %rdi, %rsp; xor %ebp, %ebp; call *%rsi; ud2")
	".popsection");

/* The function that a new thread runs lies on its stack, just after this one's last byte. */
__asm__(".pushsection .text\n"
	FUNCTION("never_called", ".cfi_startproc; .fill 15, 1, 0x90; ret; .cfi_endproc")
	FUNCTION("child", ".cfi_startproc; xor %eax, %eax; ret; .cfi_endproc")
	".popsection");
#endif
/* clang-format on */

static void make_children(void)
{
	for (int i = 0; i < 2000; i++)
		waitpid(clone(child, stack + sizeof(stack), CLONE_VM | SIGCHLD, NULL), NULL, 0);
}

static void make_context(void)
{
	static ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
	makecontext(&context, coroutine, 0);
	setcontext(&context);
}

int main(int count, char **arguments)
{
	const char *kind = count > 1 ? arguments[1] : "";

	if (strcmp(kind, "clone") == 0)
		make_children();
	else if (strcmp(kind, "makecontext") == 0)
		make_context();
	else if (strcmp(kind, "planted") == 0)
		start_planted(stack + sizeof(stack), coroutine);
	else if (strcmp(kind, "described") == 0)
		start_described(stack + sizeof(stack), coroutine);
	else if (strcmp(kind, "zeroed") == 0)
		start_zeroed(stack + sizeof(stack), coroutine);
	else
		start_called(stack + sizeof(stack), coroutine);
	return 0;
}
