#include "common/probes/line_sites.h"

#include "common/base/flat_map.h"
#include "common/base/text.h"
#include "common/binaries/sections.h"
#include "common/binaries/segments.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>

DEFINE_CLEANUP(Dwarf, dwarf_end)

struct line_search {
	const char *file;
	uint64_t line;
	struct segments segments;
	struct probe_sites *sites;
	struct flat_map scopes, offsets; /* that have their site */
	char *path, *other_path;	 /* of the sources whose names match */
	uint64_t before, after;		 /* the nearest lines with code, or 0 */
	struct strings names;		 /* of the units, for suggestions */
};

static void line_search_clear(struct line_search *search)
{
	segments_clear(&search->segments);
	flat_map_clear(&search->scopes);
	flat_map_clear(&search->offsets);
	free(search->path);
	free(search->other_path);
	strings_clear(&search->names);
}

/* Absolute, without "." and "..", so that every unit spells a header the same way. */
static char *source_path(Dwarf_Die *unit, const char *name)
{
	Dwarf_Attribute attribute;
	const char *directory = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
	AUTO_FREE char *whole =
		*name == '/' || !directory ? xstrdup(name) : xasprintf("%s/%s", directory, name);
	struct buffer path = {0};

	for (char *rest = whole, *part; (part = strsep(&rest, "/"));) {
		if (text_equal(part, "..") && path.size)
			path.size = (size_t)(strrchr(buffer_text(&path), '/') - path.data);
		else if (*part && !text_equal(part, "."))
			buffer_printf(&path, "/%s", part);
	}
	return buffer_take(&path);
}

static bool is_wanted_file(struct line_search *search, Dwarf_Die *unit, const char *name)
{
	const char *wanted = text_after(search->file, "./") ?: search->file;

	if (!name || !text_equal(basename(name), basename(wanted)))
		return false;

	AUTO_FREE char *path = source_path(unit, name);
	AUTO_FREE char *ending = xasprintf("%s%s", *wanted == '/' ? "" : "/", wanted);

	if (!text_ends_with(path, ending))
		return false;
	if (!search->path)
		search->path = MOVE(path);
	else if (!search->other_path && !text_equal(search->path, path))
		search->other_path = MOVE(path);
	return true;
}

/* The innermost function or inlined copy at an address, as the offset of its entry; or 0. */
static uint64_t scope_at(Dwarf_Die *parent, Dwarf_Addr address, int depth)
{
	Dwarf_Die child;

	if (depth > 256 || dwarf_child(parent, &child) != 0)
		return 0;
	do {
		int tag = dwarf_tag(&child);
		bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
		bool holds = dwarf_haspc(&child, address) == 1;
		uint64_t inner =
			holds || tag == DW_TAG_namespace ? scope_at(&child, address, depth + 1) : 0;

		if (inner || (holds && is_code))
			return inner ?: dwarf_dieoffset(&child);
	} while (dwarf_siblingof(&child, &child) == 0);
	return 0;
}

/* Rows come by address, so a scope's first is where the line begins in it. */
static void take_row(struct line_search *search, Dwarf_Die *unit, Dwarf_Line *row)
{
	bool is_statement = false, ends = true;
	Dwarf_Addr address = 0;
	uint64_t offset;
	int number = 0;

	dwarf_linebeginstatement(row, &is_statement);
	dwarf_lineendsequence(row, &ends);
	dwarf_lineaddr(row, &address);
	dwarf_lineno(row, &number);
	/* Code that the linker dropped counts from 0, where no function of the unit is. */
	if (!is_statement || ends || number <= 0 ||
	    !segments_offset_of(&search->segments, address, &offset))
		return;

	uint64_t line = (uint64_t)number;

	if (line < search->line)
		search->before = MAX(search->before, line);
	if (line > search->line)
		search->after = MIN(search->after ?: line, line);
	if (line != search->line || flat_map_get(&search->offsets, offset))
		return;

	uint64_t scope = scope_at(unit, address, 0) ?: dwarf_dieoffset(unit);

	if (flat_map_get(&search->scopes, scope))
		return;
	flat_map_put(&search->scopes, scope, 1);
	flat_map_put(&search->offsets, offset, 1);
	VECTOR_PUSH(search->sites, (struct probe_site){.offset = offset});
}

