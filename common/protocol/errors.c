#include "common/protocol/errors.h"

#include "common/base/text.h"

/* The first row stands for every kind that has none. */
static const struct named_error {
	enum error_kind kind;
	const char *name, *summary;
} named_errors[] = {
	{ERROR_FAILED, "Failed", "The request was sound, but it could not be carried out."},
	{ERROR_NO_SUCH_SESSION, "NoSuchSession", "No session has that name."},
	{ERROR_SESSION_EXISTS, "SessionExists", "A session of that name is running."},
	{ERROR_INVALID_REQUEST, "InvalidRequest", "The request is malformed or out of place."},
	{ERROR_INVALID_OPTION, "InvalidOption", "A session's name or one of its options is wrong."},
	{ERROR_UNSUPPORTED, "Unsupported", "This machine or its kernel can't do that."},
	{ERROR_BUSY, "Busy", "Something is in use or at its limit. It may work later."},
	{ERROR_PERMISSION_DENIED, "PermissionDenied", "The client or the daemon lacks a right."},
};

static const struct standard_error {
	const char *name, *field, *meaning;
} varlink_errors[] = {
	[VARLINK_INTERFACE_NOT_FOUND] = {"InterfaceNotFound", "interface", "has no interface"},
	[VARLINK_METHOD_NOT_FOUND] = {"MethodNotFound", "method", "has no method"},
	[VARLINK_METHOD_NOT_IMPLEMENTED] = {"MethodNotImplemented", "method", "does not implement"},
	[VARLINK_INVALID_PARAMETER] = {"InvalidParameter", "parameter", "refuses the parameter"},
};

static struct json_object *error_reply(const char *interface, const char *name,
				       struct json_object *fields)
{
	struct json_object *reply = json_object_new_object();
	AUTO_FREE char *full_name = xasprintf("%s.%s", interface, name);

	json_set_text(reply, "error", full_name);
	json_set(reply, "parameters", fields);
	return reply;
}

struct json_object *varlink_error_reply(enum varlink_error which, const char *value)
{
	struct json_object *fields = json_object_new_object();

	json_set_text(fields, varlink_errors[which].field, value);
	return error_reply(VARLINK_INTERFACE, varlink_errors[which].name, fields);
}

struct json_object *protocol_error_reply(const struct error *error)
{
	const struct named_error *row = named_errors;
	struct json_object *fields = json_object_new_object();

	for (size_t i = 0; i < ARRAY_SIZE(named_errors); i++)
		if (named_errors[i].kind == error->kind)
			row = &named_errors[i];
	json_set_text(fields, "message", error->message);
	if (error->hint)
		json_set_text(fields, "hint", error->hint);
	return error_reply(PROTOCOL_INTERFACE, row->name, fields);
}

static struct error *error_without_message(const char *name, struct json_object *fields)
{
	for (size_t i = 0; i < ARRAY_SIZE(varlink_errors); i++) {
		const struct standard_error *row = &varlink_errors[i];
		const char *value = json_get_text(fields, row->field);

		if (value && text_equal(text_after(name, VARLINK_INTERFACE "."), row->name))
			return error_new(ERROR_INVALID_REQUEST, "The daemon %s '%s'.", row->meaning,
					 value);
	}
	return error_new(ERROR_FAILED, "The daemon answers with the error %s.", name);
}

struct error *protocol_reply_error(struct json_object *reply)
{
	const char *name = json_get_text(reply, "error");
	struct json_object *fields = json_get(reply, "parameters", json_type_object);
	const char *message = json_get_text(fields, "message");

	if (!name)
		return NULL;
	if (!message)
		return error_without_message(name, fields);

	struct error *error = error_new(ERROR_FAILED, "%s", message);

	error->hint = xstrdup(json_get_text(fields, "hint"));
	for (size_t i = 0; i < ARRAY_SIZE(named_errors); i++)
		if (text_equal(text_after(name, PROTOCOL_INTERFACE "."), named_errors[i].name))
			error->kind = named_errors[i].kind;
	return error;
}

void protocol_errors_describe(struct buffer *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(named_errors); i++)
		buffer_printf(out, "\n# %s\nerror %s (message: string, hint: ?string)\n",
			      named_errors[i].summary, named_errors[i].name);
}

void varlink_errors_describe(struct buffer *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(varlink_errors); i++)
		buffer_printf(out, "\nerror %s (%s: string)\n", varlink_errors[i].name,
			      varlink_errors[i].field);
}
