/* Analyses the C library's code as if it had no call frame information, which is the judge. */
#include "common/base/file.h"
#include "common/binaries/identity.h"
#include "common/binaries/sections.h"
#include "common/unwind/cfi.h"
#include "common/unwind/x86_analysis.h"
#include "tests/support/check.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <gnu/libc-version.h>

/* One call in so many is tried, and one other instruction in so many. */
#define CALL_STRIDE 5
#define STRIDE 101

struct score {
	size_t tried, right, wrong;
};

static bool analyse(const struct machine_code *code, uint64_t offset, bool after_call,
		    struct unwind_rule *ret)
{
	return x86_analyse_exits(code, offset, after_call, ret) == ANALYSIS_FOUND ||
	       x86_analyse_prologue(code, offset, after_call, ret);
}

static void judge(const struct machine_code *code, const struct unwind_rule *truth, uint64_t offset,
		  bool after_call, struct score *score)
{
	unsigned frame_pointer = code->architecture->frame_pointer;
	struct unwind_rule rule;

	score->tried++;
	if (!analyse(code, offset, after_call, &rule))
		return;
	/* Either register may serve as the base, and only like can be compared. */
	if (rule.cfa_base == truth->cfa_base &&
	    (rule.cfa_offset != truth->cfa_offset ||
	     (after_call && memcmp(&rule.places[frame_pointer], &truth->places[frame_pointer],
				   sizeof(*rule.places)) != 0)))
		score->wrong++;
	else
		score->right++;
}

static void score_file(Elf *elf, const struct machine_code *code, struct score *calls,
		       struct score *leaves)
{
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	struct x86_instruction instruction;
	size_t count = 0;
	GElf_Shdr text;

	assert_non_null(section_find(elf, ".text", &text));
	for (uint64_t at = text.sh_offset; at < text.sh_offset + text.sh_size;
	     at = instruction.next) {
		assert_true(x86_decode(code, at, &instruction));

		bool is_call = instruction.info.meta.category == ZYDIS_CATEGORY_CALL;
		struct cfi_row row;

		if (++count % (is_call ? CALL_STRIDE : STRIDE) == 0 &&
		    instruction.info.mnemonic != ZYDIS_MNEMONIC_NOP &&
		    cfi_find_row(cfi, code->architecture, at - text.sh_offset + text.sh_addr,
				 &row) &&
		    row.rule.kind == RULE_STEP && !row.rule.cfa_load)
			judge(code, &row.rule, is_call ? instruction.next : at, is_call,
			      is_call ? calls : leaves);
	}
	dwarf_cfi_end(cfi);
}

TEST(frames_from_code_agree_with_the_compilers_own)
{
	struct score calls = {0}, leaves = {0};
	struct machine_code code;
	Dl_info library;

	assert_true(dladdr(gnu_get_libc_version(), &library));

	AUTO_CLOSE int fd = open(library.dli_fname, O_RDONLY | O_CLOEXEC);
	AUTO(elf_end) Elf *elf = elf_from_fd(fd);

	if (!machine_code_open(elf, &code) || code.architecture->elf_machine != EM_X86_64)
		skip();
	score_file(elf, &code, &calls, &leaves);
	print_message("calls: %zu right and %zu wrong of %zu; leaves: %zu and %zu of %zu\n",
		      calls.right, calls.wrong, calls.tried, leaves.right, leaves.wrong,
		      leaves.tried);
	assert_true(calls.tried > 2000 && leaves.tried > 2000);
	assert_true(calls.right > calls.tried * 95 / 100 && calls.wrong < calls.tried / 100);
	assert_true(leaves.right > leaves.tried * 95 / 100 && leaves.wrong < leaves.tried / 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(frames_from_code_agree_with_the_compilers_own),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
