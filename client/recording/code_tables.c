#include "client/recording/code_tables.h"

#define SPARE_MODULES 64

static void make_tables(struct code_tables *code)
{
	const struct reading_options *options = code->options;

	code->modules = module_set_new(&(struct module_hooks){.keep_unused = true});
	code->symbols = symbols_new(&(struct symbol_options){
		.binaries = &options->binaries,
		.symfs = options->symfs,
		.no_download = options->no_download,
		.no_inline = options->no_inline,
	});
	code->chains = chain_finder_new(code->symbols);
	code->locator = locator_new(code->symbols);
}

static void free_tables(struct code_tables *code)
{
	locator_free(code->locator);
	chain_finder_free(code->chains);
	symbols_free(code->symbols);
	module_set_free(code->modules);
}

struct code_tables *code_tables_new(const struct reading_options *options)
{
	struct code_tables *code = NEW(struct code_tables);

	code->options = options;
	make_tables(code);
	return code;
}

void code_tables_reset(struct code_tables *code)
{
	free_tables(code);
	make_tables(code);
	code->module_count = 0;
}

/* They may hold twice what the largest query has brought, so that starting afresh stays rare. */
static void limit_growth(struct code_tables *code)
{
	size_t count = module_set_count(code->modules);

	code->most_added = MAX(code->most_added, count - code->module_count);
	code->module_count = count;
	if (count > 2 * code->most_added + SPARE_MODULES)
		code_tables_reset(code);
}

void code_tables_refresh(struct code_tables *code)
{
	code->used = false;
	symbols_forget_jit(code->symbols);
	limit_growth(code);
	locator_free(code->locator);
	code->locator = locator_new(code->symbols);
}

void code_tables_free(struct code_tables *code)
{
	free_tables(code);
	bundles_clear(&code->bundles);
	free(code);
}
