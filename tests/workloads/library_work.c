/* Works inside the C library, under main, in a thread, or in a signal handler. */
#include "workload.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#ifndef MILLISECONDS
#define MILLISECONDS 150
#endif

static int compare(const void *a, const void *b)
{
	return *(const int *)a - *(const int *)b;
}

/* The kernel's copy of a stack stops at a page that a large frame has never touched. */
KEPT static void touch_stack(void)
{
	volatile char bytes[32768];

	for (size_t i = 0; i < sizeof(bytes); i += 1024)
		bytes[i] = 0;
}

KEPT static void *work(void *unused)
{
	static int numbers[2000];
	char text[64];

	touch_stack();
	while (thread_milliseconds() < MILLISECONDS) {
		for (int i = 0; i < 2000; i++)
			numbers[i] = i * 7919 % 2003;
		qsort(numbers, 2000, sizeof(*numbers), compare);
		for (int i = 0; i < 2000; i++) {
			snprintf(text, sizeof(text), "%f %d %s", i * 0.5, i, "text");
			numbers[i] = (int)strtod(text, NULL);
		}
	}
	return unused;
}

KEPT static void handler(int number)
{
	(void)number;
	work(NULL);
	NO_TAIL_CALL();
}

int main(int count, char **arguments)
{
	const char *kind = count > 1 ? arguments[1] : "";
	pthread_t thread;

	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
	if (strcmp(kind, "signal") == 0)
		raise(SIGUSR1);
	else if (strcmp(kind, "thread") != 0)
		work(NULL);
	else if (pthread_create(&thread, NULL, work, NULL) == 0)
		pthread_join(thread, NULL);
	return 0;
}
