/*
 * Makes executable mappings as a JIT does, and forks. Each line of input is a command:
 *   map N    makes N mappings that the kernel can't merge
 *   spread N the same, but far apart
 *   fork N   starts N children, each of which maps one more page and stays
 *   run MS   has every child use that much CPU time in `work_in_child`
 */
#include "workload.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define CHILDREN_MAX 256

static int children[CHILDREN_MAX], child_count;

static void map_pages(long count)
{
	for (long i = 0; i < count; i++)
		if (mmap(NULL, 4096, PROT_READ | PROT_EXEC | (i % 2 ? PROT_WRITE : 0),
			 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
			exit(1);
}

static void spread_pages(long count)
{
	char *room = mmap(NULL, (size_t)count << 20, PROT_NONE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	for (long i = 0; i < count; i++)
		if (room == MAP_FAILED ||
		    mprotect(room + (i << 20), 4096, PROT_READ | PROT_EXEC) < 0)
			exit(1);
}

static KEPT void work_in_child(long milliseconds)
{
	burn(milliseconds);
}

static void start_child(void)
{
	int ends[2];
	long milliseconds;

	if (child_count == CHILDREN_MAX || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) < 0)
		exit(1);
	if (fork()) {
		children[child_count++] = ends[0];
		close(ends[1]);
		return;
	}
	close(ends[0]);
	map_pages(1);
	while (read(ends[1], &milliseconds, sizeof(milliseconds)) > 0) {
		work_in_child(milliseconds);
		send(ends[1], "", 1, 0);
	}
	_exit(0);
}

static void run_children(long milliseconds)
{
	char done;

	for (int i = 0; i < child_count; i++)
		if (send(children[i], &milliseconds, sizeof(milliseconds), 0) < 0 ||
		    read(children[i], &done, 1) != 1)
			exit(1);
}

int main(void)
{
	char line[64];

	for (say("ready"); fgets(line, sizeof(line), stdin); say("done")) {
		long number = strtol(line + strcspn(line, " "), NULL, 10);

		if (line[0] == 'm')
			map_pages(number);
		else if (line[0] == 's')
			spread_pages(number);
		else if (line[0] == 'r')
			run_children(number);
		else
			while (number--)
				start_child();
	}
	return 0;
}
