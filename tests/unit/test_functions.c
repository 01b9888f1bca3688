/* Looks functions up in this very program, through the child. Labels give the right answers. */
#include "common/base/file.h"
#include "common/base/text.h"
#include "daemon/binaries/catalog.h"
#include "daemon/binaries/reader_child.h"
#include "tests/support/check.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

__asm__(".pushsection .text; .p2align 2\n"
	".macro function name; .type \\name, @function; \\name: .cfi_startproc; .endm\n"
	".macro end name; .cfi_endproc; .size \\name, . - \\name; .endm\n"
	"function elsewhere; ret; end elsewhere\n"

#ifdef __aarch64__
	"function many_exits\n"
	"exit_0: cbz x0, elsewhere\n"
	"	tbz x0, 3, 1f\n"
	"	b.vs many_exits.cold\n"
	"exit_1: br x2\n"
	"1:	stp x29, x30, [sp, -16]!; .cfi_adjust_cfa_offset 16\n"
	"	ldr w0, 3f\n"
	"	br x0\n"
	"back:	ldp x29, x30, [sp], 16; .cfi_adjust_cfa_offset -16\n"
	"exit_2: ret\n"
	"exit_3: b elsewhere\n"
	"3:	.word 0xd65f03c0\n"
	"end many_exits\n"
	"function many_exits.cold\n"
	"	b.eq back\n"
	"exit_4: ret\n"
	"end many_exits.cold\n"

	"function with_unnamed_part\n"
	"	sub sp, sp, 16; .cfi_adjust_cfa_offset 16\n"
	"	b.eq 2f\n"
	"	brk 0\n"
	"end with_unnamed_part\n"
	"2:	.cfi_startproc; .cfi_adjust_cfa_offset 16\n"
	"	add sp, sp, 16; .cfi_adjust_cfa_offset -16\n"
	"exit_5: ret\n"
	"	.cfi_endproc\n"
	"function signed_return; .inst 0xd65f0bff; end signed_return\n"
#else
	"function many_exits\n"
	"	test %edi, %edi\n"
	"exit_0: jle elsewhere\n"
	"	js 1f\n"
	"	jo many_exits.cold\n"
	"	notrack jmp *%rdx\n"
	"exit_1: jmp *%rcx\n"
	"1:	push %rbx; .cfi_adjust_cfa_offset 8\n"
	"	mov $0xc3c3c3c3, %eax\n"
	"	jmp *%rax\n"
	"back:	pop %rbx; .cfi_adjust_cfa_offset -8\n"
	"exit_2: ret\n"
	"exit_3: jmp elsewhere\n"
	"end many_exits\n"
	"function many_exits.cold\n"
	"	jz back\n"
	"exit_4: ret\n"
	"end many_exits.cold\n"

	"function with_unnamed_part\n"
	"	push %rbx; .cfi_adjust_cfa_offset 8\n"
	"	jz 2f\n"
	"	ud2\n"
	"end with_unnamed_part\n"
	"2:	.cfi_startproc; .cfi_adjust_cfa_offset 8\n"
	"	pop %rbx; .cfi_adjust_cfa_offset -8\n"
	"exit_5: ret\n"
	"	.cfi_endproc\n"
#endif

	"function _ZN4shop4Cart3addEi; ret; end _ZN4shop4Cart3addEi\n"
	"function _ZN4shop4Cart3addEPKcd; ret; end _ZN4shop4Cart3addEPKcd\n"
	"function _ZN4shop4Cart5totalEv; ret; end _ZN4shop4Cart5totalEv\n"
	"function trimmed.isra.0; ret; end trimmed.isra.0\n"
	".type not_code, @function; not_code: .byte 6; .size not_code, 1; .p2align 2\n"
	".popsection");

#ifdef __aarch64__
#define CONDITIONAL_EXIT EXIT_POSSIBLE_JUMP
#define CONDITION 0
#else
#define CONDITIONAL_EXIT EXIT_CONDITIONAL_JUMP
#define CONDITION 0xe
#endif

