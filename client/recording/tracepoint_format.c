#include "client/recording/tracepoint_format.h"

#include <ctype.h>
#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define PRINT_FORMAT_LABEL "\nprint fmt:"
#define TRIAL_SECONDS 5

/* These take a length from the sample, which libtraceevent does not check. */
static const char *const unchecked_lengths[] = {"__print_hex", "__print_array", "%*p", "%*s"};

/* Whether the arguments divide, or index an array, by anything but a constant. */
static bool computes_unchecked(const char *print_format)
{
	bool quoted = false;

	for (const char *at = print_format; *at; at++) {
		if (quoted && *at == '\\' && at[1])
			at++;
		else if (*at == '"')
			quoted = !quoted;
		else if (!quoted && strchr("/%[", *at) &&
			 !isdigit((unsigned char)at[1 + strspn(at + 1, " (")]))
			return true;
	}
	return false;
}

static bool is_safe_to_print(const char *print_format)
{
	for (size_t i = 0; i < ARRAY_SIZE(unchecked_lengths); i++)
		if (strstr(print_format, unchecked_lengths[i]))
			return false;
	return !computes_unchecked(print_format);
}

static bool fields_are_sane(const struct tep_format_field *field)
{
	for (; field; field = field->next)
		if (!field->name || field->offset < 0 || field->size < 0 ||
		    field->offset > UINT16_MAX || field->size > UINT16_MAX)
			return false;
	return true;
}

static struct parsed_format parse(const struct tracepoint_format *format, const char *text,
				  bool printable)
{
	AUTO_FREE char *strings = xstrndup(
		format->strings.left ? (const char *)format->strings.at : "", format->strings.left);
	struct parsed_format parsed = {.handle = tep_alloc(), .printable = printable};

	if (!parsed.handle)
		return parsed;
	tep_set_long_size(parsed.handle, format->long_size);
	tep_set_file_bigendian(parsed.handle, tep_is_bigendian());
	tep_set_local_bigendian(parsed.handle, tep_is_bigendian());
	if (printable)
		tep_parse_printk_formats(parsed.handle, strings);
	if (tep_parse_format(parsed.handle, &parsed.event, text, strlen(text), format->system) ||
	    !fields_are_sane(parsed.event->format.common_fields) ||
	    !fields_are_sane(parsed.event->format.fields))
		parsed.event = NULL;
	return parsed;
}

void tracepoint_format_print(const struct parsed_format *format, uint8_t *bytes, size_t size,
			     struct trace_seq *out)
{
	struct tep_record record = {.data = bytes, .size = (int)size};
	uint16_t id = (uint16_t)format->event->id;

	/* libtraceevent finds the format by the first field. */
	memcpy(bytes, &id, sizeof(id));
	tep_print_event(format->handle, out, &record, "%s", TEP_PRINT_INFO);
}

static bool run_trial(const struct tracepoint_format *format, const char *text, bool printable)
{
	prctl(PR_SET_DUMPABLE, 0);
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	alarm(TRIAL_SECONDS);

	struct parsed_format parsed = parse(format, text, printable);
	AUTO_FREE uint8_t *bytes = xcalloc(TRACEPOINT_BYTES_MAX, 1);
	struct trace_seq out;

	trace_seq_init(&out);
	if (parsed.event && printable)
		tracepoint_format_print(&parsed, bytes, UINT16_MAX, &out);
	return parsed.event && !((unsigned)parsed.event->flags & TEP_EVENT_FL_FAILED);
}

static bool survives_trial(const struct tracepoint_format *format, const char *text, bool printable)
{
	pid_t child = fork();
	int status = -1;

	if (child == 0)
		_exit(run_trial(format, text, printable) ? EXIT_SUCCESS : EXIT_FAILURE);
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	return status == 0;
}

struct parsed_format tracepoint_format_parse(const struct tracepoint_format *format)
{
	AUTO_FREE char *text = xstrndup((const char *)format->text.at, format->text.left);
	const char *print_format = strstr(text, PRINT_FORMAT_LABEL);

	tep_set_loglevel(TEP_LOG_NONE);
	if (!print_format)
		return (struct parsed_format){0};
	if (is_safe_to_print(print_format) && survives_trial(format, text, true))
		return parse(format, text, true);

	AUTO_FREE char *fields_alone =
		xasprintf("%.*s" PRINT_FORMAT_LABEL " \"\"\n", (int)(print_format - text), text);

	return survives_trial(format, fields_alone, false) ? parse(format, fields_alone, false)
							   : (struct parsed_format){0};
}
