#include "common/syscalls/selection.h"

#include "common/base/text.h"
#include "common/syscalls/signature.h"

#include <fnmatch.h>

#define SEPARATORS ", \t"
#define WORDS_MAX 512

/* A class is the calls that have an argument of some form, and those that match a pattern. */
static const struct {
	const char *name;
	int form; /* or -1 */
	const char *pattern;
} classes[] = {
	{"%file", FORM_PATH, ""},
	{"%desc", FORM_DESCRIPTOR,
	 "@(open*|creat|*at|*at2|*at64|statx|pipe*|socket*|*poll*|*select*|*fd|*fd2|*fd_*|close_"
	 "range)"},
	{"%network", FORM_SOCKET_ADDRESS,
	 "@(socket|socketpair|listen|accept*|get@(sock|peer)name|?etsockopt|shutdown|send?(file*|*"
	 "msg)|recv*)"},
	{"%process", -1, "@(clone*|fork|vfork|execve*|exit*|wait*|kill|t*kill|pidfd_send_signal)"},
	{"%memory", -1,
	 "@(brk|mmap*|munmap|mremap|*mprotect|madvise|m*lock*|msync|mincore|mbind|*mempolicy|shm@("
	 "at|dt))"},
	{"%signal", -1, "@(?(rt_)sig*|kill|t*kill|pause|pidfd_send_signal)"},
};

static bool has_form(struct syscall_abi abi, const char *name, int form)
{
	struct syscall_signature signature = syscall_signature_of(abi, name);

	for (size_t i = 0; i < signature.count; i++)
		if ((int)signature.arguments[i].type->form == form)
			return true;
	return false;
}

static bool word_has(const char *word, struct syscall_abi abi, const char *name)
{
	for (size_t i = 0; *word == '%' && i < ARRAY_SIZE(classes); i++)
		if (text_equal(word, classes[i].name))
			return fnmatch(classes[i].pattern, name, FNM_EXTMATCH) == 0 ||
			       has_form(abi, name, classes[i].form);
	return text_equal(word, "all") || fnmatch(word, name, 0) == 0;
}

/* A "!" holds for the rest of the list. Where it comes first, all other calls are chosen. */
bool syscall_selection_has(const char *selection, struct syscall_abi abi, const char *name)
{
	AUTO_FREE char *copy = xstrdup(selection);
	bool chosen = !*copy || *copy == '!', negated = false;

	for (char *rest = copy, *word; name && (word = strsep(&rest, SEPARATORS));) {
		negated |= *word == '!';
		if (word_has(word + (*word == '!'), abi, name))
			chosen = !negated;
	}
	return chosen;
}

bool syscall_selection_needs(const char *selection, struct syscall_abi abi, const char *name)
{
	for (uint64_t i = 1; text_equal(name, "socketcall") && socketcall_name(i); i++)
		if (syscall_selection_has(selection, abi, socketcall_name(i)))
			return true;
	return syscall_selection_has(selection, abi, name);
}

static struct error *check_word(const char *word, const struct strings *names)
{
	if (text_equal(word, "all"))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		if (text_equal(word, classes[i].name))
			return NULL;
	VECTOR_EACH(name, names)
		if (!strchr(word, '/') && fnmatch(word, *name, 0) == 0)
			return NULL;

	const char *nearest = text_nearest(word, (const char *const *)names->items, names->count);
	struct error *error = error_new(ERROR_INVALID_OPTION, "'%s' is no system call.", word);

	if (nearest && *word != '%')
		return error_hint(error, "Did you mean '%s'?", nearest);
	return error_hint(error, "Give names, globs, or the classes %%file, %%desc, %%network, "
				 "%%process, %%memory and %%signal.");
}

struct error *syscall_selection_check(const char *selection)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	AUTO_FREE char *copy = xstrdup(selection);
	size_t words = 0;

	for (int i = 0; *selection && i < 2 * SYSCALL_NUMBERS; i++) {
		char *name = syscall_name(syscall_abi_of(NULL, i >= SYSCALL_NUMBERS),
					  i % SYSCALL_NUMBERS);

		if (name)
			VECTOR_PUSH(&names, name);
	}
	for (char *rest = copy, *word; (word = strsep(&rest, SEPARATORS));) {
		if (++words > WORDS_MAX)
			return error_new(ERROR_INVALID_OPTION, "At most %d calls can be listed.",
					 WORDS_MAX);
		if (*word)
			TRY(check_word(word + (*word == '!'), &names));
	}
	return NULL;
}

static bool is_needed(const char *selection, int number)
{
	for (int compat = 0; compat < 2; compat++) {
		struct syscall_abi abi = syscall_abi_of(NULL, compat);
		AUTO_FREE char *name = syscall_name(abi, number);

		/* An exec ends the other calls of its process, and can change its numbers. */
		if (text_equal(name, "execve") ||
		    ((name || !compat) && syscall_selection_needs(selection, abi, name)))
			return true;
	}
	return false;
}

char *syscall_selection_filter(const char *selection)
{
	struct syscall_abi native = syscall_abi_of(NULL, false);
	struct buffer filter = {0};

	for (int first = 0; first < SYSCALL_NUMBERS; first++) {
		int last = first - 1;

		while (last + 1 < SYSCALL_NUMBERS && is_needed(selection, last + 1))
			last++;
		if (last >= first)
			buffer_printf(&filter, "%s(id>=%d&&id<=%d)", filter.size ? "||" : "", first,
				      last);
		first = last + 1;
	}
	/* A return from a signal handler leaves with the number -1. */
	if (syscall_selection_has(selection, native, "rt_sigreturn") ||
	    syscall_selection_has(selection, native, "sigreturn"))
		buffer_add_text(&filter, "||id<0");
	if (syscall_selection_has(selection, native, NULL))
		buffer_printf(&filter, "||id>=%d", SYSCALL_NUMBERS);
	return buffer_take(&filter);
}
