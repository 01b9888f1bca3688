#include "client/commands/verb.h"
#include "client/record/command.h"
#include "client/record/defaults.h"
#include "client/record/take.h"
#include "client/terminal/terminal.h"
#include "client/views/status/sessions.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

#include <unistd.h>

/* How soon a session that ends by itself is noticed. A command's end and Ctrl-C are signals. */
#define CHECK_EVERY_NS (100 * NS_PER_MS)

static const struct verb_option options[] = {
	{"output", 'o', "FILE", "Where to save (perf.data); an older one becomes FILE.old"},
	{"system", 0, NULL, "Record through the service, which has the privileges"},
	{0},
};

struct run {
	struct command command;
	struct output output;
	struct take take;
	sigset_t awaited, inherited;
	bool program_implied; /* as the file of some function */
};

static void run_clear(struct run *run)
{
	command_clear(&run->command);
	take_clear(&run->take);
	output_clear(&run->output);
}

static void block_signals(struct run *run)
{
	struct sigaction hangup;

	sigemptyset(&run->awaited);
	sigaddset(&run->awaited, SIGINT);
	sigaddset(&run->awaited, SIGQUIT);
	sigaddset(&run->awaited, SIGTERM);
	sigaddset(&run->awaited, SIGCHLD);
	/* A message to a closed pipe must not cost the recording. */
	sigaddset(&run->awaited, SIGPIPE);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&run->awaited, SIGHUP);
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &run->awaited, &run->inherited);
}

/* Whether the user has asked for the end. */
static bool await_signal(struct run *run)
{
	siginfo_t sender;
	int number = sigtimedwait(&run->awaited, &sender, &(struct timespec){0, CHECK_EVERY_NS});

	command_reap(&run->command);
	if (number < 0 || number == SIGCHLD || number == SIGPIPE)
		return false;
	/* What comes from the terminal has reached the command too. */
	if (run->command.pid && sender.si_code != SI_KERNEL)
		kill(run->command.pid, number);
	return true;
}

static struct error *await_end(struct run *run, bool has_command)
{
	for (bool ended = false; !ended;) {
		if (await_signal(run) || (has_command && !run->command.pid))
			break;
		TRY(take_check(&run->take, &ended));
	}
	return NULL;
}

/* Unless there is another target, the command is. --cpu alone then only narrows it. */
static struct error *hold_command(struct run *run, struct invocation *invocation)
{
	struct session_options *session = &invocation->session;

	if (invocation->address.host)
		return error_hint(error_new(ERROR_USAGE, "With --host, record takes no command."),
				  "Give a target and --duration, or run record there.");
	TRY(command_find(&run->command, invocation->command[0]));
	TRY(command_hold(&run->command, invocation->command, &run->inherited));
	if (session->all || session->pids.count || session->tids.count || session->cgroup ||
	    session->unit)
		return NULL;

	AUTO_FREE char *pid = xasprintf("%d", run->command.pid);
	AUTO_FREE char *program = command_program(&run->command);

	run->program_implied = program && record_name_program(session, program);
	TRY(session_options_set(session, "pid", pid));
	return session_options_set(session, "on-exec", NULL);
}

static struct error *start_session(struct run *run, const struct session_options *session)
{
	struct error *error = take_start(&run->take, session);

	if (!error || !run->program_implied || !strstr(error->message, "No function is named"))
		return error;

	AUTO_FREE char *hint = MOVE(error->hint);

	return error_hint(error, "%s%sIf it is a library's, give that file's path.", hint ?: "",
			  hint ? " " : "");
}

static struct error *begin(struct run *run, struct invocation *invocation)
{
	const struct link_address *address = &invocation->address;
	bool shared = invocation_has(invocation, "system") || address->socket || address->user ||
		      address->host;

	if (invocation->command)
		TRY(hold_command(run, invocation));
	else if (!session_options_have_target(&invocation->session))
		return error_hint(error_new(ERROR_USAGE, "record needs a command or a target."),
				  "Try 'tracectl record -- COMMAND', --pid PID or --all.");
	TRY(record_set_defaults(&invocation->session));
	TRY(as_usage_error(session_options_check(&invocation->session)));
	TRY(output_prepare(&run->output, invocation_text(invocation, "output") ?: "perf.data"));
	TRY(take_connect(&run->take, shared ? address : NULL, &run->output));
	TRY(start_session(run, &invocation->session));
	if (invocation->command)
		TRY(command_release(&run->command));
	else if (isatty(STDERR_FILENO))
		log_info("Recording. Press Ctrl-C to stop.");
	log_and_free(LOG_WARNING, NULL, output_make_way(&run->output));
	return NULL;
}

static void announce(const struct take *take, bool json)
{
	struct json_object *trigger = json_get(take->file, "trigger", json_type_object);
	uint64_t trace = json_get_u64(take->session, "aux_bytes");
	uintmax_t samples = json_get_u64(take->file, "samples");
	AUTO_CLEAR(buffer_clear) struct buffer contents = {0};
	AUTO_FREE char *losses = session_losses(take->session);

	if (trace)
		buffer_printf(&contents, "%s of trace%s", size_format(trace).text,
			      samples ? ", " : "");
	if (samples || !trace)
		buffer_printf(&contents, "%ju sample%s", samples, samples == 1 ? "" : "s");
	if (trigger)
		buffer_printf(&contents, ", at the trigger '%s'", json_get_text(trigger, "text"));
	log_info("Wrote %s (%s): %s.", json_get_text(take->file, "path"),
		 size_format(json_get_u64(take->file, "bytes")).text, buffer_text(&contents));
	if (*losses && text_equal(json_get_text(take->file, "reason"), "disk"))
		log_warning("%s.", losses);
	else if (*losses)
		log_warning("%s. A larger --%s-size or a lower rate may help.", losses,
			    json_get_u64(take->session, "aux_lost") ? "aux" : "buffer");
	if (json) {
		AUTO(json_object_put) struct json_object *reply = json_object_new_object();

		json_set(reply, "session", json_object_get(take->session));
		json_set(reply, "file", json_object_get(take->file));
		terminal_print_json(reply);
	}
}

static struct error *record(struct invocation *invocation)
{
	AUTO_CLEAR(run_clear) struct run run = {.command = COMMAND_NONE};

	block_signals(&run);

	struct error *error = begin(&run, invocation);

	invocation->status = run.command.status;
	if (error)
		return error;
	/* Whatever broke the wait will fail the saving too, and be told there. */
	error_free(await_end(&run, invocation->command));
	error = take_save(&run.take, &run.output);
	if (run.take.file)
		announce(&run.take, invocation->json);
	take_clear(&run.take);
	while (run.command.pid)
		await_signal(&run);
	invocation->status = error ? 0 : run.command.status;
	return error;
}

const struct verb verb_record = {
	.name = "record",
	.operands = "[-- COMMAND...]",
	.summary = "Record a command or a target into one file, with no service",
	.details =
		"It ends with the command or the target, at a limit or a trigger, or on Ctrl-C.\n"
		"The exit status is the command's; 125, 126 and 127 are record's own. Examples:\n"
		"  tracectl record -o build.data -- make -j8\n"
		"  tracectl record --pid 4242 --duration 10s\n"
		"  tracectl record --mode ring --trigger crash -- ./server\n",
	.options = {options},
	.takes_session_options = true,
	.takes_command = true,
	.run = record,
};
