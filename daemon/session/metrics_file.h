/* Writes the metrics to a file: soon after each change, and now and then while anything records. */
#pragma once

#include "daemon/session/service.h"

struct metrics_file *metrics_file_new(struct service *service);
void metrics_file_destroy(struct metrics_file *file); /* takes NULL */

/* For a change that the sessions don't announce. */
void metrics_file_update(struct metrics_file *file);
