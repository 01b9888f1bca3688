#include "daemon/config/config_syntax.h"

#include "common/base/text.h"

#include <ctype.h>
#include <ini.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0"

struct reading {
	const struct config_listener *listener;
	const char *path;
	const char *at, *end; /* what inih has not been given yet */
	int line;	      /* the last one that it was given */
	struct error *error;
};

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

static char *present_place(const struct reading *reading)
{
	return xasprintf("%s:%d", reading->path, reading->line);
}

static struct error *take_heading(struct reading *reading, const char *line)
{
	AUTO_FREE char *place = present_place(reading);
	AUTO_FREE char *title = xstrdup(line + 1);
	char *closing = strchr(title, ']');

	if (!closing)
		return error_new(ERROR_INVALID_OPTION, "'%s' lacks its ']'.", line);
	if (!is_blank_or_comment(closing + 1))
		return error_new(ERROR_INVALID_OPTION, "Only a comment may follow the ']' in '%s'.",
				 line);
	*closing = '\0';
	return reading->listener->section(reading->listener->context, text_trim(title), place);
}

/* Text pasted from a web page has spaces that only look like spaces. Quotes keep them. */
static void plain_spaces(char *line)
{
	const char *quote = line + strcspn(line, "\"'");

	for (char *at = line; (at = strstr(at, NO_BREAK_SPACE)) && at < quote;)
		memset(at, ' ', strlen(NO_BREAK_SPACE));
}

/*
 * Hands inih one line, whichever way it ends. Headings are taken here, since inih cuts them at 49
 * bytes and says nothing of an empty section.
 */
static char *next_line(char *line, int room, void *context)
{
	struct reading *reading = context;
	size_t length = 0;

	if (reading->error || reading->at == reading->end)
		return NULL;
	reading->line++;
	while (reading->at < reading->end && *reading->at != '\n' && *reading->at != '\r' &&
	       length + 1 < (size_t)room)
		line[length++] = *reading->at++;
	line[length] = '\0';
	while (reading->at < reading->end && *reading->at == '\r' &&
	       memchr(reading->at, '\n', MIN((size_t)(reading->end - reading->at), 3U)))
		reading->at++;
	if (reading->at < reading->end)
		reading->at++;

	if (strlen(line) != length) {
		reading->error = error_hint(error_new(ERROR_INVALID_OPTION, "It holds a NUL byte."),
					    "Save the file as UTF-8 text, not UTF-16.");
		return NULL;
	}
	plain_spaces(line);

	/* Files that were joined have a mark in the middle. */
	const char *content = text_trim(line + (text_after(line, BYTE_ORDER_MARK) ? 3 : 0));

	if (*content == '[') {
		reading->error = take_heading(reading, content);
		content = "";
	}
	return memmove(line, content, strlen(content) + 1);
}

static int take_setting(void *context, __attribute__((unused)) const char *section, const char *key,
			const char *value)
{
	struct reading *reading = context;
	AUTO_FREE char *copy = xstrdup(value);
	AUTO_FREE char *place = present_place(reading);
	char *bare = NULL;

	reading->error = config_syntax_unwrap(copy, &bare);
	if (!reading->error)
		reading->error =
			reading->listener->setting(reading->listener->context, key, bare, place);
	return !reading->error;
}

struct error *config_syntax_read(const char *path, const char *text, size_t size,
				 const struct config_listener *listener)
{
	struct reading reading = {
		.listener = listener, .path = path, .at = text, .end = text + size};

	/* By default inih splits a line at 200 bytes, and sees comments inside quotes. */
	ini_use_stack = false;
	ini_initial_alloc = ini_max_line = (int)size + 3;
	ini_allow_inline_comments = false;
	ini_stop_on_first_error = true;

	if (ini_parse_stream(next_line, &reading, take_setting, &reading) && !reading.error)
		reading.error = error_hint(
			error_new(ERROR_INVALID_OPTION, "The line is neither 'KEY = VALUE' nor a "
							"[section]."),
			"A comment starts with '#', and a switch is written 'all = yes'.");
	return error_context(reading.error, "%s:%d", path, reading.line);
}
