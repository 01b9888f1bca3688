/* Spends MILLISECONDS of CPU time: three quarters in `heavy`, and one in `light`, by turns. */
#include "workload.h"

#include <stdlib.h>

KEPT static void heavy(void)
{
	burn(39);
}

KEPT static void light(void)
{
	burn(13);
}

int main(int count, char **arguments)
{
	while (count == 2 && thread_milliseconds() < atol(arguments[1])) {
		heavy();
		light();
	}
	return count != 2;
}
