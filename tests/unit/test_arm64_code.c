/*
 * Rules for arm64 code, on any machine. The words are as GNU as encodes the instructions in the
 * comments, and the compiler's frame information in Debian's C library judges the analysis.
 */
#include "common/base/file.h"
#include "common/binaries/identity.h"
#include "common/binaries/sections.h"
#include "common/unwind/arm64_analysis.h"
#include "common/unwind/arm64_idioms.h"
#include "common/unwind/cfi.h"
#include "common/unwind/elf_rules.h"
#include "common/unwind/exits.h"
#include "tests/support/check.h"

#define CALL_STRIDE 3
#define STRIDE 53

#define NOP 0xd503201f
#define RET 0xd65f03c0
#define SVC 0xd4000001

#define CODE(...)                                                                                  \
	static const uint32_t words[] = {__VA_ARGS__};                                             \
	const struct machine_code code = {architecture_find("aarch64"),                            \
					  cursor_over(words, sizeof(words))}
#define AT(index) ((uint64_t)(index)*ARM64_INSTRUCTION_SIZE)

static void assert_cfa(const struct unwind_rule *rule, unsigned base, int32_t offset)
{
	assert_int_equal(rule->kind, RULE_STEP);
	assert_int_equal(rule->cfa_base, base);
	assert_int_equal(rule->cfa_offset, offset);
}

static void assert_saved(const struct unwind_rule *rule, unsigned number, unsigned base, int offset)
{
	assert_int_equal(rule->places[number].kind, PLACE_MEMORY);
	assert_int_equal(rule->places[number].base, base);
	assert_int_equal(rule->places[number].offset, offset);
}

TEST(each_instruction_of_a_signed_frame_has_its_own_rule)
{
	CODE(0xd503233f, /* paciasp */
	     0xa9bd7bfd, /* stp x29, x30, [sp, #-48]! */
	     0xf9000bf3, /* str x19, [sp, #16] */
	     0xd63f0020, /* blr x1 */
	     0xf9400bf3, /* ldr x19, [sp, #16] */
	     0xa8c37bfd, /* ldp x29, x30, [sp], #48 */
	     0xd50323bf, /* autiasp */
	     RET);
	const int32_t sizes[] = {0, 0, 48, 48, 48, 48, 0, 0};
	struct unwind_rule rule;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		assert_int_equal(arm64_analyse_exits(&code, AT(i), i == 4, &rule), ANALYSIS_FOUND);
		assert_cfa(&rule, ARM64_SP, sizes[i]);
		assert_int_equal(rule.moved >> 19 & 1, i == 3 || i == 4);
		if (sizes[i])
			assert_saved(&rule, ARM64_LR, BASE_CFA, -40);
		else
			assert_int_equal(rule.moved, 0);
	}
}

TEST(a_frame_of_any_size_keeps_its_return_address)
{
	CODE(0xa9407bfd, /* ldp x29, x30, [sp] */
	     0xd2869e0c, /* mov x12, #0x34f0 */
	     0xf2a0024c, /* movk x12, #0x12, lsl #16 */
	     0x8b2c63ff, /* add sp, sp, x12 */
	     0x914007ff, /* add sp, sp, #0x1, lsl #12 */
	     RET);
	struct unwind_rule rule;

	assert_int_equal(arm64_analyse_exits(&code, 0, true, &rule), ANALYSIS_FOUND);
	assert_cfa(&rule, ARM64_SP, 0x1244f0);
	assert_saved(&rule, ARM64_LR, ARM64_SP, 8);
}

TEST(a_call_that_never_returns_does_not_lend_the_next_functions_frame)
{
	CODE(RET,	 /* of the function before */
	     0xd10103ff, /* sub sp, sp, #64 */
	     0xa9027bfd, /* stp x29, x30, [sp, #32] */
	     0xd63f0020, /* blr x1 */
	     0xa9bf7bfd, /* stp x29, x30, [sp, #-16]!, which starts the next */
	     0xa8c17bfd, /* ldp x29, x30, [sp], #16 */
	     RET);
	struct unwind_rule rule;

	assert_int_equal(arm64_analyse_exits(&code, AT(4), true, &rule), ANALYSIS_NEVER_RETURNS);
	assert_true(arm64_analyse_prologue(&code, AT(4), true, &rule));
	assert_cfa(&rule, ARM64_SP, 64);
	assert_saved(&rule, ARM64_LR, BASE_CFA, -24);
}

