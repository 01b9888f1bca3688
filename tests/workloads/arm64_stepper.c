/*
 * arm64_stepper PROGRAM: single-steps it from its first stop to its second, with a signal now
 * and then, and keeps its true call stack. It writes the files `maps`, `vdso` and `steps`. A step
 * is x0 to x30, sp, pc, the number of callers and of stack bytes, the callers from main on, and the
 * bytes.
 */
#include <elf.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNAL_EVERY 97
#define STOP 0xd4000002 /* hvc 0 */

struct registers {
	uint64_t x[31], sp, pc, flags;
};

static pid_t pid;
static int memory;
static struct registers now;
/* Each is left when the code is at its address with its stack pointer. */
static uint64_t callers[64], caller_sps[64], depth;
static char bytes[1 << 17];

static void resume(enum __ptrace_request request, long signal_number)
{
	int status;

	ptrace(request, pid, NULL, signal_number);
	if (waitpid(pid, &status, 0) != pid ||
	    WSTOPSIG(status) != (request == PTRACE_CONT ? SIGILL : SIGTRAP))
		abort();
	ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &(struct iovec){&now, sizeof(now)});
}

static size_t read_memory(uint64_t address, size_t size)
{
	ssize_t got = pread(memory, bytes, size, (off_t)address);

	if (got <= 0)
		abort();
	return (size_t)got;
}

static uint32_t next_instruction(void)
{
	uint32_t word;

	memcpy(&word, bytes, read_memory(now.pc, sizeof(word)));
	return word;
}

static FILE *open_own(const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
	return fopen(path, "r");
}

static void save_mappings(void)
{
	FILE *in = open_own("maps"), *maps = fopen("maps", "w"), *vdso = fopen("vdso", "w");
	char line[1024], *rest;

	while (fgets(line, sizeof(line), in)) {
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);

		fputs(line, maps);
		if (strstr(line, "[vdso]"))
			fwrite(bytes, read_memory(start, end - start), 1, vdso);
	}
	fclose(in);
	fclose(maps);
	fclose(vdso);
}

static void push(uint64_t address, uint64_t sp)
{
	caller_sps[depth] = sp;
	callers[depth++] = address;
}

static void step(int signal_number)
{
	struct registers before = now;
	uint32_t word = next_instruction();

	resume(PTRACE_SINGLESTEP, signal_number);
	if (signal_number)
		push(before.pc, before.sp);
	if (signal_number || word >> 26 == 0x25 || word >> 10 == 0x358fc0) /* bl, blr */
		push(now.x[30], now.sp);
	else if (depth && now.pc == callers[depth - 1] && now.sp == caller_sps[depth - 1])
		depth--;
}

int main(int count, char **arguments)
{
	FILE *steps = fopen("steps", "w");

	/* Waking another emulated CPU for each step is slow. */
	sched_setaffinity(0, sizeof(uint64_t), (cpu_set_t *)&(uint64_t){1});
	pid = count == 2 ? fork() : -1;
	if (pid == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execve(arguments[1], arguments + 1, NULL);
	}
	if (pid <= 0 || waitpid(pid, NULL, 0) != pid)
		abort();
	resume(PTRACE_CONT, 0);
	now.pc += 4;
	ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &(struct iovec){&now, sizeof(now)});
	memory = fileno(open_own("mem"));
	save_mappings();
	for (int i = 1; next_instruction() != STOP; i++) {
		uint64_t size = read_memory(now.sp, 32768);

		fwrite(&now, 8, 33, steps);
		fwrite((uint64_t[]){depth, size}, 8, 2, steps);
		fwrite(callers, 8, depth, steps);
		fwrite(bytes, 1, size, steps);
		step(i % SIGNAL_EVERY ? 0 : SIGUSR1);
	}
	kill(pid, SIGKILL);
	return fclose(steps);
}
