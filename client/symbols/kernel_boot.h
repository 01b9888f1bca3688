/*
 * What is known of one boot of one kernel: its names, its code and its vmlinux. KASLR moves the
 * kernel at each boot, so a source from another boot is moved by one symbol that the recording
 * places. Each source is looked for when it is first asked for.
 */
#pragma once

#include "client/symbols/kallsyms.h"
#include "client/symbols/kcore.h"
#include "client/symbols/program.h"

/* What a file says about copies of the kernel's text. */
struct kernel_copies {
	char *directory; /* perf's kcore_dir, or NULL */
	VECTOR(struct build_id) ids;
};

struct kernel_boot;

/* `module` is the kernel's mapping, and may be NULL. Borrows `search` and `copies`. */
struct kernel_boot *kernel_boot_new(struct search *search, const struct kernel_copies *copies,
				    const struct module *module, uint64_t reference_address);
void kernel_boot_free(struct kernel_boot *boot);

/* The addresses below are as they ran. For the kernel's own text: */
struct function_extent kernel_boot_find_function(struct kernel_boot *boot, uint64_t address);
void kernel_boot_find_source(struct kernel_boot *boot, uint64_t address, struct source_places *out);
/* For modules and generated code. `mapping_start` is 0 when unknown. Sets *module to its name. */
struct function_extent kernel_boot_find_loaded(struct kernel_boot *boot, uint64_t address,
					       uint64_t mapping_start, const char **module);

bool kernel_boot_bytes(struct kernel_boot *boot, uint64_t address, struct code_bytes *ret);
unsigned kernel_boot_machine(struct kernel_boot *boot);
/* The original of the entry trampolines that PTI had before Linux 4.20; 0 when there is none. */
uint64_t kernel_boot_trampoline(struct kernel_boot *boot);
