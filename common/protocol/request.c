#include "common/protocol/request.h"

#include "common/base/text.h"
#include "common/protocol/strict_json.h"

static const struct member {
	const char *name;
	enum json_type type;
	const char *expected;
} members[] = {
	{"method", json_type_string, "a string"},
	{"parameters", json_type_object, "an object"},
	{"oneway", json_type_boolean, "true or false"},
	{"more", json_type_boolean, "true or false"},
	{"upgrade", json_type_boolean, "true or false"},
};

static struct error *check_member(const char *name, struct json_object *value)
{
	for (size_t i = 0; i < ARRAY_SIZE(members); i++) {
		if (!text_equal(name, members[i].name))
			continue;
		if (!value || json_object_is_type(value, members[i].type))
			return NULL;
		return error_new(ERROR_INVALID_REQUEST, "'%s' must be %s.", name,
				 members[i].expected);
	}
	/* Varlink leaves names in reverse-domain form to vendors' extensions. */
	if (strchr(name, '.'))
		return NULL;
	return error_hint(error_new(ERROR_INVALID_REQUEST, "A request has no member '%s'.", name),
			  "It has method, parameters, oneway and more.");
}

static struct error *parse_envelope(const char *message, size_t size, struct json_object **ret)
{
	TRY(json_parse_object(message, size, ret));
	json_object_object_foreach(*ret, name, value)
		TRY(check_member(name, value));
	if (!json_get_text(*ret, "method"))
		return error_hint(error_new(ERROR_INVALID_REQUEST, "The request has no 'method'."),
				  "Write it like {\"method\":\"List\"}.");
	if (json_get_bool(*ret, "upgrade"))
		return error_new(ERROR_INVALID_REQUEST, "No method takes 'upgrade'.");
	return NULL;
}

static struct json_object *resolve_method(const char *full_name, enum method_id *ret)
{
	const char *dot = strrchr(full_name, '.');
	AUTO_FREE char *interface =
		dot ? xstrndup(full_name, (size_t)(dot - full_name)) : xstrdup(PROTOCOL_INTERFACE);

	if (!text_equal(interface, PROTOCOL_INTERFACE) && !text_equal(interface, VARLINK_INTERFACE))
		return varlink_error_reply(VARLINK_INTERFACE_NOT_FOUND, interface);
	*ret = method_find(interface, dot ? dot + 1 : full_name);
	return *ret == METHOD_COUNT ? varlink_error_reply(VARLINK_METHOD_NOT_FOUND, full_name)
				    : NULL;
}

struct json_object *request_parse(const char *message, size_t size, struct request *ret)
{
	AUTO(json_object_put) struct json_object *envelope = NULL;
	AUTO(error_free) struct error *error = parse_envelope(message, size, &envelope);
	struct json_object *parameters = json_get(envelope, "parameters", json_type_object);

	*ret = (struct request){
		.parameters = parameters ? json_object_get(parameters) : json_object_new_object(),
		.oneway = json_get_bool(envelope, "oneway"),
		.more = json_get_bool(envelope, "more"),
	};
	if (error)
		return protocol_error_reply(error);

	struct json_object *refusal =
		resolve_method(json_get_text(envelope, "method"), &ret->method);
	const char *culprit = NULL;

	if (refusal)
		return refusal;

	const struct method *method = method_get(ret->method);

	error = method_check(method, ret->parameters, &culprit);
	if (!error)
		return NULL;
	/* Varlink's own interface can only give Varlink's own errors. */
	if (text_equal(method->interface, VARLINK_INTERFACE))
		return varlink_error_reply(VARLINK_INVALID_PARAMETER, culprit);
	return protocol_error_reply(error);
}

void request_clear(struct request *request)
{
	json_object_put(MOVE(request->parameters));
}
