/* The words that the lines of script --flow repeat, escaped once for text or for JSON. */
#pragma once

#include "client/symbols/disassembler.h"
#include "client/trace/block.h"
#include "common/base/buffer.h"

/* Set `json`, and leave the rest zero. */
struct flow_words {
	bool json;
	struct flat_map names;	  /* by the address of their raw text */
	struct flat_map listings; /* by block */
	struct disassembler *disassemblers[ISA_COUNT];
};

struct word {
	size_t size;
	char text[];
};

void flow_words_clear(struct flow_words *words);

/* Printable, or a JSON string with its quotes. */
void flow_words_escape(const struct flow_words *words, const char *text, struct buffer *out);
/* The same, kept for text that never changes or moves. */
const struct word *flow_words_name(struct flow_words *words, const char *text);
/* The disassembly of each instruction, valid until the block is asked for at another address. */
const struct word *const *flow_words_listing(struct flow_words *words, const struct block *block,
					     uint64_t address);
