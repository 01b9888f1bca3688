/* How each function's share of the whole changed between two recordings. */
#pragma once

#include "client/views/export/weighted_profile.h"

/* `sides` holds the recording before, and the one after. Prints to stdout. */
void difference_print(const struct weighted_profile *sides, bool json);