#define LABEL(name, symbol)                                                                        \
	extern const char(name)[] __asm__(symbol) __attribute__((visibility("hidden")))
LABEL(many_exits, "many_exits");
LABEL(cold_part, "many_exits.cold");
LABEL(exit_0, "exit_0");
LABEL(exit_1, "exit_1");
LABEL(exit_2, "exit_2");
LABEL(exit_3, "exit_3");
LABEL(exit_4, "exit_4");
LABEL(exit_5, "exit_5");
LABEL(add_number, "_ZN4shop4Cart3addEi");
LABEL(add_text, "_ZN4shop4Cart3addEPKcd");
LABEL(total, "_ZN4shop4Cart5totalEv");
LABEL(trimmed, "trimmed.isra.0");

struct location {
	uintptr_t address;
	uint64_t offset, linked_address;
	const char *path;
};

static int locate_in(struct dl_phdr_info *object, __attribute__((unused)) size_t size,
		     void *context)
{
	struct location *location = context;

	for (size_t i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uint64_t linked = location->address - object->dlpi_addr;

		if (segment->p_type == PT_LOAD && linked - segment->p_vaddr < segment->p_filesz) {
			location->linked_address = linked;
			location->offset = linked - segment->p_vaddr + segment->p_offset;
			location->path = object->dlpi_name;
			return 1;
		}
	}
	return 0;
}

/* As the dynamic linker has it. */
static struct location locate(const void *address)
{
	struct location location = {.address = (uintptr_t)address, .path = ""};

	assert_int_equal(dl_iterate_phdr(locate_in, &location), 1);
	return location;
}

static struct error *find_in(const char *path, const char *name, struct elf_function *ret)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY);
	struct function_query query = {.fd = fd, .path = path, .name = name, .with_exits = true};
	char store[] = "/tmp/tracerd-store-XXXXXX";
	AUTO(catalog_close) struct catalog *catalog = NULL;

	assert_ok(catalog_open(&(struct catalog_config){.store_path = mkdtemp(store)}, &catalog));
	assert_int_equal(rmdir(store), 0);
	return catalog_find_function(catalog, &query, ret);
}

static struct error *find(const char *name, struct elf_function *ret)
{
	return find_in("/proc/self/exe", name, ret);
}

static void assert_found_at(const char *name, const char *label)
{
	AUTO_CLEAR(function_clear) struct elf_function function = {0};

	assert_ok(find(name, &function));
	assert_int_equal(function.offset, locate(label).offset);
}

TEST(every_exit_is_found_and_no_other_jump)
{
	const char *const labels[] = {exit_0, exit_1, exit_2, exit_3, exit_4};
	const uint8_t kinds[] = {CONDITIONAL_EXIT, EXIT_INDIRECT_JUMP, EXIT_RETURN, EXIT_TAIL_JUMP,
				 EXIT_RETURN};
	AUTO_CLEAR(function_clear) struct elf_function function = {0};

	assert_ok(find("many_exits", &function));
	assert_int_equal(function.offset, locate(many_exits).offset);
	assert_int_equal(function.offset + function.size, locate(cold_part).offset);
	assert_int_equal(function.cold_offset, locate(cold_part).offset);
	assert_int_equal(function.exits.count, ARRAY_SIZE(labels));
	for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
		assert_int_equal(function.exits.items[i].offset, locate(labels[i]).offset);
		assert_int_equal(function.exits.items[i].kind, kinds[i]);
	}
	assert_int_equal(function.exits.items[0].condition, CONDITION);
	assert_int_equal(function.exits.items[1].target_register, 2);
}

TEST(a_cold_part_without_a_symbol_is_followed)
{
	AUTO_CLEAR(function_clear) struct elf_function function = {0};

	assert_ok(find("with_unnamed_part", &function));
	assert_int_equal(function.exits.count, 1);
	assert_int_equal(function.exits.items[0].offset, locate(exit_5).offset);
}

