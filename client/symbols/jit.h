/* Addresses in code that no ELF file holds: a process's JIT code, and what KSYMBOL records name. */
#pragma once

#include "client/symbols/jit_file.h"
#include "client/symbols/search.h"

struct jit {
	struct names *names;
	struct search *search;
	struct jit_clock clock;
	struct flat_map dumps; /* a pid -> the struct jit_source that it announced last */
	struct flat_map maps;  /* a module with a key, or else a pid -> struct jit_source */
	struct jit_file ksymbols;
	struct object *named, *unnamed, *kernel;
	uint64_t next_key;
};

void jit_clear(struct jit *jit);

void jit_add_dump(struct jit *jit, int32_t pid, const struct module *module, uint64_t time);
bool jit_add_ksymbol(struct jit *jit, const struct perf_event_header *record, uint64_t time);

/* For a user address in anonymous memory. */
struct site *jit_locate(struct jit *jit, const struct code_address *at);
/* NULL when no JIT file or KSYMBOL record names the address. */
struct site *jit_locate_named(struct jit *jit, const struct code_address *at);
/* When the address is next given to other code, as far as is known; else UINT64_MAX. */
uint64_t jit_next_change(struct jit *jit, const struct code_address *at);
bool jit_bytes(struct jit *jit, const struct code_address *at, struct code_bytes *ret);
