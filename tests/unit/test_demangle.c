/* The expected texts are the source code that rustc and Clang were given, as they spell it. */
#include "client/symbols/demangle.h"
#include "common/base/buffer.h"
#include "tests/support/check.h"

static void assert_demangles(const char *mangled, const char *expected)
{
	AUTO_FREE char *name = name_demangle(mangled);

	assert_string_equal(name ?: "(none)", expected ?: "(none)");
}

TEST(rust_constants_of_every_kind_are_shown)
{
	assert_demangles("_RINvCs6GmmlP4bgsG_1r2arKAh1_h2_EEB2_", "r::ar::<{[1, 2]}>");
	assert_demangles("_RINvCs6GmmlP4bgsG_1r2stKRe68690a_EB2_", "r::st::<\"hi\\n\">");
	assert_demangles("_RINvCs6GmmlP4bgsG_1r3adtKVNtB2_1PS1xh1_1yTb1_c61_EEEB2_",
			 "r::adt::<{r::P { x: 1, y: (true, 'a') }}>");
	assert_demangles("_RINvCs6GmmlP4bgsG_1r3bigKoffffffffffffffffffffffffffffffff_EB2_",
			 "r::big::<340282366920938463463374607431768211455>");
	assert_demangles("_RINvCs6GmmlP4bgsG_1r3negKxn5_Kce9_Kb1_EB2_", "r::neg::<-5, 'é', true>");
}

TEST(rust_types_closures_and_identifiers_are_shown)
{
	assert_demangles("_RNvCs6GmmlP4bgsG_1ru15gre__wna1lm978c.llvm.41", "r::größe_中");
	assert_demangles("_RINvCs6GmmlP4bgsG_1r2tyFUK8C_unwindhvEuEB2_",
			 "r::ty::<unsafe extern \"C-unwind\" fn(u8, ...)>");
	assert_demangles("_RINvCs6GmmlP4bgsG_1r2tyDG_INtNtNtCsgEmfK2I1SDS_4core3ops8function2Fn"
			 "TRL0_hEEp6OutputhNtNtBv_6marker4SendEL_EB2_",
			 "r::ty::<dyn for<'a> core::ops::function::Fn<(&'a u8,), Output = u8> + "
			 "core::marker::Send>");
	assert_demangles("_RNCINvNtCsjrHSEGnQ3l9_3std2rt10lang_startuE0Cs6GmmlP4bgsG_1r",
			 "std::rt::lang_start::<()>::{closure#0}");
}

TEST(a_malformed_or_endless_rust_name_stays_as_it_is)
{
	assert_demangles("_RNvC1r", NULL);
	assert_demangles("_RNvC1r99main", NULL);
	assert_demangles("_RNvB_1a", NULL);
	assert_demangles("_Random", NULL);
}

TEST(clangs_parameter_declarations_and_constraints_are_left_out)
{
	assert_demangles("_ZN4llvm14iterator_rangeINS_21AppleAcceleratorTable16SameNameIteratorEE"
			 "C2IKS3_TnPvLPv0EEEOT_",
			 "llvm::iterator_range<llvm::AppleAcceleratorTable::SameNameIterator>::"
			 "iterator_range<llvm::iterator_range<llvm::AppleAcceleratorTable::"
			 "SameNameIterator> const, (void*)0>");
	assert_demangles("_Z6TypeTnITpTnDaJLi1ELi2EEEvv", "TypeTn<1, 2>");
	assert_demangles("_Z1hITtTyE1BEvv", "h<B>");
	assert_demangles("_ZN1a1fITkSt8integraliTkN1a1CENS_1BEEEvT_", "a::f<int, a::B>");
	assert_demangles("_ZN1a2gQIiTnDaLi3EQ1CIT_EEEvv", "a::gQ<int, 3>");
	/* The type T and an unsigned long long, which only look like a declaration. */
	assert_demangles("_Z1fI1TyTnDaLi3EEvv", NULL);
}

TEST(a_cpp_name_may_be_thousands_of_characters_long)
{
	AUTO_CLEAR(buffer_clear) struct buffer mangled = {0};
	AUTO_CLEAR(buffer_clear) struct buffer expected = {0};

	buffer_add_text(&mangled, "_Z1fI");
	buffer_add_text(&expected, "f<");
	for (int i = 100; i < 600; i++) {
		buffer_printf(&mangled, "7Type%d", i);
		buffer_printf(&expected, "Type%d%s", i, i < 599 ? ", " : ">");
	}
	buffer_add_text(&mangled, "Evv");
	assert_demangles(buffer_text(&mangled), buffer_text(&expected));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rust_constants_of_every_kind_are_shown),
		cmocka_unit_test(rust_types_closures_and_identifiers_are_shown),
		cmocka_unit_test(a_malformed_or_endless_rust_name_stays_as_it_is),
		cmocka_unit_test(clangs_parameter_declarations_and_constraints_are_left_out),
		cmocka_unit_test(a_cpp_name_may_be_thousands_of_characters_long),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