#ifdef __aarch64__
TEST(an_exit_that_takes_no_probe_is_refused)
{
	AUTO_CLEAR(function_clear) struct elf_function function = {0};

	assert_fails(find("signed_return", &function), "such as retaa");
}
#else
TEST(conditions_are_the_processors)
{
	for (uint64_t bits = 0; bits < 32; bits++) {
		uint64_t flags = (bits & 1) | (bits & 2) << 1 | (bits & 12) << 4 | (bits & 16) << 7;
		uint8_t holds[16] = {0};

		__asm__ volatile("lea -128(%%rsp), %%rsp; push %1; popf; lea 128(%%rsp), %%rsp\n"
				 "seto 0(%0); setno 1(%0); setb 2(%0); setae 3(%0)\n"
				 "sete 4(%0); setne 5(%0); setbe 6(%0); seta 7(%0)\n"
				 "sets 8(%0); setns 9(%0); setp 10(%0); setnp 11(%0)\n"
				 "setl 12(%0); setge 13(%0); setle 14(%0); setg 15(%0)"
				 :
				 : "r"(holds), "r"(flags)
				 : "memory", "cc");
		for (uint8_t condition = 0; condition < 16; condition++)
			assert_int_equal(
				function_exit_taken(&(struct function_exit){.condition = condition},
						    flags),
				holds[condition]);
	}
}

TEST(bytes_that_are_no_instruction_are_refused)
{
	AUTO_CLEAR(function_clear) struct elf_function function = {0};

	assert_fails(find("not_code", &function), "no instruction at offset");
}
#endif

TEST(a_function_goes_by_any_of_its_names)
{
	AUTO_FREE char *address = xasprintf("0x%lx", locate(add_number).linked_address);

	assert_found_at("_ZN4shop4Cart5totalEv", total);
	assert_found_at("shop::Cart::total", total);
	assert_found_at("shop::Cart::add(int)", add_number);
	assert_found_at("shop::Cart::add(char const *,double)", add_text);
	assert_found_at("trimmed", trimmed);
	assert_found_at(address, add_number);
}

TEST(a_wrong_name_gets_the_candidates)
{
	AUTO_CLEAR(function_clear) struct elf_function function = {0};

	assert_fails(find("shop::Cart::add", &function),
		     "shop::Cart::add(char const*, double) at 0x");
	assert_fails(find("many_exist", &function), "Near matches: many_exits");
	assert_fails(find("total", &function), "Near matches: shop::Cart::total()");
	assert_fails(find("", &function), "No function is named ''");
	assert_fails(find_in("/etc/passwd", "main", &function), "not an ELF file");
}

TEST(a_library_gives_its_default_version_and_refuses_a_selector)
{
	struct location current = locate(dlvsym(RTLD_NEXT, "glob", "GLIBC_2.27"));
	AUTO_CLEAR(function_clear) struct elf_function function = {0};

	assert_fails(find_in(current.path, "strlen", &function), "picks one of several");
	assert_ok(find_in(current.path, "glob", &function));
	assert_int_equal(function.offset, current.offset);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_exit_is_found_and_no_other_jump),
		cmocka_unit_test(a_cold_part_without_a_symbol_is_followed),
#ifdef __aarch64__
		cmocka_unit_test(an_exit_that_takes_no_probe_is_refused),
#else
		cmocka_unit_test(conditions_are_the_processors),
		cmocka_unit_test(bytes_that_are_no_instruction_are_refused),
#endif
		cmocka_unit_test(a_function_goes_by_any_of_its_names),
		cmocka_unit_test(a_wrong_name_gets_the_candidates),
		cmocka_unit_test(a_library_gives_its_default_version_and_refuses_a_selector),
	};

	if (count > 1 && text_equal(arguments[1], READER_FLAG))
		return reader_child_main();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
