#include "common/probes/site_search.h"

#include "common/base/text.h"
#include "common/binaries/function.h"
#include "common/binaries/sections.h"
#include "common/probes/line_sites.h"
#include "common/probes/usdt.h"
#include "common/unwind/exits.h"

#include <stdio.h>

/* Where a C function's integer and pointer arguments are at its first instruction. */
static void add_calling_convention(Elf *elf, struct probe_site *site)
{
	static const char *const x86_64[] = {"di", "si", "dx", "cx", "r8", "r9", NULL};
	static const char *const arm64[] = {"x0", "x1", "x2", "x3", "x4", "x5", "x6", "x7", NULL};
	GElf_Ehdr header;
	GElf_Shdr section;

	if (!gelf_getehdr(elf, &header) || section_find(elf, ".go.buildinfo", &section))
		return;

	const char *const *name = header.e_machine == EM_X86_64	   ? x86_64
				  : header.e_machine == EM_AARCH64 ? arm64
								   : NULL;

	for (; name && *name; name++) {
		struct operand *operand = &site->arguments[site->argument_count++];

		*operand = (struct operand){.kind = OPERAND_REGISTER, .size = 8};
		(void)snprintf(operand->base, sizeof(operand->base), "%s", *name);
	}
}

static struct error *find_function(Elf *elf, Elf *debug, const char *place, struct probe_sites *out)
{
	AUTO_CLEAR(function_clear) struct elf_function function = {0};
	AUTO_FREE char *name = xstrdup(place);
	char *plus = strrchr(name, '+');
	uint64_t inner_offset = 0;

	if (plus && text_to_u64(plus + 1, &inner_offset))
		*plus = '\0';
	TRY(function_find(elf, debug, name, &function));
	TRY(function_check_offset(elf, &function, inner_offset));
	VECTOR_PUSH(out, (struct probe_site){.offset = function.offset + inner_offset});
	if (!inner_offset)
		add_calling_convention(elf, VECTOR_LAST(out));
	return NULL;
}

struct error *probe_sites_find(Elf *elf, Elf *debug, const char *place, bool usdt,
			       struct probe_sites *out)
{
	const char *colon = strrchr(place, ':');
	AUTO_FREE char *file = colon ? xstrndup(place, (size_t)(colon - place)) : NULL;
	uint64_t line;

	if (usdt)
		TRY(usdt_find_sites(elf, debug, place, out));
	else if (colon && text_to_u64(colon + 1, &line))
		TRY(line_find_sites(elf, debug, file, line, out));
	else
		TRY(find_function(elf, debug, place, out));
	if (out->count > PROBE_SITES_MAX)
		return error_new(ERROR_INVALID_OPTION,
				 "'%s' is at %zu places in the code, and a probe can have %d.",
				 place, out->count, PROBE_SITES_MAX);
	return NULL;
}
