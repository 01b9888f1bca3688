/* Finds the sites of a user probe of any kind. */
#pragma once

#include "common/probes/site.h"

/*
 * `place` is [PROVIDER:]NAME for a USDT probe, and otherwise FUNCTION[+OFFSET] or FILE:LINE.
 * `debug` may be NULL. The hint of an error has the near ones.
 */
struct error *probe_sites_find(Elf *elf, Elf *debug, const char *place, bool usdt,
			       struct probe_sites *out) MUST_USE;
