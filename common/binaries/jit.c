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
