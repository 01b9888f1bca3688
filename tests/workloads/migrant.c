/* At a line of input it loads libm on CPU 1, and then calls into it on CPU 0. */
#include "workload.h"

#include <dlfcn.h>
#include <sched.h>

static bool move_to(int cpu)
{
	cpu_set_t only;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	return sched_setaffinity(0, sizeof(only), &only) == 0;
}

int main(void)
{
	if (!move_to(1))
		return 1;
	say("ready");
	await_line();

	void *library = dlopen("libm.so.6", RTLD_NOW);
	int (*exponent)(double) = library ? (int (*)(double))dlsym(library, "ilogb") : NULL;

	if (!exponent || !move_to(0))
		return 1;
	return exponent(8) != 3;
}
