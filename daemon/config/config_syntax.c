#include "daemon/config/config_syntax.h"

#include "common/base/text.h"

#include <ctype.h>

#define NO_BREAK_SPACE "\xc2\xa0"

static bool starts_comment(char character)
{
	return character == '#' || character == ';';
}

static bool is_blank_or_comment(const char *text)
{
	text += strspn(text, " \t");
	return !*text || starts_comment(*text);
}

/* A comment follows white space, and is outside the strings that a filter may hold. */
static void cut_comment(char *text)
{
	for (char *at = text; *at; at++) {
		char *closing = *at == '"' ? strchr(at + 1, '"') : NULL;

		if (closing) {
			at = closing;
		} else if (starts_comment(*at) && (at == text || isspace((unsigned char)at[-1]))) {
			*at = '\0';
			return;
		}
	}
}

struct error *config_syntax_unwrap(char *text, char **ret)
{
	text = text_trim(text);
	if (text_after(text, "\u201c") || text_after(text, "\u2018"))
		return error_hint(error_new(ERROR_INVALID_OPTION, "%s has curly quotes.", text),
				  "Use \" or ', or no quotes.");
	if (*text != '"' && *text != '\'') {
		cut_comment(text);
		*ret = text_trim(text);
		return NULL;
	}
	for (char *closing = text; (closing = strchr(closing + 1, *text));)
		if (is_blank_or_comment(closing + 1)) {
			*closing = '\0';
			*ret = text + 1;
			return NULL;
		}
	return error_new(ERROR_INVALID_OPTION,
			 "%s does not end with the quote that it starts with.", text);
}

static struct error *take_heading(const struct config_listener *listener, char *line,
				  const char *place)
{
	char *closing = strchr(line, ']');

	if (!closing)
		return error_new(ERROR_INVALID_OPTION, "'%s' lacks its ']'.", line);
	if (!is_blank_or_comment(closing + 1))
		return error_new(ERROR_INVALID_OPTION, "Only a comment may follow the ']' in '%s'.",
				 line);
	*closing = '\0';
	return listener->section(listener->context, text_trim(line + 1), place);
}

static struct error *take_setting(const struct config_listener *listener, char *line,
				  const char *place)
{
	char *separator = strpbrk(line, "=:"), *value = NULL;

	if (!separator)
		return error_hint(
			error_new(ERROR_INVALID_OPTION, "The line is neither 'KEY = VALUE' nor a "
							"[section]."),
			"A comment starts with '#', and a switch is written 'all = yes'.");
	*separator = '\0';
	TRY(config_syntax_unwrap(separator + 1, &value));
	return listener->setting(listener->context, text_trim(line), value, place);
}

/* Text pasted from a web page has spaces that only look like spaces. Quotes keep them. */
static void plain_spaces(char *line)
{
	const char *quote = line + strcspn(line, "\"'");

	for (char *at = line; (at = strstr(at, NO_BREAK_SPACE)) && at < quote;)
		memset(at, ' ', strlen(NO_BREAK_SPACE));
}

static struct error *take_line(const struct config_listener *listener, const char *text,
			       size_t length, const char *place)
{
	AUTO_FREE char *copy = xstrndup(text, length);
	char *line = copy;

	if (strlen(line) != length)
		return error_hint(error_new(ERROR_INVALID_OPTION, "It holds a NUL byte."),
				  "Save the file as UTF-8 text, not UTF-16.");
	plain_spaces(line);
	/* Files that were joined have a mark in the middle. */
	for (line = text_trim(line); text_after(line, BYTE_ORDER_MARK);)
		line = text_trim(line + strlen(BYTE_ORDER_MARK));
	if (is_blank_or_comment(line))
		return NULL;
	return *line == '[' ? take_heading(listener, line, place)
			    : take_setting(listener, line, place);
}

/* A line ends with LF, CR, CRLF, or the CRCRLF of a file that was converted twice. */
static const char *skip_line_end(const char *at, const char *end)
{
	while (at < end && *at == '\r' && memchr(at, '\n', MIN((size_t)(end - at), 3U)))
		at++;
	return at < end ? at + 1 : end;
}

struct error *config_syntax_read(const char *path, const char *text, size_t size,
				 const struct config_listener *listener)
{
	const char *end = text + size;

	for (int number = 1; text < end; number++) {
		AUTO_FREE char *place = xasprintf("%s:%d", path, number);
		const char *past = text;

		while (past < end && *past != '\n' && *past != '\r')
			past++;
		TRY(error_context(take_line(listener, text, (size_t)(past - text), place), "%s",
				  place));
		text = skip_line_end(past, end);
	}
	return NULL;
}
