/* perf's names for the numbers in a file. */
#pragma once

#include "common/perfdata/format.h"

/* Without their prefixes: "SAMPLE", "BUILD_ID". NULL for an unknown one. */
const char *perfdata_record_name(uint32_t type);
const char *perfdata_feature_name(unsigned feature);

/* For an event that its file does not name. The caller frees it. */
char *perfdata_name_attr(const struct perf_event_attr *attr);
