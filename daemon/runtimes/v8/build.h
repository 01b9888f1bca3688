/* What is known of one build of V8: from the constants that it exports, and from its version. */
#pragma once

#include "daemon/runtimes/runtime.h"
#include "daemon/runtimes/v8/layout.h"

#define V8_VERSION_SYMBOL "_ZN2v88internal7Version"
#define V8_SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"

/* In bytes, by the scale of the operands (1, 2 or 4) and the opcode. 0: there is no such opcode. */
struct bytecode_sizes {
	uint8_t of[3][256];
	bool known;
};

struct v8_build {
	struct v8_layout layout;
	struct bytecode_sizes sizes;
	const struct exported_symbol *exported_sizes; /* may be NULL */
};

struct error *v8_build_read(struct runtime_build *build, struct v8_build *ret);
/* The table of sizes is too long to come with the exports, so a process is asked for it. */
void v8_build_read_sizes(struct v8_build *build, struct process_memory *memory, uint64_t bias);
