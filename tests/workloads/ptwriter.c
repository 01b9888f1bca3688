/* For each line of input, writes the numbers below 300 to the trace, the odd ones in 32 bits. */
#include "workload.h"

#include <stdint.h>

KEPT static void write_values(void)
{
#ifdef __x86_64__
	for (uint64_t i = 0; i < 300; i += 2) {
		__asm__ volatile("ptwrite %0" ::"r"(i << 40));
		__asm__ volatile("ptwrite %0" ::"r"((uint32_t)i + 1));
	}
#endif
}

int main(void)
{
	say("ready");
	while (await_line()) {
		write_values();
		say("done");
	}
	return 0;
}
