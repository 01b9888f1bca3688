/* Makes this many system calls that succeed, and as many that fail. */
#include "workload.h"

#include <stdlib.h>
#include <unistd.h>

KEPT static int call_twice(void)
{
	return getppid() >= 0 && fchdir(-1) < 0;
}

int main(int argc, char **argv)
{
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : 0; left > 0; left--)
		if (!call_twice())
			return 1;
	return 0;
}
