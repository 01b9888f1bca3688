#include "daemon/runtimes/v8/script.h"

#include "common/base/units.h"
#include "daemon/runtimes/v8/liveness.h"

#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24
#define SCAN_CHUNK 8192	 /* characters */
#define SCAN_AT_ONCE MIB /* characters; well within the budget of reads */
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

static bool ends_line(uint16_t character, uint16_t next)
{
	return character == '\n' || (character == '\r' && next != '\n') ||
	       character == LINE_SEPARATOR || character == PARAGRAPH_SEPARATOR;
}

static void scan_on(struct v8_cache *cache, const struct v8_heap *heap, struct v8_script *script)
{
	if (!v8_script_is_alive(cache, heap, script))
		return;

	uint64_t source = v8_heap_field(heap, script->address, SCRIPT_SOURCE);
	int32_t length = v8_string_length(heap, source);
	uint32_t end =
		length < 0 ? 0 : (uint32_t)MIN((uint32_t)length, script->scanned + SCAN_AT_ONCE);
	uint16_t text[SCAN_CHUNK + 1];

	while (script->scanned < end && script->line_starts.count < LANGUAGE_LINES) {
		uint32_t left = (uint32_t)length - script->scanned, count = MIN(left, SCAN_CHUNK);

		text[count] = 0;
		if (!v8_string_read(heap, source, script->scanned, MIN(left, count + 1), text))
			return;
		for (uint32_t i = 0; i < count; i++)
			if (ends_line(text[i], text[i + 1])) {
				VECTOR_PUSH(&script->line_starts,
					    (int32_t)(script->scanned + i + 1));
				cache->bytes += sizeof(int32_t);
			}
		script->scanned += count;
	}
	script->complete = length < 0 || script->scanned == (uint32_t)length ||
			   script->line_starts.count >= LANGUAGE_LINES;
}

/* A young string may move at any moment, and leave its place to another. */
static void read_name(struct v8_cache *cache, const struct v8_heap *heap, struct v8_script *script)
{
	uint64_t string = v8_heap_word_now(heap, script->address - 1 + SCRIPT_NAME);
	char *name = v8_string_text(heap, string);

	if (name && v8_heap_word_now(heap, script->address - 1 + SCRIPT_NAME) == string) {
		script->name = name;
		cache->bytes += strlen(name);
	} else {
		free(name);
	}
}

struct v8_script *v8_script_find(struct v8_cache *cache, const struct v8_heap *heap,
				 uint64_t address)
{
	int32_t id = v8_smi(v8_heap_field(heap, address, V8_SCRIPT_ID));
	uint64_t key = v8_key(v8_key(heap->isolate_key, address), (uint32_t)id);
	struct v8_script *script = flat_map_get_pointer(&cache->scripts, key);

	if (!script) {
		script = NEW(struct v8_script);
		script->address = address;
		script->id = id;
		script->line_offset = v8_smi(v8_heap_field(heap, address, SCRIPT_LINE_OFFSET));
		flat_map_put_pointer(&cache->scripts, key, script);
		cache->bytes += sizeof(*script);
	}
	if (!script->name)
		read_name(cache, heap, script);
	return script;
}

uint32_t v8_script_line(struct v8_cache *cache, const struct v8_heap *heap,
			struct v8_script *script, int32_t character)
{
	if (character < 0)
		return 0;
	if ((uint32_t)character >= script->scanned && !script->complete)
		scan_on(cache, heap, script);
	if ((uint32_t)character > script->scanned || !script->scanned)
		return 0;

	size_t before = 0;

	for (size_t step = LANGUAGE_LINES; step; step /= 2)
		if (before + step <= script->line_starts.count &&
		    script->line_starts.items[before + step - 1] <= character)
			before += step;
	return (uint32_t)MAX(0, (int64_t)before + 1 + script->line_offset);
}