TEST(only_the_way_to_the_resolver_has_a_frame_in_a_plt)
{
	CODE(0xa9bf7bf0, /* stp x16, x30, [sp, #-16]! */
	     0x90000010, /* adrp x16, 0 */
	     0xf947fe11, /* ldr x17, [x16, #4088] */
	     0xd61f0220, /* br x17 */
	     NOP,	 /* the first entry follows */
	     0x90000010, 0xf947fe11, 0xd61f0220);
	struct unwind_rule rule;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		assert_true(arm64_infer_plt_rule(&code, AT(i), &rule));
		assert_cfa(&rule, ARM64_SP, i >= 1 && i <= 3 ? 16 : 0);
		assert_int_equal(rule.moved, 0);
	}
}

TEST(a_new_thread_is_told_from_its_parent_and_from_a_fork)
{
	CODE(0xd2801b88,      /* mov x8, #220 */
	     SVC, 0xb4000040, /* cbz x0, the child */
	     RET, 0xa8c103e1, /* ldp x1, x0, [sp], #16 */
	     0xd63f0020,      /* blr x1 */
	     0xd2800ba8,      /* mov x8, #93 */
	     SVC, 0xd2801b88, SVC, RET, RET);
	const enum clone_side sides[ARRAY_SIZE(words)] = {[2] = CLONE_EITHER, CLONE_EITHER,
							  CLONE_CHILD,	      CLONE_CHILD,
							  CLONE_CHILD,	      CLONE_CHILD};

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		assert_int_equal(arm64_clone_side(&code, AT(i)), sides[i]);
}

TEST(the_resolvers_rows_gain_the_words_that_the_plt_has_pushed)
{
	CODE(NOP, 0xa9b327e8 /* stp x8, x9, [sp, #-208]! */, NOP);
	struct unwind_rule first = {.kind = RULE_STEP, .cfa_base = ARM64_SP}, later = first;

	later.cfa_offset = 208;
	rule_set_place(&later, ARM64_LR, PLACE_MEMORY, BASE_CFA, 8);
	arm64_amend_row(&code, AT(0), AT(1), &first);
	arm64_amend_row(&code, AT(2), AT(1), &later);
	assert_cfa(&first, ARM64_SP, 16);
	assert_cfa(&later, ARM64_SP, 224);
	assert_saved(&later, ARM64_LR, BASE_CFA, -8);
}

static int open_c_library(void)
{
	int fd = open(architecture_native() == architecture_find("aarch64")
			      ? "/usr/lib/aarch64-linux-gnu/libc.so.6"
			      : "/usr/aarch64-linux-gnu/lib/libc.so.6",
		      O_RDONLY | O_CLOEXEC);

	if (fd < 0) {
		print_message("It needs Debian's libc6-arm64-cross.\n");
		skip();
	}
	return fd;
}

struct score {
	size_t tried, right, wrong;
};

/* Until the first call, the link register and its saved copy both serve. */
static bool agrees(const struct unwind_rule *rule, const struct unwind_rule *truth, bool after_call)
{
	if (rule->cfa_base != truth->cfa_base)
		return rule->moved >> ARM64_LR & 1 || !after_call;
	return rule->cfa_offset == truth->cfa_offset &&
	       (!(after_call || rule->moved >> ARM64_LR & 1) ||
		memcmp(&rule->places[ARM64_LR], &truth->places[ARM64_LR], sizeof(*rule->places)) ==
			0);
}

static void judge(const struct machine_code *code, const struct unwind_rule *truth, uint64_t offset,
		  bool after_call, struct score *score)
{
	struct unwind_rule rule;

	score->tried++;
	if (arm64_analyse_exits(code, offset, after_call, &rule) == ANALYSIS_FOUND ||
	    arm64_analyse_prologue(code, offset, after_call, &rule))
		++*(agrees(&rule, truth, after_call) ? &score->right : &score->wrong);
}

