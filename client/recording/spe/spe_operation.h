/* What an Arm SPE record says of its operation. */
#pragma once

#include "client/recording/operation.h"
#include "common/host/arm_spe_record.h"

extern const struct operation_fields spe_operation_fields;

/* Each maker numbers the sources of data in its own way. `cpuid` is as in perf.data, or NULL. */
bool spe_knows_data_sources(const char *cpuid);
struct operation spe_operation(const struct spe_record *record, bool knows_data_sources);
