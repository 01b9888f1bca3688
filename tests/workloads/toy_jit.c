/*
 * For each line of input, makes a function of that name, always at one address, announces it in
 * perf-PID.map or, given a directory, in a jitdump there, and runs it. The function has a frame
 * pointer and calls spin(). A name that starts with "!" replaces the whole map.
 *
 * The line "fork" makes a child, which waits. "child:" has it run the function that it has, and
 * "child:NAME" has it make its own first, which goes into its own map.
 */
#include "workload.h"

#include <elf.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* push %rbp; mov %rsp, %rbp; call *%rdi; pop %rbp; ret */
static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};

KEPT static void spin(void)
{
	burn(60);
}

static FILE *open_dump(const char *directory)
{
	const uint32_t header[10] = {0x4a695444, 1, sizeof(header),
				     EM_X86_64,	 0, (uint32_t)getpid()};
	char path[4096];

	snprintf(path, sizeof(path), "%s/jit-%d.dump", directory, getpid());

	FILE *dump = fopen(path, "w+");

	if (dump) {
		fwrite(header, sizeof(header), 1, dump);
		fflush(dump);
		(void)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0);
	}
	return dump;
}

static void add_to_dump(FILE *dump, const void *address, const char *name)
{
	struct timespec now;
	uint64_t words[7] = {0, 0, 0, (uintptr_t)address, (uintptr_t)address, sizeof(code)};

	clock_gettime(CLOCK_MONOTONIC, &now);
	words[0] = (sizeof(words) + strlen(name) + 1 + sizeof(code)) << 32;
	words[1] = words[6] = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
	fwrite(words, sizeof(words), 1, dump);
	fwrite(name, strlen(name) + 1, 1, dump);
	fwrite(code, sizeof(code), 1, dump);
	fflush(dump);
}

static void add_to_map(const void *address, const char *name)
{
	char path[64];
	bool anew = *name == '!';

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());

	FILE *map = fopen(path, anew ? "w" : "a");

	if (map) {
		fprintf(map, "%lx %zx %s\n", (unsigned long)address, sizeof(code), name + anew);
		fclose(map);
	}
}

static void *map_code(void)
{
	int protection = PROT_READ | PROT_WRITE | PROT_EXEC;
#ifdef IN_MEMFD
	int fd = memfd_create("code", 0);

	return ftruncate(fd, 4096) < 0 ? NULL : mmap(NULL, 4096, protection, MAP_SHARED, fd, 0);
#else
	return mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
#endif
}

static inline __attribute__((always_inline)) void run(void *memory)
{
	((void (*)(void (*)(void)))memory)(spin);
}

/* Returns the pipe for the child's orders. */
static FILE *start_child(void *memory)
{
	int ends[2];
	char order[256];

	if (pipe(ends) < 0)
		return NULL;

	bool is_child = fork() == 0;

	close(ends[is_child]);

	FILE *orders = fdopen(ends[!is_child], is_child ? "r" : "w");

	if (!is_child)
		return orders;
	for (; fscanf(orders, " child%255s", order) == 1; say("done")) {
		if (order[1])
			add_to_map(memory, order + 1);
		run(memory);
	}
	_exit(0);
}

int main(int count, char **arguments)
{
	FILE *dump = count > 1 ? open_dump(arguments[1]) : NULL, *child = NULL;
	void *memory = map_code();
	char name[256];

	memcpy(memory, code, sizeof(code));
	for (say("ready"); scanf("%255s", name) == 1;) {
		if (child && strncmp(name, "child:", strlen("child:")) == 0) {
			fprintf(child, "%s\n", name);
			fflush(child);
			continue;
		}
		if (strcmp(name, "fork") == 0) {
			child = start_child(memory);
		} else {
			if (dump)
				add_to_dump(dump, memory, name);
			else
				add_to_map(memory, name);
			run(memory);
		}
		say("done");
	}
	return 0;
}
