#include "common/protocol/description.h"

#include "common/base/text.h"
#include "common/host/probe.h"
#include "common/protocol/methods.h"
#include "common/protocol/options.h"

static const char record_types[] =
	"# The files and bytes are on disk now. The totals after them count from the start.\n"
	"type Session (\n"
	"  name: string,\n"
	"  origin: (config, request),\n"
	"  state: (waiting, running, paused, stopped, failed),\n"
	"  reason: ?string,\n"
	"  message: ?string,\n"
	"  warnings: []string,\n"
	"  stalled: bool,\n"
	"  stalled_file: ?string,\n"
	"  options: Options,\n"
	"  started: ?string,\n"
	"  ended: ?string,\n"
	"  files: int,\n"
	"  bytes: int,\n"
	"  held_files: int,\n"
	"  held_bytes: int,\n"
	"  samples: int,\n"
	"  lost: int,\n"
	"  lost_sideband: int,\n"
	"  truncated: int,\n"
	"  cut_reasons: [string]int,\n"
	"  fleet: ?(url: string, backlog: int, sent: int, unsent: int, failures: int, "
	"error: ?string),\n"
	"  aux_bytes: int,\n"
	"  aux_lost: int,\n"
	"  gaps: int,\n"
	"  triggers: int,\n"
	"  triggers_suppressed: int\n"
	")\n\n"
	"# A tid or cpu of -1 means any. output_to is the fd whose buffer it shares.\n"
	"type Descriptor (fd: int, event: string, tid: int, cpu: int, mapped: bool, "
	"output_to: ?int)\n\n"
	"type Trigger (\n"
	"  text: string,\n"
	"  time: ?string,\n"
	"  pid: ?int,\n"
	"  tid: ?int,\n"
	"  call_duration: ?float,\n"
	"  covers_call: ?bool,\n"
	"  suppressed: int,\n"
	"  freeze_delay: float\n"
	")\n\n"
	"# The file that is being written has no reason yet.\n"
	"type File (\n"
	"  name: string,\n"
	"  sequence: int,\n"
	"  path: string,\n"
	"  bytes: int,\n"
	"  start: ?string,\n"
	"  end: ?string,\n"
	"  samples: int,\n"
	"  lost: int,\n"
	"  binaries: ?[]string,\n"
	"  trigger: ?Trigger,\n"
	"  held: bool,\n"
	"  note: ?string,\n"
	"  reason: ?(size, time, request, trigger, stop, shutdown, disk, recovered)\n"
	")\n\n";

static void describe_method(struct buffer *out, const struct method *method)
{
	static const char *const type_names[] = {
		[PARAMETER_TEXT] = "string",   [PARAMETER_NUMBER] = "int",
		[PARAMETER_SWITCH] = "bool",   [PARAMETER_TIME] = "string",
		[PARAMETER_SECONDS] = "float", [PARAMETER_TEXTS] = "[]string",
	};

	buffer_printf(out, "\n# %s\nmethod %s(", method->summary, method->name);
	for (const struct parameter *parameter = method->parameters; parameter->name; parameter++)
		buffer_printf(out, "%s%s: %s%s", parameter == method->parameters ? "" : ", ",
			      parameter->name, parameter->required ? "" : "?",
			      type_names[parameter->type]);
	if (method->takes_options) {
		buffer_add_text(out, ",\n");
		session_options_add_idl(out);
	}
	buffer_printf(out, ") -> %s\n", method->reply);
}

static void describe_methods(struct buffer *out, const char *interface)
{
	for (enum method_id id = 0; id < METHOD_COUNT; id++)
		if (text_equal(method_get(id)->interface, interface))
			describe_method(out, method_get(id));
}

char *interface_describe(const char *interface)
{
	struct buffer text = {0};

	if (text_equal(interface, VARLINK_INTERFACE)) {
		buffer_add_text(&text, "# What every Varlink service tells about itself.\n"
				       "interface " VARLINK_INTERFACE "\n");
		describe_methods(&text, interface);
		varlink_errors_describe(&text);
	} else if (text_equal(interface, PROTOCOL_INTERFACE)) {
		buffer_add_text(&text, "# Records perf events and Intel PT to perf.data files.\n"
				       "# Sizes are bytes, durations seconds and times RFC 3339.\n"
				       "interface " PROTOCOL_INTERFACE "\n\ntype Options (\n");
		session_options_add_idl(&text);
		buffer_printf(&text, ")\n\n%s%s", record_types, PROBE_IDL_TYPES);
		describe_methods(&text, interface);
		protocol_errors_describe(&text);
	} else {
		return NULL;
	}
	return buffer_take(&text);
}
