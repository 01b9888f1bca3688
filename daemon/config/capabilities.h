/* Sets of Linux capabilities, with one bit for each. */
#pragma once

#include "common/base/error.h"

#define CAPABILITIES_ALL UINT64_MAX /* whichever the daemon has */

/* "all", or names such as CAP_CHOWN and chown, with spaces or commas between them. */
struct error *capabilities_parse(const char *text, uint64_t *ret) MUST_USE;
/* Names one that this process lacks. */
struct error *capabilities_check_held(uint64_t set) MUST_USE;

/*
 * Leaves the calling thread, and the programs that it runs, with just those of the set that it has.
 * It can't be undone.
 */
struct error *capabilities_restrict(uint64_t set) MUST_USE;
