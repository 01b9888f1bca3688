/*
 * Writes VERSIONS functions to one address, one after another, and describes each in a jitdump.
 * Version N is named version_N, has N % 7 no-ops and a return, and is called N % 5 + 1 times.
 * With an argument, the stamps are the CPU's counter instead of CLOCK_MONOTONIC.
 */
#include "workload.h"

#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define VERSIONS 40
#define PAGE 4096

struct dump_header {
	uint32_t magic, version, size, machine, padding, pid;
	uint64_t stamp, flags;
};

struct code_load {
	uint32_t kind, size;
	uint64_t stamp;
	uint32_t pid, tid;
	uint64_t address, code_address, code_size, index;
	char name[16];
	uint8_t code[8];
};

static uint64_t stamp(bool counter)
{
	struct timespec now;

	if (counter)
		return __builtin_ia32_rdtsc();
	syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

int main(int argc, char **argv)
{
	bool counter = argc > 1 && argv[1];
	uint32_t pid = (uint32_t)getpid();
	struct dump_header header = {0x4a695444, 1,   sizeof(header), EM_X86_64,
				     0,		 pid, stamp(counter), counter};
	char path[32];

	snprintf(path, sizeof(path), "jit-%u.dump", pid);

	int fd = open(path, O_CREAT | O_TRUNC | O_RDWR, 0644);
	void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (write(fd, &header, sizeof(header)) < 0 || page == MAP_FAILED ||
	    mmap(NULL, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED)
		return 1;
	for (unsigned version = 0; version < VERSIONS; version++) {
		struct code_load load = {.size = sizeof(load),
					 .stamp = stamp(counter),
					 .pid = pid,
					 .tid = pid,
					 .address = (uintptr_t)page,
					 .code_address = (uintptr_t)page,
					 .code_size = sizeof(load.code),
					 .index = version};

		/* The code follows the name's NUL, so the name must fill its field. */
		snprintf(load.name, sizeof(load.name), "version_%07u", version);
		memset(load.code, 0x90, sizeof(load.code));
		load.code[version % 7] = 0xc3;
		memcpy(page, load.code, sizeof(load.code));
		if (write(fd, &load, sizeof(load)) < 0)
			return 1;
		for (unsigned call = 0; call <= version % 5; call++)
			((void (*)(void))page)();
	}
	return 0;
}
