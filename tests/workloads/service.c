/* service [COUNT]: handles a request now and then, that many or for ever. */
#include "workload.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

KEPT static void handle_request(void)
{
	burn(10);
}

int main(int argc, char **argv)
{
	say("ready");
	for (long left = argc > 1 ? strtol(argv[1], NULL, 10) : LONG_MAX; left > 0; left--) {
		handle_request();
		usleep(30000);
	}
}
