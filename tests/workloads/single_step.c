/* single_step PROGRAM...: prints the address of each instruction that one thread runs. */
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	unsigned long long previous = 0;
	int status = 0;
	pid_t child = argc > 1 ? fork() : -1;

	if (child < 0)
		return 2;
	if (child == 0) {
		dup2(STDERR_FILENO, STDOUT_FILENO);
		if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0)
			execv(argv[1], argv + 1);
		perror(argv[1]);
		_exit(127);
	}
	while (waitpid(child, &status, 0) == child && WIFSTOPPED(status)) {
		long pending = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
		struct user_regs_struct registers;

		if (ptrace(PTRACE_GETREGS, child, NULL, &registers) < 0)
			return 2;
		/* A rep instruction traps once for each round, but is one instruction to PT. */
		if (registers.rip != previous)
			printf("%llx\n", registers.rip);
		previous = registers.rip;
		ptrace(PTRACE_SINGLESTEP, child, NULL, (void *)pending);
	}
	return WIFEXITED(status) ? WEXITSTATUS(status) : 2;
}
