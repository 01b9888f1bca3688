#include "common/host/cpu_set.h"

#include "common/base/buffer.h"

#include <ctype.h>

static bool read_cpu(const char **text, int *ret)
{
	const char *at = *text + strspn(*text, " \t");

	if (!isdigit((unsigned char)*at))
		return false;
	for (*ret = 0; isdigit((unsigned char)*at) && *ret < CPU_SET_LIMIT; at++)
		*ret = *ret * 10 + (*at - '0');
	*text = at + strspn(at, " \t");
	return *ret < CPU_SET_LIMIT;
}

struct error *cpu_set_parse(const char *text, struct cpu_set *ret)
{
	int first, last;

	*ret = (struct cpu_set){0};
	if (!*text)
		return NULL;
	for (const char *at = text; read_cpu(&at, &first); at++) {
		last = first;
		if (*at == '-') {
			at++;
			if (!read_cpu(&at, &last) || last < first)
				break;
		}
		while (first <= last)
			cpu_set_add(ret, first++);
		if (!*at)
			return NULL;
		if (*at != ',')
			break;
	}
	return error_hint(error_new(ERROR_INVALID_OPTION, "'%s' is not a list of CPUs.", text),
			  "Write numbers below %d and ranges, such as 0,2-3.", CPU_SET_LIMIT);
}

char *cpu_set_format(const struct cpu_set *set)
{
	struct buffer text = {0};

	CPU_SET_EACH(cpu, set) {
		if (!cpu_set_has(set, cpu - 1))
			buffer_printf(&text, "%s%d", text.size ? "," : "", cpu);
		else if (!cpu_set_has(set, cpu + 1))
			buffer_printf(&text, "-%d", cpu);
	}
	return buffer_take(&text);
}

void cpu_set_add(struct cpu_set *set, int cpu)
{
	if (cpu >= 0 && cpu < CPU_SET_LIMIT)
		set->words[cpu / 64] |= 1ULL << (cpu % 64);
}

bool cpu_set_has(const struct cpu_set *set, int cpu)
{
	return cpu >= 0 && cpu < CPU_SET_LIMIT && (set->words[cpu / 64] >> (cpu % 64) & 1);
}

size_t cpu_set_count(const struct cpu_set *set)
{
	size_t count = 0;

	for (size_t i = 0; i < ARRAY_SIZE(set->words); i++)
		count += (size_t)__builtin_popcountll(set->words[i]);
	return count;
}

int cpu_set_next(const struct cpu_set *set, int after)
{
	for (int cpu = after + 1; cpu < CPU_SET_LIMIT; cpu = (cpu | 63) + 1) {
		uint64_t rest = set->words[cpu / 64] >> (cpu % 64);

		if (rest)
			return cpu + __builtin_ctzll(rest);
	}
	return -1;
}
