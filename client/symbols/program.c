#include "client/symbols/program.h"

#include "client/symbols/debug_info.h"
#include "client/symbols/elf_symbols.h"
#include "client/symbols/input_file.h"
#include "client/symbols/plt.h"
#include "common/base/text.h"
#include "common/binaries/go_table.h"

#define DELETED_SUFFIX " (deleted)"

struct program {
	struct search *search;
	struct wanted wanted;
	char *path;
	struct binary_files files;
	bool searched, asked_for[DOWNLOAD_SOURCE], has_table, has_stripped_table;
	struct elf_image *mini_debug_info, *supplement;
	struct symbol_table table, stripped_table;
	struct plt plt;
	bool looked_for_go;
	struct go_table go;
	struct split_files split_files;
	struct debug_info *debug_info;
};

struct program *program_new(struct search *search, const struct module *module)
{
	struct program *program = NEW(struct program);

	program->search = search;
	program->path = xstrdup(module->path);
	if (text_ends_with(program->path, DELETED_SUFFIX))
		program->path[strlen(program->path) - strlen(DELETED_SUFFIX)] = '\0';
	program->wanted = (struct wanted){module, program->path, module->build_id};
	return program;
}

void program_free(struct program *program)
{
	if (!program)
		return;
	debug_info_free(program->debug_info);
	plt_clear(&program->plt);
	symbol_table_clear(&program->table);
	symbol_table_clear(&program->stripped_table);
	split_files_clear(&program->split_files);
	elf_image_free(program->mini_debug_info);
	elf_image_free(program->supplement);
	binary_files_clear(&program->files);
	free(program->path);
	free(program);
}

const struct wanted *program_identity(const struct program *program)
{
	return &program->wanted;
}

void program_note_missing(struct program *program)
{
	search_note_missing(program->search, program->path, &program->wanted.id,
			    program->files.other_at_path ? "another file is there now" : NULL);
}

/* `role` is a field of the program's files. */
static const struct elf_image *find_file(struct program *program, struct elf_image *const *role,
					 enum download_kind kind)
{
	if (!program->searched)
		search_binary(program->search, &program->wanted, &program->files);
	program->searched = true;
	if (!*role && !program->asked_for[kind]) {
		program->asked_for[kind] = true;
		search_download(program->search, &program->wanted, kind, &program->files);
	}
	return *role;
}

const struct elf_image *program_code(struct program *program)
{
	return find_file(program, &program->files.code, DOWNLOAD_EXECUTABLE);
}

const struct elf_image *program_debug(struct program *program)
{
	return find_file(program, &program->files.debug, DOWNLOAD_DEBUG_INFO);
}

const struct elf_image *program_symbols(struct program *program)
{
	return find_file(program, &program->files.symbols, DOWNLOAD_DEBUG_INFO)
		       ?: program_code(program);
}

static void check_symbols(const struct elf_image *image, bool whole)
{
	if (!whole)
		input_file_warn(image->path, "has a damaged symbol table, so names are missing");
}

static void read_table(struct program *program)
{
	const struct elf_image *image = program_symbols(program);

	if (image && image->symtab_size)
		check_symbols(image, elf_symbols_read(image, &program->table));
	symbol_table_finish(&program->table);
	program->has_table = true;
}

/* What stripping leaves: the loader's symbols, and MiniDebugInfo for those that it lacks. */
static void read_stripped_table(struct program *program, const struct elf_image *image)
{
	struct cursor packed = elf_image_section_bytes(image, ".gnu_debugdata");
	struct symbol_table *table = &program->stripped_table;

	check_symbols(image, elf_symbols_read_dynamic(image, table));
	program->mini_debug_info = packed.left ? elf_image_unpack(packed, image->path) : NULL;
	if (program->mini_debug_info)
		check_symbols(image, elf_symbols_read(program->mini_debug_info, table));
	else if (packed.left)
		input_file_warn(image->path, "has damaged MiniDebugInfo, so names are missing");
	symbol_table_finish(table);
	program->has_stripped_table = true;
}

