#include "common/probes/site.h"

void probe_sites_clear(struct probe_sites *sites)
{
	VECTOR_CLEAR(sites);
}

static bool operand_is_sound(const struct operand *operand)
{
	size_t length = strnlen(operand->base, sizeof(operand->base));

	return operand->kind <= OPERAND_GLOBAL && operand->size <= 8 &&
	       __builtin_popcount(operand->size) == 1 && length < sizeof(operand->base) &&
	       strspn(operand->base, "abcdefghijklmnopqrstuvwxyz0123456789") == length;
}

bool probe_site_is_sound(const struct probe_site *site)
{
	if (site->argument_count > PROBE_ARGUMENTS_MAX)
		return false;
	for (size_t i = 0; i < site->argument_count; i++)
		if (!operand_is_sound(&site->arguments[i]))
			return false;
	return true;
}
