#include "common/binaries/jit.h"

#include "common/base/text.h"

bool jit_path_is_dump(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *pid = slash ? text_after(slash, "/jit-") : NULL;
	size_t digits = pid ? strspn(pid, "0123456789") : 0;

	return digits &&
	       (text_equal(pid + digits, ".dump") || text_equal(pid + digits, ".dump (deleted)"));
}

bool jit_module_is_claim(const struct module *module)
{
	return module->kind == MODULE_OTHER && (text_equal(module->path, JIT_CLAIM_MAP) ||
						text_equal(module->path, JIT_CLAIM_DUMP));
}

bool jit_module_is_dump(const struct module *module)
{
	return jit_path_is_dump(module->path) || text_equal(module->path, JIT_CLAIM_DUMP);
}
