#include "common/unwind/architecture.h"

#include "common/base/text.h"

#include <elf.h>
#include <sys/utsname.h>

/* The kernel's order is ax bx cx dx si di bp sp ip flags cs ss ds es fs gs r8...r15. */
static const struct architecture x86_32 = {
	.name = "i686",
	.elf_machine = EM_386,
	.word_size = 4,
	.dwarf_mask = 0x1ff,
	.raw_mask = 0xffff,
	.register_count = 9,
	.sample_bits = {0, 2, 3, 1, 7, 6, 4, 5, 8},
	.ip_sample_bit = 8,
	.stack_pointer = 4,
	.frame_pointer = 5,
	.return_address = 8,
	.call_size = 4,
};

/* Hand-written code keeps its frame in any register, so all of the general ones are sampled. */
static const struct architecture x86_64 = {
	.name = "x86_64",
	.elf_machine = EM_X86_64,
	.word_size = 8,
	.dwarf_mask = 0xff01ff,
	.raw_mask = 0xff0fff,
	.register_count = 17,
	.sample_bits = {0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23, 8},
	.ip_sample_bit = 8,
	.stack_pointer = 7,
	.frame_pointer = 6,
	.return_address = 16,
	.call_size = 8,
	.compat = &x86_32,
};

static const struct architecture arm64 = {
	.name = "aarch64",
	.elf_machine = EM_AARCH64,
	.word_size = 8,
	.dwarf_mask = 0x1ffffffff,
	.raw_mask = 0x1ffffffff,
	.register_count = 32,
	.sample_bits = {0,  1,	2,  3,	4,  5,	6,  7,	8,  9,	10, 11, 12, 13, 14, 15,
			16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31},
	.ip_sample_bit = 32,
	.stack_pointer = 31,
	.frame_pointer = 29,
	.return_address = 30,
	.signs_return_addresses = true,
};

static const struct architecture *const architectures[] = {&x86_64, &x86_32, &arm64};

const struct architecture *architecture_find(const char *name)
{
	if (text_equal(name, "i386") || text_equal(name, "i586"))
		return &x86_32;
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (text_equal(architectures[i]->name, name))
			return architectures[i];
	return NULL;
}

const struct architecture *architecture_of_elf(uint16_t elf_machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (architectures[i]->elf_machine == elf_machine)
			return architectures[i];
	return NULL;
}

const struct architecture *architecture_native(void)
{
	struct utsname system;

	return uname(&system) == 0 ? architecture_find(system.machine) : NULL;
}
