/* Questions for the unprivileged child that parses ELF files. Its answers are not trusted. */
#pragma once

#include "daemon/binaries/target_file.h"

/* `wanted` is a set of IDENTIFY_* bits. */
struct error *inspector_identify(const struct target_file *file, uint8_t wanted,
				 struct file_identity *ret) MUST_USE;
/* For an answer that makes no sense. */
struct error *inspector_nonsense(void) ERROR_RESULT;