TEST(frames_from_code_agree_with_the_compilers_own)
{
	AUTO_CLOSE int fd = open_c_library();
	AUTO(elf_end) Elf *elf = elf_from_fd(fd);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(elf);
	struct score scores[2] = {0};
	struct arm64_instruction instruction;
	struct machine_code code;
	size_t count = 0;
	GElf_Shdr text = {0};

	assert_true(machine_code_open(elf, &code) && section_find(elf, ".text", &text));
	for (uint64_t at = text.sh_offset; at < text.sh_offset + text.sh_size;
	     at = instruction.next) {
		assert_true(arm64_decode(&code, at, &instruction));

		bool is_call = instruction.flow == ARM64_CALL;
		struct cfi_row row;

		if (++count % (is_call ? CALL_STRIDE : STRIDE) == 0 && instruction.word != NOP &&
		    cfi_find_row(cfi, code.architecture, at - text.sh_offset + text.sh_addr,
				 &row) &&
		    row.rule.kind == RULE_STEP)
			judge(&code, &row.rule, is_call ? instruction.next : at, is_call,
			      &scores[is_call]);
	}
	dwarf_cfi_end(cfi);
	for (const struct score *score = scores; score < scores + 2; score++) {
		print_message("%s: %zu right and %zu wrong of %zu\n",
			      score == scores ? "leaves" : "calls", score->right, score->wrong,
			      score->tried);
		assert_true(score->tried > 2000);
		assert_true(score->right > score->tried * 98 / 100 &&
			    score->wrong < score->tried / 200);
	}
}

TEST(glibcs_new_thread_is_marked_in_spite_of_its_frame_information)
{
	AUTO_CLOSE int fd = open_c_library();
	AUTO(elf_end) Elf *elf = elf_from_fd(fd);
	struct elf_rules *rules = elf_rules_new(elf, NULL);
	const char *const names[] = {"clone", "vfork", "_Fork"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO_CLEAR(function_clear) struct elf_function function = {0};
		uint32_t traits = 0;

		assert_ok(function_find(elf, NULL, names[i], &function));
		for (uint64_t at = 0; at < function.size; at += ARM64_INSTRUCTION_SIZE)
			traits |=
				elf_rules_find(rules, rule_key(function.offset + at, true))->traits;
		assert_int_equal(traits, i ? 0 : TRAIT_AFTER_CLONE);
	}
	elf_rules_free(rules);
}

TEST(exits_are_found_in_a_file_of_either_architecture)
{
	AUTO_CLOSE int fd = open_c_library();
	AUTO(elf_end) Elf *elf = elf_from_fd(fd);
	AUTO_CLEAR(function_clear) struct elf_function jumps = {0};
	AUTO_CLEAR(function_clear) struct elf_function stops = {0};

	/* It passes one more argument to qsort_r. */
	assert_ok(function_find(elf, NULL, "qsort", &jumps));
	assert_ok(function_find_exits(elf, NULL, &jumps));
	assert_int_equal(jumps.exits.count, 1);
	assert_int_equal(jumps.exits.items[0].kind, EXIT_TAIL_JUMP);
	assert_fails(function_check_offset(elf, &jumps, 2), "in the middle of an instruction");
	assert_ok(function_find(elf, NULL, "abort", &stops));
	assert_ok(function_find_exits(elf, NULL, &stops));
	assert_int_equal(stops.exits.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_instruction_of_a_signed_frame_has_its_own_rule),
		cmocka_unit_test(a_frame_of_any_size_keeps_its_return_address),
		cmocka_unit_test(a_call_that_never_returns_does_not_lend_the_next_functions_frame),
		cmocka_unit_test(only_the_way_to_the_resolver_has_a_frame_in_a_plt),
		cmocka_unit_test(a_new_thread_is_told_from_its_parent_and_from_a_fork),
		cmocka_unit_test(the_resolvers_rows_gain_the_words_that_the_plt_has_pushed),
		cmocka_unit_test(frames_from_code_agree_with_the_compilers_own),
		cmocka_unit_test(glibcs_new_thread_is_marked_in_spite_of_its_frame_information),
		cmocka_unit_test(exits_are_found_in_a_file_of_either_architecture),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
