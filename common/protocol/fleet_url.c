#include "common/protocol/fleet_url.h"

#include "common/base/text.h"

#include <strings.h>

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-"
#define DATABASE_LENGTH_MAX 128

static struct error *refuse(const char *fault)
{
	return error_hint(error_new(ERROR_INVALID_OPTION, "The fleet's URL %s.", fault),
			  "Write it as http[s]://HOST:PORT/DATABASE.");
}

static bool is_host_and_port(const char *text)
{
	bool bracketed = *text == '[';
	const char *end = bracketed ? text + 1 + strspn(text + 1, WORD_CHARACTERS ".:%")
				    : text + strspn(text, WORD_CHARACTERS ".");
	uint64_t port;

	if (end == text || (bracketed && *end++ != ']'))
		return false;
	return !*end || (*end == ':' && text_to_u64(end + 1, &port) && port && port <= UINT16_MAX);
}

struct error *fleet_url_parse(const char *text, struct fleet_url *ret)
{
	if (strpbrk(text, "@?"))
		return error_hint(
			error_new(ERROR_INVALID_OPTION,
				  "The fleet's URL must hold no user, password or parameters."),
			"Put USER:PASSWORD in a file, and name that with fleet-credentials.");
	if (strncasecmp(text, "http://", 7) != 0 && strncasecmp(text, "https://", 8) != 0)
		return refuse("does not start with http:// or https://");

	const char *host = strchr(text, ':') + 3, *slash = strchrnul(host, '/');
	const char *database = slash + (*slash == '/');
	size_t length = strspn(database, WORD_CHARACTERS);
	AUTO_FREE char *authority = xstrndup(host, (size_t)(slash - host));

	if (!is_host_and_port(authority))
		return refuse("has no valid host and port");
	if (!*database)
		return refuse("names no database");
	if (!length || length > DATABASE_LENGTH_MAX ||
	    (database[length] && !text_equal(database + length, "/")))
		return refuse("must end in a database's name, of letters, digits, '_' and '-'");
	*ret = (struct fleet_url){xstrndup(text, (size_t)(slash - text)),
				  xstrndup(database, length)};
	return NULL;
}

void fleet_url_clear(struct fleet_url *url)
{
	free(MOVE(url->server));
	free(MOVE(url->database));
}
