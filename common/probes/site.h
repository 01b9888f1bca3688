/* The instructions in an ELF file that one user probe stands for, and its arguments at each. */
#pragma once

#include "common/host/probe_values.h"

#include <libelf.h>

#define PROBE_SITES_MAX 512

enum operand_kind {
	OPERAND_UNREACHABLE, /* where a probe can't fetch it from */
	OPERAND_CONSTANT,
	OPERAND_REGISTER,
	OPERAND_STACK,	/* at a register plus `number`, where a read can't fail */
	OPERAND_MEMORY, /* at a register plus `number` */
	OPERAND_GLOBAL, /* `number` bytes from the probe's own instruction */
};

struct operand {
	int64_t number;
	uint8_t kind;
	uint8_t size; /* bytes: 1, 2, 4 or 8 */
	uint8_t is_signed;
	char base[5]; /* the register, as the kernel names it */
};

/* Offsets are in the file. It has no pointers, so that it can be sent as it is. */
struct probe_site {
	uint64_t offset;
	uint64_t semaphore; /* 0 when there is none */
	uint64_t argument_count;
	struct operand arguments[PROBE_ARGUMENTS_MAX];
};

struct probe_sites {
	struct probe_site *items;
	size_t count, capacity;
};

void probe_sites_clear(struct probe_sites *sites);

/* For a site that came from a process that is not trusted. */
bool probe_site_is_sound(const struct probe_site *site);
