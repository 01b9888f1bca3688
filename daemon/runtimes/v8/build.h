/* What is known of one build of V8: from the constants that it exports, and from its version. */
#pragma once

#include "daemon/runtimes/runtime.h"
#include "daemon/runtimes/v8/layout.h"

#define V8_VERSION_SYMBOL "_ZN2v88internal7Version"

/* In bytes, by the scale of the operands (1, 2 or 4) and the opcode. 0: there is no such opcode. */
struct bytecode_sizes {
	uint8_t of[3][256];
};

struct v8_build {
	struct v8_layout layout;
	struct bytecode_sizes sizes;
};

struct error *v8_build_read(struct runtime_build *build, struct v8_build *ret);
