#include "daemon/stacks/jit_stubs.h"

#include "common/base/flat_map.h"
#include "daemon/runtimes/process_memory.h"

#define STUB_SIZE_MAX 16
#define FRAME_WORDS_MAX 16
#define KNOWN_MAX 65536
/* A mapping in which this many addresses were no stubs holds a compiler's code. */
#define MISSES_MAX 8
#define NO_STUB (FRAME_WORDS_MAX + 1)

struct jit_stubs {
	struct unwind_rule rules[FRAME_WORDS_MAX + 1]; /* by the words up to the CFA */
	struct flat_map known;	/* by process and address: the index of a rule, or NO_STUB */
	struct flat_map misses; /* by process and mapping */
	struct memory_cache *cache;
	struct process_memory *memory;
	uint64_t memory_serial;
	bool is_native;
};

struct jit_stubs *jit_stubs_new(void)
{
	const struct architecture *architecture = architecture_find("x86_64");
	struct jit_stubs *stubs = NEW(struct jit_stubs);

	for (int32_t words = 1; words <= FRAME_WORDS_MAX; words++) {
		stubs->rules[words] =
			rule_for_call(architecture, architecture->stack_pointer, 8 * words);
		stubs->rules[words].traits = TRAIT_INFERRED;
	}
	stubs->is_native = architecture == architecture_native();
	stubs->cache = memory_cache_new();
	return stubs;
}

void jit_stubs_free(struct jit_stubs *stubs)
{
	if (!stubs)
		return;
	if (stubs->memory)
		process_memory_close(stubs->memory);
	memory_cache_free(stubs->cache);
	flat_map_clear(&stubs->known);
	flat_map_clear(&stubs->misses);
	free(stubs);
}

static bool skip(struct cursor *code, const char *bytes)
{
	size_t size = strlen(bytes);

	return code->left >= size && memcmp(code->at, bytes, size) == 0 && cursor_bytes(code, size);
}

/* Any tail of: endbr64; sub $N, %rsp; call *%reg; add $N, %rsp; ret. */
static uint64_t frame_words(struct cursor code)
{
	int size = 8;

	skip(&code, "\xf3\x0f\x1e\xfa");
	if (skip(&code, "\x48\x83\xec"))
		size -= (int8_t)cursor_u8(&code);
	if (skip(&code, "\xff") && (cursor_u8(&code) & 0xf8) != 0xd0)
		return NO_STUB;
	if (skip(&code, "\x48\x83\xc4"))
		size += (int8_t)cursor_u8(&code);
	return skip(&code, "\xc3") && size > 0 && size % 8 == 0 ? (uint64_t)size / 8 : NO_STUB;
}

static uint64_t read_stub(struct jit_stubs *stubs, const struct process *process, uint64_t ip,
			  size_t size)
{
	uint8_t code[STUB_SIZE_MAX];

	if (stubs->memory && stubs->memory_serial != process->serial)
		process_memory_close(MOVE(stubs->memory));
	if (!stubs->memory)
		stubs->memory = process_memory_open(stubs->cache, process->pid);
	stubs->memory_serial = process->serial;
	memory_cache_refresh(stubs->cache);
	process_memory_renew_budget(stubs->memory);
	return process_memory_read(stubs->memory, ip, code, size)
		       ? frame_words(cursor_over(code, size))
		       : NO_STUB;
}

const struct unwind_rule *jit_stubs_find(struct jit_stubs *stubs, const struct process *process,
					 uint64_t ip)
{
	const struct mapping *mapping = address_space_find(process->space, ip);

	/* On arm64 such stubs keep a frame record. */
	if (!mapping || !stubs->is_native)
		return NULL;

	uint64_t scope = hash_u64(hash_u64(process->serial) + mapping->time);
	uint64_t words = flat_map_get(&stubs->known, scope + ip);
	uint64_t misses = flat_map_get(&stubs->misses, scope + mapping->start);

	if (!words && misses < MISSES_MAX) {
		if (stubs->known.count == KNOWN_MAX) {
			flat_map_clear(&stubs->known);
			flat_map_clear(&stubs->misses);
		}
		words = read_stub(stubs, process, ip, MIN(mapping->end - ip, STUB_SIZE_MAX));
		/* A lone ret ends every function, and its address may soon hold other code. */
		if (words == 1 && misses)
			words = NO_STUB;
		flat_map_put(&stubs->known, scope + ip, words);
		if (words == NO_STUB)
			flat_map_put(&stubs->misses, scope + mapping->start, misses + 1);
	}
	return words && words != NO_STUB ? &stubs->rules[words] : NULL;
}
