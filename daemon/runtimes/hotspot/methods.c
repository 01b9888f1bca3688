#include "daemon/runtimes/hotspot/methods.h"

#include "daemon/runtimes/hotspot/compressed.h"

#define SYMBOL_SIZE_MAX 1024
#define LINE_TABLE_SIZE_MAX 16384
#define HAS_LINE_TABLE 1 /* in a ConstMethod's flags */
#define LONG_LINE_ENTRY 0xff
#define SURROGATE_PAIR_SIZE 6

struct line_entry {
	uint32_t index, line;
};

void method_table_clear(struct method_table *table)
{
	FLAT_MAP_EACH(slot, &table->methods)
		free(slot->pointer);
	flat_map_clear(&table->methods);
	flat_map_clear(&table->surviving_loaders);
	table->bytes = 0;
}

/* Java writes a character past U+FFFF as two surrogates of three bytes each. */
static void join_surrogates(uint8_t *text)
{
	uint8_t *out = text;

	for (const uint8_t *in = text, *end = text + strlen((char *)text); in < end;) {
		if (end - in < SURROGATE_PAIR_SIZE || in[0] != 0xed || in[1] >> 4 != 0xa ||
		    in[3] != 0xed || in[4] >> 4 != 0xb) {
			*out++ = *in++;
			continue;
		}

		uint32_t character = 0x10000U + ((in[1] & 0xfU) << 16 | (in[2] & 0x3fU) << 10 |
						 (in[4] & 0xfU) << 6 | (in[5] & 0x3fU));

		*out++ = (uint8_t)(0xf0 | character >> 18);
		for (int shift = 12; shift >= 0; shift -= 6)
			*out++ = (uint8_t)(0x80 | (character >> shift & 0x3f));
		in += SURROGATE_PAIR_SIZE;
	}
	*out = 0;
}

static bool read_symbol(const struct reuse_watch *watch, uint64_t symbol,
			char out[SYMBOL_SIZE_MAX + 1])
{
	uint16_t length = process_memory_u16(watch->memory, symbol + watch->layout->symbol.length);

	if (!length || length > SYMBOL_SIZE_MAX ||
	    !process_memory_read(watch->memory, symbol + watch->layout->symbol.body, out, length) ||
	    memchr(out, 0, length))
		return false;
	out[length] = 0;
	join_surrogates((uint8_t *)out);
	return true;
}

/* `index_at` is where the constant's index is kept. */
static bool read_constant(const struct reuse_watch *watch, uint64_t pool, uint64_t index_at,
			  char out[SYMBOL_SIZE_MAX + 1])
{
	const struct hotspot_layout *layout = watch->layout;
	uint16_t index = process_memory_u16(watch->memory, index_at);
	uint64_t entry = pool + layout->pool.size + index * sizeof(uint64_t);

	return index && index < process_memory_u32(watch->memory, pool + layout->pool.length) &&
	       read_symbol(watch, process_memory_u64(watch->memory, entry), out);
}

/* A class that has been redefined has a new pool, which leads back to it just the same. */
static uint64_t find_holder(const struct reuse_watch *watch, uint64_t pool)
{
	const struct hotspot_layout *layout = watch->layout;
	uint64_t klass = process_memory_u64(watch->memory, pool + layout->pool.holder);
	uint64_t current = process_memory_u64(watch->memory, klass + layout->klass.constants);

	return process_memory_u64(watch->memory, current + layout->pool.holder) == klass ? klass
											 : 0;
}

/* The name of a hidden class, such as a lambda's, ends in an address that differs in each run. */
static void add_name(struct buffer *out, const char *klass, const char *method)
{
	const char *end = strstr(klass, "+0x") ?: klass + strlen(klass);

	for (; klass < end; klass++)
		buffer_add_char(out, (char)(*klass == '/' ? '.' : *klass));
	buffer_printf(out, ".%s", method);
	buffer_add_char(out, 0);
}

static void add_file(struct buffer *out, const struct reuse_watch *watch, uint64_t pool,
		     const char *klass)
{
	const char *package_end = strrchr(klass, '/');
	char file[SYMBOL_SIZE_MAX + 1];

	if (read_constant(watch, pool, pool + watch->layout->pool.source_file_index, file)) {
		buffer_add(out, klass, package_end ? (size_t)(package_end + 1 - klass) : 0);
		buffer_add_text(out, file);
	}
	buffer_add_char(out, 0);
}

/* Each entry is told by its distance from the one before. */
static bool next_line(struct cursor *table, uint32_t major_version, struct line_entry *entry)
{
	uint8_t first = cursor_u8(table);

	if (first == LONG_LINE_ENTRY) {
		entry->index += compressed_difference(table, major_version);
		entry->line += compressed_difference(table, major_version);
	} else {
		entry->index += first >> 3;
		entry->line += first & 7;
	}
	return first && !table->failed;
}

/* The table follows the bytecodes, and other tables fill the rest of the ConstMethod. */
static bool add_lines(struct buffer *out, const struct reuse_watch *watch, uint64_t start,
		      uint64_t end)
{
	size_t size = MIN(end - start, LINE_TABLE_SIZE_MAX);
	struct cursor table = cursor_over(buffer_reserve(out, size), size);
	struct line_entry entry = {0};

	if (!process_memory_read(watch->memory, start, out->data + out->size, size))
		return false;
	while (next_line(&table, watch->layout->major_version, &entry))
		continue;
	/* A table that is too long gives no lines. */
	if (!table.failed)
		out->size += size - table.left;
	return true;
}

