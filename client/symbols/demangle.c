#include "client/symbols/demangle.h"

#include "client/symbols/cpp_demangle.h"
#include "client/symbols/rust_demangle.h"
#include "common/base/buffer.h"
#include "common/base/units.h"

#include <setjmp.h>

/* Keeps out the rest of libiberty, whose allocators have the names of ours. */
#define LIBIBERTY_H
#include <libiberty/demangle.h>

/* Back-references let a short name expand without bound. */
#define DEMANGLED_SIZE_MAX (64 * KIB)

struct demangling {
	struct buffer text;
	jmp_buf too_long;
};

typedef int demangler(const char *name, int options, demangle_callbackref add, void *context);

bool name_is_mangled(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static void add_piece(const char *piece, size_t size, void *context)
{
	struct demangling *demangling = context;

	if (demangling->text.size + size > DEMANGLED_SIZE_MAX)
		longjmp(demangling->too_long, 1);
	buffer_add(&demangling->text, piece, size);
}

static bool try_demangler(demangler *demangle, const char *name, struct demangling *demangling)
{
	demangling->text.size = 0;
	if (setjmp(demangling->too_long))
		return false;
	return demangle(name, DMGL_NO_OPTS, add_piece, demangling) && demangling->text.size;
}

static bool print_parsed(const struct cpp_name *name, struct demangling *demangling)
{
	demangling->text.size = 0;
	if (setjmp(demangling->too_long))
		return false;
	return cpp_name_print(name, add_piece, demangling);
}

static bool demangle_any(const char *name, struct demangling *demangling)
{
	if (name[1] == 'R')
		return rust_v0_demangle(name, DEMANGLED_SIZE_MAX, &demangling->text) &&
		       demangling->text.size;
	/* Rust's older names are valid C++ ones, so it goes first. */
	if (try_demangler(rust_demangle_callback, name, demangling) ||
	    try_demangler(cplus_demangle_v3_callback, name, demangling))
		return true;

	struct cpp_name *parsed = cpp_name_parse(name);
	bool printed = parsed && print_parsed(parsed, demangling);

	cpp_name_free(parsed);
	return printed;
}

char *name_demangle(const char *name)
{
	struct demangling demangling = {0};
	AUTO_FREE char *bare = NULL;
	const char *suffix; /* "@plt", or a version */

	if (!name_is_mangled(name))
		return NULL;
	suffix = strchrnul(name, '@');
	bare = xstrndup(name, (size_t)(suffix - name));
	if (!demangle_any(bare, &demangling)) {
		buffer_clear(&demangling.text);
		return NULL;
	}
	buffer_add_text(&demangling.text, suffix);
	return buffer_take(&demangling.text);
}
