#include "client/trace/address_ranges.h"

#include "common/base/text.h"

static void add_clause(char *clause, struct address_ranges *out)
{
	const char *action = strsep(&clause, " ");
	char *size = strsep(&clause, "@");
	char *start = strsep(&size, "/");
	struct address_range range;

	if (!text_equal(action, "filter") || !size ||
	    !text_to_u64(text_trim(start), &range.start) ||
	    !text_to_u64(text_trim(size), &range.size))
		return;
	range.path = clause ? xstrdup(text_trim(clause)) : NULL;
	VECTOR_PUSH(out, range);
}

void address_ranges_parse(const char *filter, size_t size, struct address_ranges *out)
{
	AUTO_FREE char *copy = xcalloc(size + 1, 1);

	if (size)
		memcpy(copy, filter, size);
	for (char *rest = copy, *clause; (clause = strsep(&rest, ","));)
		add_clause(text_trim(clause), out);
}

void address_ranges_clear(struct address_ranges *ranges)
{
	VECTOR_EACH(range, ranges)
		free(range->path);
	VECTOR_CLEAR(ranges);
}

bool address_ranges_contain(const struct address_ranges *ranges, const struct mapping *mapping,
			    uint64_t address)
{
	uint64_t place = mapping ? mapping_file_offset(mapping, address) : address;
	bool named = false;

	/* The kernel goes by inode. A file that no range names was named by another of its paths.
	 */
	VECTOR_EACH(range, ranges)
		named |= mapping && text_equal(range->path, mapping->module->path);
	VECTOR_EACH(range, ranges)
		if (!range->path == !mapping && place - range->start < range->size &&
		    (!named || text_equal(range->path, mapping->module->path)))
			return true;
	return false;
}
