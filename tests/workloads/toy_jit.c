/*
 * For each line of input, makes a function of that name, always at one address, announces it in
 * perf-PID.map or, given a directory, in a jitdump there, and runs it. The function has a frame
 * pointer and calls spin(). A name that starts with "!" replaces the whole map.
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

int main(int count, char **arguments)
{
	FILE *dump = count > 1 ? open_dump(arguments[1]) : NULL;
	void *memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char name[256];

	memcpy(memory, code, sizeof(code));
	for (say("ready"); scanf("%255s", name) == 1; say("done")) {
		if (dump)
			add_to_dump(dump, memory, name);
		else
			add_to_map(memory, name);
		((void (*)(void (*)(void)))memory)(spin);
	}
	return 0;
}
