#include "client/recording/code_tables.h"

struct code_tables *code_tables_new(const struct reading_options *options)
{
	struct code_tables *code = NEW(struct code_tables);

	code->modules = module_set_new(&(struct module_hooks){.keep_unused = true});
	code->symbols = symbols_new(&(struct symbol_options){
		.binaries = &options->binaries,
		.symfs = options->symfs,
		.no_download = options->no_download,
		.no_inline = options->no_inline,
	});
	code->chains = chain_finder_new(code->symbols);
	code->locator = locator_new(code->symbols);
	return code;
}

void code_tables_refresh(struct code_tables *code)
{
	symbols_forget_jit(code->symbols);
	locator_free(code->locator);
	code->locator = locator_new(code->symbols);
}

void code_tables_free(struct code_tables *code)
{
	locator_free(code->locator);
	chain_finder_free(code->chains);
	symbols_free(code->symbols);
	module_set_free(code->modules);
	bundles_clear(&code->bundles);
	free(code);
}
