/* For each line of input, calls getppid once, and then getpid without pause for half a second. */
#include "workload.h"

#include <sys/syscall.h>
#include <unistd.h>

int main(void)
{
	say("ready");
	while (await_line()) {
		long end = thread_milliseconds() + 500;

		syscall(SYS_getppid);
		while (thread_milliseconds() < end)
			syscall(SYS_getpid);
	}
	return 0;
}
