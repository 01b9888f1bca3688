#include "daemon/config/capabilities.h"

#include <ctype.h>
#include <strings.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SET_BITS 64

DEFINE_CLEANUP(void, cap_free)

static bool has(uint64_t set, cap_value_t capability)
{
	return set >> capability & 1;
}

struct error *capabilities_parse(const char *text, uint64_t *ret)
{
	static const char separators[] = ", \t";
	AUTO_FREE char *copy = xstrdup(text);
	char *rest = NULL;

	*ret = 0;
	if (strcasecmp(text, "all") == 0) {
		*ret = CAPABILITIES_ALL;
		return NULL;
	}
	for (char *word = strtok_r(copy, separators, &rest); word;
	     word = strtok_r(NULL, separators, &rest)) {
		AUTO_FREE char *name =
			xasprintf("%s%s", strncasecmp(word, "cap_", 4) == 0 ? "" : "cap_", word);
		cap_value_t capability;

		/* libcap stops at the first character that can't be in a name. */
		for (const char *at = name; *at; at++)
			if (!isalpha((unsigned char)*at) && *at != '_')
				*name = '\0';
		if (cap_from_name(name, &capability) < 0 || capability >= SET_BITS)
			return error_hint(
				error_new(ERROR_INVALID_OPTION, "'%s' is not a capability.", word),
				"Write names such as CAP_DAC_READ_SEARCH, or 'all', or 'none'.");
		*ret |= 1ULL << capability;
	}
	return NULL;
}

static uint64_t held_capabilities(void)
{
	AUTO(cap_free) void *state = cap_get_proc();
	uint64_t set = 0;

	for (cap_value_t capability = 0; capability < SET_BITS; capability++) {
		cap_flag_value_t flag;

		if (cap_get_flag(state, capability, CAP_PERMITTED, &flag) == 0 && flag == CAP_SET)
			set |= 1ULL << capability;
	}
	return set;
}

struct error *capabilities_check_held(uint64_t set)
{
	uint64_t missing = set == CAPABILITIES_ALL ? 0 : set & ~held_capabilities();

	if (!missing)
		return NULL;

	AUTO(cap_free) void *name = cap_to_name(__builtin_ctzll(missing));

	return error_hint(
		error_new(ERROR_PERMISSION_DENIED, "tracerd lacks %s, so it can't pass that on.",
			  (const char *)name),
		"Add it to AmbientCapabilities= and CapabilityBoundingSet= in the service.");
}

struct error *capabilities_restrict(uint64_t set)
{
	static const cap_flag_t flags[] = {CAP_PERMITTED, CAP_EFFECTIVE, CAP_INHERITABLE};
	AUTO(cap_free) void *state = cap_init();

	set &= held_capabilities();
	for (cap_value_t capability = 0; capability < SET_BITS; capability++)
		for (size_t i = 0; has(set, capability) && i < ARRAY_SIZE(flags); i++)
			cap_set_flag(state, flags[i], 1, &capability, CAP_SET);
	/* This takes the others out of the ambient set as well. */
	if (cap_set_proc(state) < 0)
		return error_errno("Can't drop the capabilities");
	for (cap_value_t capability = 0; capability < SET_BITS; capability++)
		if (has(set, capability) && cap_set_ambient(capability, CAP_SET) < 0)
			return error_errno("Can't pass on the capabilities");
	/* Otherwise the kernel gives root all of them back at the next exec. */
	if ((getuid() == 0 || geteuid() == 0) && prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
		return error_errno("Can't drop the capabilities");
	return NULL;
}
