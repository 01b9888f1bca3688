#include "client/symbols/symbol_table.h"

void symbol_table_add(struct symbol_table *table, struct symbol symbol)
{
	symbol.order = (uint32_t)table->symbols.count;
	VECTOR_PUSH(&table->symbols, symbol);
}

static int compare_starts(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return (a->start > b->start) - (a->start < b->start);
}

static bool is_better_alias(const struct symbol *a, const struct symbol *b)
{
	size_t a_underscores = strspn(a->name, "_"), b_underscores = strspn(b->name, "_");

	if (a->sized != b->sized)
		return a->sized;
	if (!a->sized)
		return a->order > b->order;
	if (a->binding != b->binding)
		return a->binding > b->binding;
	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;
	if (strlen(a->name) != strlen(b->name))
		return strlen(a->name) > strlen(b->name);
	return a->order < b->order;
}

/* Keeps one symbol for each address, and no label that lies inside a function. */
static void drop_aliases(struct symbol_table *table)
{
	struct symbol *symbols = table->symbols.items;
	uint64_t covered = 0;
	size_t kept = 0;

	for (size_t i = 0; i < table->symbols.count; i++) {
		if (!symbols[i].sized && symbols[i].start < covered)
			continue;
		if (!kept || symbols[kept - 1].start != symbols[i].start)
			symbols[kept++] = symbols[i];
		else if (is_better_alias(&symbols[i], &symbols[kept - 1]))
			symbols[kept - 1] = symbols[i];
		if (symbols[i].sized)
			covered = MAX(covered, symbols[i].end);
	}
	table->symbols.count = kept;
}

void symbol_table_finish(struct symbol_table *table)
{
	struct symbol *symbols = table->symbols.items;

	for (size_t i = 1; i < table->symbols.count; i++)
		if (symbols[i - 1].start > symbols[i].start) {
			VECTOR_SORT(&table->symbols, compare_starts);
			break;
		}
	drop_aliases(table);
	VECTOR_RESERVE(&table->index.ranges, table->symbols.count);
	for (uint32_t i = 0; i < table->symbols.count; i++) {
		if (!symbols[i].sized && i + 1 < table->symbols.count)
			symbols[i].end = MIN(symbols[i].end, symbols[i + 1].start);
		range_index_add(&table->index, symbols[i].start, symbols[i].end, i);
	}
	range_index_finish(&table->index);
}

void symbol_table_clear(struct symbol_table *table)
{
	VECTOR_CLEAR(&table->symbols);
	range_index_clear(&table->index);
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	const struct indexed_range *range = range_index_find(&table->index, address);

	return range ? &table->symbols.items[range->value] : NULL;
}
