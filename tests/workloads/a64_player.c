/*
 * Takes the place of an A64 program in a guest that can't run one: it maps the program's code, and
 * has the stand-in for CoreSight trace a path through it. Like a64_rounds.s, it says "ready", and
 * then goes round once for each byte of its input.
 *
 * Usage: a64_player PROGRAM ADDRESS OFFSET PATH
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static void play(int device, const uint64_t *words, size_t count)
{
	for (size_t at = 0; at + 1 < count;) {
		ssize_t traced = write(device, words + at, (count - at) * sizeof(*words));

		if (traced < 0)
			err(1, "stand-in-etm");
		if (!traced)
			usleep(1000);
		at += (size_t)traced / sizeof(*words);
	}
}

int main(int count, char **arguments)
{
	if (count != 5)
		return 2;

	int program = open(arguments[1], O_RDONLY), path = open(arguments[4], O_RDONLY);
	int device = open("/dev/stand-in-etm", O_WRONLY);
	struct stat status;

	if (program < 0 || device < 0 || fstat(path, &status) < 0)
		err(1, "open");

	const uint64_t *words =
		mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, path, 0);

	if (words == MAP_FAILED ||
	    mmap((void *)strtoul(arguments[2], NULL, 0), 4096, PROT_READ | PROT_EXEC,
		 MAP_PRIVATE | MAP_FIXED, program, strtol(arguments[3], NULL, 0)) == MAP_FAILED)
		err(1, "mmap");
	setlinebuf(stdout);
	for (puts("ready"); getchar() != EOF; puts("done"))
		play(device, words, (size_t)status.st_size / sizeof(*words));
	return 0;
}
