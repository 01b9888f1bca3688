/* Spends its time in inlined functions, in libc by way of the PLT, in the vDSO and in the kernel.
 */
#include "workload.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define INLINED static inline __attribute__((always_inline))

static volatile unsigned long sink;

INLINED void innermost(unsigned long value)
{
	sink = sink * 31 + value; /* the hot line */
}

INLINED void middle(unsigned long count)
{
	for (unsigned long i = 0; i < count; i++)
		innermost(i);
}

static KEPT void hidden_work(unsigned long count)
{
	middle(count);
	sink++;
}

KEPT void exported_work(const char *text);
KEPT void exported_work(const char *text)
{
	struct timespec now;

	for (int i = 0; i < 2000; i++) {
		sink += strlen(text + sink % 2);
		clock_gettime(CLOCK_MONOTONIC, &now);
		if (i % 8 == 0)
			sink += (unsigned long)getppid();
	}
}

int main(int argc, char **argv)
{
	long end = argc > 1 ? strtol(argv[1], NULL, 10) : 0;

	while (thread_milliseconds() < end) {
		hidden_work(50000);
		exported_work(argv[0]);
	}
	return 0;
}
