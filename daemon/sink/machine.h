/* The feature sections that describe the machine. What can't be read is left out. */
#pragma once

#include "common/host/host.h"
#include "common/perfdata/writer_features.h"

void machine_describe(const struct host *host, struct feature_set *set);
