/* A temporary directory that is removed however the program ends, even by SIGKILL. */
#pragma once

#include "common/base/error.h"

struct scratch;

/* It lies in $TMPDIR, or in /var/tmp, and only this user can enter it. */
struct error *scratch_new(struct scratch **ret) MUST_USE;
/* Returns once the directory is gone. Takes NULL. */
void scratch_destroy(struct scratch *scratch);

const char *scratch_path(const struct scratch *scratch);
