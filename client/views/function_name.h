/* A function as a user names it: the way that report shows it, or mangled. */
#pragma once

#include "common/base/error.h"

/* The name as report would show it. The caller frees it. */
char *function_name_parse(const char *typed);
/* "name@@VERSION" is also "name"; "name@plt" is not. */
bool function_name_matches(const char *shown, const char *name);
/* Gives the error a hint about a name that none of `known` has, and returns it. */
struct error *function_name_suggest(struct error *error, const char *name, const char *const *known,
				    size_t count) MUST_USE;
