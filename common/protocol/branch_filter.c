#include "common/protocol/branch_filter.h"

#include "common/base/buffer.h"
#include "common/base/text.h"

#include <linux/perf_event.h>
#include <strings.h>

static const struct branch_word {
	const char *name;
	uint64_t bit;
	bool selects; /* it is a kind of branch, and no mode or detail */
} words[] = {
	{"any", PERF_SAMPLE_BRANCH_ANY, true},
	{"any_call", PERF_SAMPLE_BRANCH_ANY_CALL, true},
	{"any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN, true},
	{"call", PERF_SAMPLE_BRANCH_CALL, true},
	{"ind_call", PERF_SAMPLE_BRANCH_IND_CALL, true},
	{"ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP, true},
	{"cond", PERF_SAMPLE_BRANCH_COND, true},
	{"abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX, true},
	{"in_tx", PERF_SAMPLE_BRANCH_IN_TX, false},
	{"no_tx", PERF_SAMPLE_BRANCH_NO_TX, false},
	{"u", PERF_SAMPLE_BRANCH_USER, false},
	{"k", PERF_SAMPLE_BRANCH_KERNEL, false},
	{"hv", PERF_SAMPLE_BRANCH_HV, false},
	{"save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE, false},
	{"no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS, false},
	{"no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES, false},
};

static struct error *find_word(const char *name, const struct branch_word **ret)
{
	AUTO_CLEAR(buffer_clear) struct buffer list = {0};

	for (*ret = words; *ret < words + ARRAY_SIZE(words); ++*ret) {
		if (strcasecmp(name, (*ret)->name) == 0)
			return NULL;
		buffer_printf(&list, "%s%s", list.size ? ", " : "", (*ret)->name);
	}
	return error_hint(error_new(ERROR_INVALID_OPTION, "'%.200s' is no kind of branch.", name),
			  "The filter takes %s.", buffer_text(&list));
}

struct error *branch_filter_parse(const char *text, uint64_t *ret)
{
	AUTO_FREE char *copy = xstrdup(text);
	bool selected = false;

	*ret = 0;
	for (char *rest = copy; rest;) {
		const struct branch_word *word;

		TRY(find_word(text_trim(strsep(&rest, ",")), &word));
		*ret |= word->bit;
		selected |= word->selects;
	}
	*ret |= selected ? 0 : PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}

struct error *branch_filter_check(const char *text)
{
	uint64_t filter;

	return branch_filter_parse(text, &filter);
}
