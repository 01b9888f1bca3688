/* A service that handles a request now and then, for ever. */
#include "workload.h"

#include <unistd.h>

KEPT static void handle_request(void)
{
	burn(10);
}

int main(void)
{
	say("ready");
	for (;;) {
		handle_request();
		usleep(30000);
	}
}
