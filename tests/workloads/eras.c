/*
 * At the first line of input, names itself, loads libm and works in old_era. At the second, works
 * in new_era, partly inside libm.
 */
#include "workload.h"

#include <dlfcn.h>
#include <sys/prctl.h>

KEPT static void old_era(void)
{
	burn(50);
}

KEPT static void new_era(double (*function)(double))
{
	volatile double value = 2.5;

	for (long end = thread_milliseconds() + 600; thread_milliseconds() < end;)
		for (int i = 0; i < 10000; i++)
			value = 2.5 + function(value) / 100;
}

int main(void)
{
	say("ready");
	await_line();
	prctl(PR_SET_NAME, "renamed");

	void *function = dlsym(dlopen("libm.so.6", RTLD_NOW), "tgamma");

	old_era();
	say("old");
	await_line();
	new_era((double (*)(double))function);
	say("new");
	await_line();
	return 0;
}
