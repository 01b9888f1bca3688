#include "common/host/probe_values.h"

#include "common/base/text.h"

#include <ctype.h>
#include <regex.h>

#define BLANKS " \t\r\n"
#define NAME_LENGTH_MAX 24
#define LOADS_MAX 8
#define VALUE_HINT "Write NAME=FETCH[:TYPE], as in text=+0(%%di):string or size=arg2:u32."

#define NUMBER "(0x[0-9a-fA-F]{1,16}|[0-9]{1,20})"
#define IDENTIFIER "[A-Za-z_][A-Za-z0-9_]*"
#define LOAD "^[-+]u?" NUMBER "\\("
#define ARGUMENT "^\\$?arg[1-9][0-9]?$"
#define SOURCE                                                                                     \
	"^(%[a-z0-9_]+|\\$(retval|comm|stack[0-9]{0,4})|\\\\-?" NUMBER "|@\\+?" NUMBER             \
	"|@[A-Za-z_][A-Za-z0-9_.]*([-+]" NUMBER ")?)$"
#define TYPE "^(u?string|[usx](8|16|32|64)(\\[[0-9]{1,2}\\])?|b[0-9]{1,2}@[0-9]{1,2}/(8|16|32|64))$"
/* A C++ name has blanks too, but none of these follows one. */
#define FIRST_VALUE                                                                                \
	"[[:space:]](" IDENTIFIER "=|\\$?arg[0-9]+($|[:[:space:]])|[$%][a-z]|[-+]u?[0-9])"

static bool find(const char *pattern, const char *text, regmatch_t *ret)
{
	regex_t compiled;

	if (regcomp(&compiled, pattern, REG_EXTENDED) != 0)
		abort();

	bool found = regexec(&compiled, text, 1, ret, 0) == 0;

	regfree(&compiled);
	return found;
}

static bool matches(const char *pattern, const char *text)
{
	return find(pattern, text, &(regmatch_t){0});
}

const char *x86_register_of(const char *name)
{
	static const char *const registers[][4] = {
		{"ax", "rax", "eax", "al"},	 {"bx", "rbx", "ebx", "bl"},
		{"cx", "rcx", "ecx", "cl"},	 {"dx", "rdx", "edx", "dl"},
		{"si", "rsi", "esi", "sil"},	 {"di", "rdi", "edi", "dil"},
		{"bp", "rbp", "ebp", "bpl"},	 {"sp", "rsp", "esp", "spl"},
		{"r8", "r8d", "r8w", "r8b"},	 {"r9", "r9d", "r9w", "r9b"},
		{"r10", "r10d", "r10w", "r10b"}, {"r11", "r11d", "r11w", "r11b"},
		{"r12", "r12d", "r12w", "r12b"}, {"r13", "r13d", "r13w", "r13b"},
		{"r14", "r14d", "r14w", "r14b"}, {"r15", "r15d", "r15w", "r15b"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(registers); i++)
		for (size_t j = 0; j < ARRAY_SIZE(registers[i]); j++)
			if (text_equal(name, registers[i][j]))
				return registers[i][0];
	return NULL;
}

const char *probe_values_start(const char *text)
{
	regmatch_t match;

	return find(FIRST_VALUE, text, &match) ? text + match.rm_so : text + strlen(text);
}

bool probe_value_is_text(const struct probe_value *value)
{
	return value->type ? text_ends_with(value->type, "string")
			   : text_equal(value->source, "$comm");
}

static struct error *parse_fetch(char *fetch, struct probe_value *value)
{
	char *source = fetch, *end = fetch + strlen(fetch);
	regmatch_t load;

	for (; find(LOAD, source, &load); source += load.rm_eo) {
		if (*--end != ')')
			return error_new(ERROR_INVALID_OPTION, "It lacks a closing ')'.");
		if (++value->load_count > LOADS_MAX)
			return error_new(ERROR_INVALID_OPTION, "It follows more than %d pointers.",
					 LOADS_MAX);
		*end = '\0';
	}
	value->loads = xstrndup(fetch, (size_t)(source - fetch));
	if (matches(ARGUMENT, source)) {
		value->argument = (unsigned)strtoul(strchr(source, 'g') + 1, NULL, 10);
		return NULL;
	}
	if (!matches(SOURCE, source))
		return error_new(ERROR_INVALID_OPTION,
				 "'%s' is no register, argument, address or constant.", source);

	/* %rdi is what a disassembler prints, and %di what the kernel takes. */
	const char *whole = source[0] == '%' && source[1] == 'r' && !isdigit((uint8_t)source[2])
				    ? x86_register_of(source + 1)
				    : NULL;

	value->source = whole ? xasprintf("%%%s", whole) : xstrdup(source);
	return NULL;
}

/* A register, an argument or $retval goes by its own name. */
static char *implied_name(const struct probe_value *value)
{
	if (value->load_count || (value->source && !strchr("$%", *value->source)))
		return NULL;
	return value->source ? xstrdup(value->source + 1) : xasprintf("arg%u", value->argument);
}

static struct error *check_name(const struct probe_values *values, const struct probe_value *value)
{
	const char *name = value->name;

	if (!name)
		return error_new(ERROR_INVALID_OPTION, "It needs a name.");
	if (!matches("^" IDENTIFIER "$", name) || strlen(name) > NAME_LENGTH_MAX)
		return error_new(ERROR_INVALID_OPTION,
				 "A name is up to %d letters, digits and underscores.",
				 NAME_LENGTH_MAX);
	if (strstr(name, "__") || text_after(name, "common_"))
		return error_new(ERROR_INVALID_OPTION,
				 "A name can't hold '__' or start with 'common_'.");
	VECTOR_EACH(other, values)
		if (other != value && text_equal(other->name, name))
			return error_new(ERROR_INVALID_OPTION, "Another value has that name.");
	return NULL;
}

static struct error *parse_value(const char *word, struct probe_values *out)
{
	AUTO_FREE char *copy = xstrdup(word);
	char *equals = strchr(copy, '='), *type = equals ? equals + 1 : copy;
	char *fetch = strsep(&type, ":");

	VECTOR_PUSH(out, (struct probe_value){
				 .name = equals ? xstrndup(copy, (size_t)(equals - copy)) : NULL,
				 .type = xstrdup(type),
			 });

	struct probe_value *value = VECTOR_LAST(out);

	if (type && !matches(TYPE, type))
		return error_new(ERROR_INVALID_OPTION,
				 "'%s' is no type: they are u8 to u64, s8 to s64, x8 to x64, "
				 "arrays of these, string, ustring and bWIDTH@SHIFT/BITS.",
				 type);
	TRY(parse_fetch(fetch, value));
	value->name = value->name ?: implied_name(value);
	return check_name(out, value);
}

struct error *probe_values_parse(const char *text, struct probe_values *out)
{
	AUTO_FREE char *copy = xstrdup(text);

	for (char *rest = copy, *word; (word = strsep(&rest, BLANKS));) {
		if (*word && out->count == PROBE_VALUES_MAX)
			return error_new(ERROR_INVALID_OPTION, "A probe takes at most %d values.",
					 PROBE_VALUES_MAX);

		struct error *error = *word ? parse_value(word, out) : NULL;

		if (error)
			return error_hint(error_context(error, "The value '%s'", word), VALUE_HINT);
	}
	return NULL;
}

void probe_values_clear(struct probe_values *values)
{
	VECTOR_EACH(value, values) {
		free(value->name);
		free(value->loads);
		free(value->source);
		free(value->type);
	}
	VECTOR_CLEAR(values);
}