/* A .symtab may have been stripped in part, so the other tables fill its gaps. */
static const struct symbol *find_symbol(struct program *program, uint64_t address)
{
	if (!program->has_table)
		read_table(program);

	const struct symbol *symbol = symbol_table_find(&program->table, address), *other;

	if ((symbol && symbol->sized) || !program->files.code)
		return symbol;
	if (!program->has_stripped_table)
		read_stripped_table(program, program->files.code);
	other = symbol_table_find(&program->stripped_table, address);
	return other && (!symbol || other->sized) ? other : symbol;
}

/* Go's own table comes first, so that names are the same as in its tools, stripped or not. */
static bool find_go_function(struct program *program, uint64_t address, struct go_function *ret)
{
	if (!program->looked_for_go && program_code(program))
		go_table_open(program->files.code->elf, &program->go);
	program->looked_for_go = true;
	return program->go.function_count && go_table_find(&program->go, address, ret);
}

static void add_go_places(const struct go_table *table, const struct go_function *function,
			  uint64_t address, struct source_places *out)
{
	struct go_frames frames = {0};

	go_table_frames(table, function, address, &frames);
	VECTOR_EACH(frame, &frames)
		VECTOR_PUSH(out, (struct source_place){.function = frame->function,
						       .file = frame->file,
						       .line = frame->line,
						       .start_line = frame->start_line});
	VECTOR_CLEAR(&frames);
}

struct function_extent program_find_function(struct program *program, uint64_t address)
{
	const struct symbol *symbol;
	const struct elf_image *code;
	struct function_extent extent = {0};
	struct go_function go;

	if (find_go_function(program, address, &go))
		return (struct function_extent){go.name, go.start, go.end - go.start};
	symbol = find_symbol(program, address);
	code = program->files.code;
	if (code && !(symbol && symbol->sized)) {
		const struct symbol *stub = plt_find(
			&program->plt, code,
			program->table.symbols.count ? &program->table : &program->stripped_table,
			address);

		if (stub)
			symbol = stub;
		/* A label with no size does not reach into the next function. */
		else if (elf_function_extent(code, address, &extent.start, &extent.size) &&
			 (!symbol || symbol->start < extent.start))
			return extent;
	}
	if (!symbol)
		return (struct function_extent){.start = address};
	return (struct function_extent){symbol->name, symbol->start, symbol->end - symbol->start};
}

/* Beside the program, beside its debug file, and in each --binaries directory. */
static void list_split_places(struct program *program, const struct elf_image *debug)
{
	const struct search *search = program->search;
	struct split_files *files = &program->split_files;
	AUTO_FREE char *own = xasprintf("%s%s", search->symfs, program->path);

	files->search = search;
	files->program = &program->wanted;
	for (size_t i = 0; i < search->given_count; i++)
		strings_add(&files->directories, search->directories.items[i]);
	VECTOR_PUSH(&files->directories, xasprintf("%.*s.", (int)(basename(own) - own), own));
	VECTOR_PUSH(&files->directories,
		    xasprintf("%.*s.", (int)(basename(debug->path) - debug->path), debug->path));
	VECTOR_PUSH(&files->directories, xasprintf("%s/", search->symfs));
	VECTOR_EACH(directory, &files->directories)
		VECTOR_PUSH(&files->packages, xasprintf("%s/%s.dwp", *directory, basename(own)));
	VECTOR_PUSH(&files->packages, xasprintf("%s.dwp", debug->path));
	VECTOR_PUSH(&files->packages,
		    xasprintf("%s/usr/lib/debug%s.dwp", search->symfs, program->path));
}

void program_find_source(struct program *program, uint64_t address, struct source_places *out)
{
	struct go_function go;

	if (find_go_function(program, address, &go)) {
		add_go_places(&program->go, &go, address, out);
		return;
	}
	if (!program->debug_info) {
		const struct elf_image *debug = program_debug(program);
		const char *link;
		struct build_id id;

		if (!debug)
			return;
		if (debug_info_supplement(debug, &link, &id))
			program->supplement = search_supplement(program->search, debug, link, id);
		list_split_places(program, debug);
		program->debug_info =
			debug_info_open(debug, program->supplement, &program->split_files);
	}
	debug_info_find(program->debug_info, address, out);
}
