#include "common/protocol/trigger.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/perfdata/trigger_note.h"

#include <ctype.h>

static struct error *lacks(const char *what)
{
	return error_new(ERROR_INVALID_OPTION, "it lacks %s.", what);
}

static struct error *parse_function(char *text, struct trigger_spec *spec)
{
	if (text[0] == '/') {
		/* It ends at the last single colon. C++ has them in pairs, or in "[abi:cxx11]". */
		char *end = NULL;

		for (char *at = text + 1; *at && !text_after(at, "[abi:"); at++)
			if (at[0] == ':' && at[-1] != ':' && at[1] != ':')
				end = at;
		if (!end)
			return lacks("a symbol after the path");
		spec->path = xstrndup(text, (size_t)(end - text));
		text = end + 1;
	} else if (text[strcspn(text, "/:")] == '/' && strchr(text, ':')) {
		return error_new(ERROR_INVALID_OPTION, "its path does not start with '/'.");
	}
	spec->symbol = xstrdup(text_trim(text));
	return *spec->symbol ? NULL : lacks("a symbol");
}

/* Cuts the text at its last '>', and returns what follows. */
static char *take_threshold(char *text)
{
	char *mark = strrchr(text, '>');

	if (!mark)
		return NULL;
	*mark = '\0';
	return text_trim(mark + 1);
}

/* PATH:PROVIDER:START..END */
static struct error *parse_usdt_pair(const char *text, struct trigger_spec *spec)
{
	const char *colon = strchr(text, ':'), *dots = colon ? strstr(colon, "..") : NULL;

	if (*text != '/')
		return error_new(ERROR_INVALID_OPTION, "its path does not start with '/'.");
	if (!dots || dots[-1] == ':' || !dots[2] || strpbrk(colon, ", \t\n{}"))
		return lacks("two probes with '..' between them");

	const char *end = dots + 2;
	const char *shared = strchr(end, ':') ? colon : memrchr(text, ':', (size_t)(dots - text));

	spec->usdt_pair = xasprintf("usdt:%.*s,usdt:%.*s:%s", (int)(dots - text), text,
				    (int)(shared - text), text, end);
	return NULL;
}

static struct error *parse_slow(char *text, struct trigger_spec *spec)
{
	const char *threshold = take_threshold(text);

	if (!threshold)
		return lacks("'>' and a duration");
	TRY(duration_parse(threshold, &spec->threshold));
	if (text_after(text, "usdt:") && text[strlen("usdt:")] != ':')
		return parse_usdt_pair(text_trim(text + strlen("usdt:")), spec);
	return parse_function(text, spec);
}

static struct error *parse_event(char *text, struct trigger_spec *spec)
{
	spec->event = xstrdup(text);
	return *text ? NULL : lacks("an event");
}

static struct error *parse_pressure(char *text, struct trigger_spec *spec)
{
	static const char *const resources[] = {"cpu", "memory", "io"};
	const char *threshold = take_threshold(text);
	char *end;

	for (size_t i = 0; i < ARRAY_SIZE(resources); i++)
		if (text_equal(text_trim(text), resources[i]))
			spec->resource = resources[i];
	if (!spec->resource)
		return lacks("one of cpu, memory and io");
	if (!threshold || !isdigit((unsigned char)*threshold))
		return lacks("'>' and a percentage");

	double percent = strtod(threshold, &end);

	if (percent >= 100 || !text_equal(text_trim(end), "%"))
		return lacks("a percentage below 100, with its sign");
	spec->threshold = (uint64_t)(percent / 100 * NS_PER_S);
	return NULL;
}

static const struct {
	const char *name;
	struct error *(*parse)(char *argument, struct trigger_spec *spec); /* NULL: takes none */
	const char *form;
} kinds[] = {
	[TRIGGER_FUNCTION] = {"function", parse_function, "function:[/PATH:]SYMBOL"},
	[TRIGGER_SLOW] = {"slow", parse_slow,
			  "'slow:[/PATH:]SYMBOL>20ms' or "
			  "'slow:usdt:/PATH:PROVIDER:START..END>20ms', in quotes"},
	[TRIGGER_EVENT] = {"event", parse_event, "event:EVENT"},
	[TRIGGER_CRASH] = {"crash", NULL, "crash"},
	[TRIGGER_EXIT] = {"exit", NULL, "exit"},
	[TRIGGER_PRESSURE] = {"pressure", parse_pressure, "'pressure:cpu>20%', in quotes"},
};

static struct error *unknown_kind(const char *name)
{
	struct error *error = error_new(ERROR_INVALID_OPTION, "'%s' is no kind of trigger.", name);
	const char *names[ARRAY_SIZE(kinds)];

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		names[i] = kinds[i].name;

	const char *nearest = text_nearest(name, names, ARRAY_SIZE(names));

	return nearest ? error_hint(error, "Did you mean '%s'?", nearest)
		       : error_hint(
				 error,
				 "The kinds are function, slow, event, crash, exit and pressure.");
}

struct error *trigger_parse(const char *text, struct trigger_spec *ret)
{
	AUTO_FREE char *name = xstrndup(text, strcspn(text, ":"));
	const char *rest = text + strlen(name);
	AUTO_FREE char *argument = xstrdup(rest + (*rest == ':'));
	size_t kind = 0;

	*ret = (struct trigger_spec){0};
	if (strlen(text) >= TRIGGER_TEXT_SIZE)
		return error_new(ERROR_INVALID_OPTION, "A trigger can be %d bytes long at most.",
				 TRIGGER_TEXT_SIZE - 1);
	while (kind < ARRAY_SIZE(kinds) && !text_equal(name, kinds[kind].name))
		kind++;
	if (kind == ARRAY_SIZE(kinds))
		return unknown_kind(name);
	ret->kind = (enum trigger_kind)kind;

	struct error *error = NULL;

	if (kinds[kind].parse)
		error = kinds[kind].parse(text_trim(argument), ret);
	else if (*rest)
		error = error_new(ERROR_INVALID_OPTION, "it takes no argument.");
	if (!error)
		return NULL;
	return error_hint(error_context(error, "Can't read the trigger '%s'", text), "Write %s.",
			  kinds[kind].form);
}

void trigger_spec_clear(struct trigger_spec *spec)
{
	free(spec->path);
	free(spec->symbol);
	free(spec->usdt_pair);
	free(spec->event);
	*spec = (struct trigger_spec){0};
}
