/* Loads from memory without ever blocking: for so many milliseconds of CPU time, or for ever. */
#include <stdlib.h>
#include <time.h>

static volatile char memory[1 << 20];

__attribute__((noipa)) static void spin(void)
{
	for (size_t i = 0; i < 16 * sizeof(memory); i += 16)
		(void)memory[i % sizeof(memory)];
}

int main(int count, char **arguments)
{
	while (count < 2 || clock() < atol(arguments[1]) * (CLOCKS_PER_SEC / 1000))
		spin();
	return 0;
}