static struct java_method *read_method(const struct reuse_watch *watch, uint64_t address)
{
	const struct hotspot_layout *layout = watch->layout;
	struct process_memory *memory = watch->memory;
	uint64_t body = process_memory_u64(memory, address + layout->method.const_method);
	uint64_t pool = process_memory_u64(memory, body + layout->method.constants);
	uint64_t klass = find_holder(watch, pool);
	uint64_t end = body + process_memory_u32(memory, body + layout->method.total_size) *
				      sizeof(uint64_t);
	struct java_method head = {
		.bytecodes = body + layout->method.const_method_size,
		.loader = process_memory_u64(memory, klass + layout->klass.loader),
		.bytecode_size = process_memory_u16(memory, body + layout->method.code_size),
	};
	char klass_name[SYMBOL_SIZE_MAX + 1], name[SYMBOL_SIZE_MAX + 1];
	AUTO_CLEAR(buffer_clear) struct buffer texts = {0};

	if (!klass || head.bytecodes + head.bytecode_size > end ||
	    !read_symbol(watch, process_memory_u64(memory, klass + layout->klass.name),
			 klass_name) ||
	    !read_constant(watch, pool, body + layout->method.name_index, name))
		return NULL;
	add_name(&texts, klass_name, name);
	head.file = (uint32_t)texts.size;
	add_file(&texts, watch, pool, klass_name);
	head.lines = (uint32_t)texts.size;
	if (process_memory_u16(memory, body + layout->method.flags) & HAS_LINE_TABLE &&
	    !add_lines(&texts, watch, head.bytecodes + head.bytecode_size, end))
		return NULL;
	head.size = (uint32_t)texts.size;

	struct java_method *method = xmalloc(sizeof(head) + texts.size);

	*method = head;
	memcpy(method->texts, texts.data, texts.size);
	return method;
}

static bool is_same(const struct java_method *a, const struct java_method *b)
{
	return a->bytecodes == b->bytecodes && a->bytecode_size == b->bytecode_size &&
	       a->loader == b->loader && a->size == b->size &&
	       memcmp(a->texts, b->texts, a->size) == 0;
}

static size_t footprint(const struct java_method *method)
{
	return method ? sizeof(*method) + method->size + 3 * sizeof(struct flat_slot) : 0;
}

static struct java_method *read_again(struct method_table *table, struct reuse_watch *watch,
				      uint64_t address, uint64_t time, struct java_method *known)
{
	struct java_method *found = read_method(watch, address);

	if (!found)
		return NULL;
	if (known && is_same(known, found)) {
		free(found);
		tenancy_extend(&known->tenancy, watch, TENANT_METHOD, time);
		return known;
	}
	found->tenancy = tenancy_begin(watch, TENANT_METHOD, time, known ? &known->tenancy : NULL);
	table->bytes += footprint(found) - footprint(known);
	flat_map_put_pointer(&table->methods, address, found);
	free(known);
	return found;
}

static const struct java_method *find_present(struct method_table *table, struct reuse_watch *watch,
					      uint64_t address, uint64_t time)
{
	struct java_method *method = flat_map_get_pointer(&table->methods, address);

	if (!method || !tenancy_lasts(&method->tenancy, watch, TENANT_METHOD, time, true))
		method = read_again(table, watch, address, time, method);
	if (table->unloaded != watch->latest_unloaded)
		flat_map_clear(&table->surviving_loaders);
	table->unloaded = watch->latest_unloaded;
	return method;
}

/*
 * A method that was first read after an unloading may have taken the place of one that was just
 * like it, but then its loader would be new as well.
 */
const struct java_method *method_table_find(struct method_table *table, struct reuse_watch *watch,
					    uint64_t address, uint64_t time)
{
	const struct java_method *method = find_present(table, watch, address, time);

	if (!method || time >= method->tenancy.from)
		return method;
	return !method->tenancy.contested && flat_map_get(&table->surviving_loaders, method->loader)
		       ? method
		       : NULL;
}

const struct java_method *method_table_find_held(struct method_table *table,
						 struct reuse_watch *watch, uint64_t address,
						 uint64_t time)
{
	const struct java_method *method =
		find_present(table, watch, address, MAX(time, watch->quiet_since));

	if (watch->latest_unloaded != watch->unloaded)
		return method_table_find(table, watch, address, time);
	if (method && time < watch->quiet_since)
		flat_map_put(&table->surviving_loaders, method->loader, true);
	return method;
}

/* The entries need not be in order. */
static uint32_t find_line(const struct java_method *method, uint32_t major_version, uint32_t index)
{
	struct cursor table =
		cursor_over(method->texts + method->lines, method->size - method->lines);
	struct line_entry entry = {0}, best = {0};

	if (index >= method->bytecode_size)
		return 0;
	while (next_line(&table, major_version, &entry)) {
		if (entry.index == index)
			return entry.line;
		if (entry.index < index && entry.index >= best.index)
			best = entry;
	}
	return best.line;
}

struct language_frame java_method_frame(const struct java_method *method, uint32_t major_version,
					uint32_t index)
{
	if (!method)
		return (struct language_frame){0};
	return (struct language_frame){.name = method->texts,
				       .file = method->texts + method->file,
				       .line = find_line(method, major_version, index)};
}
