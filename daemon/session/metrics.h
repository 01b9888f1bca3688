/* The daemon's figures in Prometheus's text format. */
#pragma once

#include "daemon/session/service.h"

/* For the caller to free. */
char *metrics_text(const struct service *service);