/* A dropped function's rows can reach into real code, where a probe would break an instruction. */
static uint64_t end_of_dropped_code(Dwarf_Die *unit)
{
	Dwarf_Addr base, start, end;
	uint64_t last = 0;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(unit, at, &base, &start, &end)) > 0;)
		if (start <= 1)
			last = MAX(last, end);
	return last;
}

static void search_unit(struct line_search *search, Dwarf_Die *unit)
{
	uint64_t dropped = end_of_dropped_code(unit);
	const char *last_name = NULL;
	bool wanted = false;
	Dwarf_Lines *rows;
	size_t count;

	if (dwarf_diename(unit))
		strings_add(&search->names, basename(dwarf_diename(unit)));
	if (dwarf_getsrclines(unit, &rows, &count) != 0)
		return;
	for (size_t i = 0; i < count; i++) {
		Dwarf_Line *row = dwarf_onesrcline(rows, i);
		const char *name = dwarf_linesrc(row, NULL, NULL);
		Dwarf_Addr address = 0;

		if (name != last_name)
			wanted = is_wanted_file(search, unit, last_name = name);
		if (wanted && dwarf_lineaddr(row, &address) == 0 && address >= dropped)
			take_row(search, unit, row);
	}
}

static struct error *explain_file(const struct line_search *search)
{
	struct error *error = error_new(ERROR_INVALID_OPTION,
					"It has no code from a source file '%s'.", search->file);
	const char *nearest =
		text_nearest(basename(search->file), (const char *const *)search->names.items,
			     search->names.count);

	return nearest ? error_hint(error, "Did you mean '%s'?", nearest) : error;
}

static struct error *explain_line(const struct line_search *search)
{
	struct error *error = error_new(ERROR_INVALID_OPTION, "Line %" PRIu64 " of %s has no code.",
					search->line, search->path);

	if (search->before && search->after)
		return error_hint(error,
				  "The nearest lines that do are %" PRIu64 " and %" PRIu64 ".",
				  search->before, search->after);
	if (search->before || search->after)
		return error_hint(error, "The nearest line that does is %" PRIu64 ".",
				  search->before ?: search->after);
	return error;
}

static Dwarf *open_dwarf(Elf *elf)
{
	GElf_Shdr header;

	return elf && section_find(elf, ".debug_line", &header)
		       ? dwarf_begin_elf(elf, DWARF_C_READ, NULL)
		       : NULL;
}

struct error *line_find_sites(Elf *elf, Elf *debug, const char *file, uint64_t line,
			      struct probe_sites *out)
{
	AUTO(dwarf_end) Dwarf *dwarf = open_dwarf(elf) ?: open_dwarf(debug);
	AUTO_CLEAR(line_search_clear)
	struct line_search search = {.file = file, .line = line, .sites = out};
	Dwarf_Die unit;

	if (!dwarf)
		return error_hint(error_new(ERROR_INVALID_OPTION, "It has no line table."),
				  "Compile it with -g, or install its debug file.");
	segments_read(elf, &search.segments);
	for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;)
		if (dwarf_tag(&unit) == DW_TAG_compile_unit ||
		    dwarf_tag(&unit) == DW_TAG_skeleton_unit)
			search_unit(&search, &unit);
	if (!search.path)
		return explain_file(&search);
	if (search.other_path)
		return error_hint(error_new(ERROR_INVALID_OPTION, "'%s' is ambiguous.", file),
				  "Give more of its path: %s or %s.", search.path,
				  search.other_path);
	return out->count ? NULL : explain_line(&search);
}
