/* Telling a hardware trace's address filters apart. Commas or spaces separate them, as in perf. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the text starts with an action, such as "filter", and a space. */
bool address_filter_starts(const char *text);
/* Of the filter at the start of the text, without what separates it from the next. */
size_t address_filter_length(const char *text);
