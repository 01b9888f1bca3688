/* The daemon's figures in Prometheus's text format. */
#pragma once

#include "daemon/policy/policy.h"

/* For the caller to free. */
char *metrics_text(const struct session_table *sessions, const struct policies *policies);
