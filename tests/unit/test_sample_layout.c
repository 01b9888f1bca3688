/* Samples that are laid out by hand, field by field as perf_event_open(2) lists them. */
#include "common/perfdata/compose.h"
#include "tests/support/check.h"

static const uint64_t optional_fields[] = {
	PERF_SAMPLE_ADDR,	  PERF_SAMPLE_PERIOD, PERF_SAMPLE_READ,	  PERF_SAMPLE_RAW,
	PERF_SAMPLE_BRANCH_STACK, PERF_SAMPLE_WEIGHT, PERF_SAMPLE_CGROUP, PERF_SAMPLE_AUX,
};

static const uint64_t kernel_chain[] = {PERF_CONTEXT_KERNEL, 0xffffffff81000010};
static const uint64_t whole_chain[] = {PERF_CONTEXT_USER, 0x401000, 0x402000};
static const uint64_t memory[] = {0x11, 0x22, 0x33, 0x44};

#define USER_STATE (PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)
#define ADD_WORDS(out, ...)                                                                        \
	buffer_add(out, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}))

struct stack_fields {
	const uint64_t *chain;
	size_t chain_length;
	size_t reserved, used; /* bytes of `memory` */
};

static const struct perf_event_header *lay_out(struct buffer *out, uint64_t type,
					       struct stack_fields stack)
{
	compose_begin(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
	ADD_WORDS(out, 1, 0x401000, 7ULL << 32 | 7, 1000);
	if (type & PERF_SAMPLE_ADDR)
		ADD_WORDS(out, 0xadd);
	ADD_WORDS(out, 3);
	if (type & PERF_SAMPLE_PERIOD)
		ADD_WORDS(out, 99);
	if (type & PERF_SAMPLE_READ)
		ADD_WORDS(out, 12345);
	ADD_WORDS(out, stack.chain_length);
	buffer_add(out, stack.chain, stack.chain_length * sizeof(uint64_t));
	if (type & PERF_SAMPLE_RAW)
		ADD_WORDS(out, 0xaaULL << 32 | 12, 0xbb);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		ADD_WORDS(out, 1, 0xf0, 0x70, 0);
	if (type & PERF_SAMPLE_REGS_USER)
		ADD_WORDS(out, PERF_SAMPLE_REGS_ABI_64, 0x5b, 0x1b);
	if (type & PERF_SAMPLE_STACK_USER)
		ADD_WORDS(out, stack.reserved);
	buffer_add(out, memory, stack.reserved);
	if (stack.reserved)
		ADD_WORDS(out, stack.used);
	if (type & PERF_SAMPLE_WEIGHT)
		ADD_WORDS(out, 55);
	if (type & PERF_SAMPLE_CGROUP)
		ADD_WORDS(out, 4242);
	if (type & PERF_SAMPLE_AUX)
		ADD_WORDS(out, 8, 0xcc);
	compose_end(out, 0, NULL);
	return (const void *)out->data;
}

static void check_replacement(uint64_t type, struct stack_replacement replacement,
			      struct stack_fields wanted)
{
	AUTO_CLEAR(buffer_clear) struct buffer original = {0}, expected = {0}, result = {0};
	struct perf_event_attr attr = {.sample_type = type | USER_STATE, .sample_regs_user = 3};
	const struct perf_event_header *record = lay_out(
		&original, attr.sample_type, (struct stack_fields){kernel_chain, 2, 32, 24});
	const uint64_t *chain;
	struct sample sample;

	assert_true(sample_parse(&attr, record, &sample));
	assert_int_equal(sample_parse_callchain(&attr, record, &chain), 2);
	assert_memory_equal(chain, kernel_chain, sizeof(kernel_chain));
	assert_true(sample_replace_stack(&result, record, &sample, &replacement));
	lay_out(&expected, replacement.keeps_user_state ? attr.sample_type : type, wanted);
	assert_int_equal(result.size, expected.size);
	assert_memory_equal(result.data, expected.data, expected.size);
}

TEST(replacing_a_stack_keeps_every_other_field)
{
	for (unsigned choice = 0; choice < 1U << ARRAY_SIZE(optional_fields); choice++) {
		uint64_t type = COMPOSED_SAMPLE_TYPE | PERF_SAMPLE_CALLCHAIN;

		for (size_t i = 0; i < ARRAY_SIZE(optional_fields); i++)
			type |= choice >> i & 1 ? optional_fields[i] : 0;
		check_replacement(type, (struct stack_replacement){whole_chain, 3, false, 0},
				  (struct stack_fields){whole_chain, 3, 0, 0});
		check_replacement(type, (struct stack_replacement){NULL, 0, true, 16},
				  (struct stack_fields){kernel_chain, 2, 16, 16});
		check_replacement(type, (struct stack_replacement){whole_chain, 3, true, 0},
				  (struct stack_fields){whole_chain, 3, 0, 0});
	}
}

TEST(a_stack_too_large_for_a_record_adds_nothing)
{
	AUTO_CLEAR(buffer_clear) struct buffer original = {0}, result = {0};
	AUTO_FREE uint64_t *chain = xcalloc(8192, sizeof(*chain));
	struct perf_event_attr attr = {.sample_type = COMPOSED_SAMPLE_TYPE | PERF_SAMPLE_CALLCHAIN};
	const struct perf_event_header *record =
		lay_out(&original, attr.sample_type, (struct stack_fields){kernel_chain, 2, 0, 0});
	struct sample sample;

	assert_true(sample_parse(&attr, record, &sample));
	assert_false(sample_replace_stack(&result, record, &sample,
					  &(struct stack_replacement){chain, 8192, false, 0}));
	assert_int_equal(result.size, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(replacing_a_stack_keeps_every_other_field),
		cmocka_unit_test(a_stack_too_large_for_a_record_adds_nothing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
