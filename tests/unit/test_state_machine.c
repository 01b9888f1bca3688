/* A session's transitions, with a driver that only notes what it is asked. */
#include "daemon/session/state_machine.h"
#include "tests/support/check.h"

#define NAME "a"

struct rig {
	struct session_table table; /* first, so that a session leads back here */
	struct observer observer;
	struct config *config;
	struct buffer calls;   /* of the driver, except saves */
	struct buffer answers; /* to operations */
	size_t unanswered;

	/* What the driver owes. */
	bool preparing, collecting, starting, stopping, removing, saving;
	bool paused;
	uint64_t request;
	bool request_is_for_file;

	bool disk_is_full;   /* the observer has collectors start paused */
	bool reopen_on_stop; /* the observer submits an operation in the middle of a transition */
	unsigned unattended_failures;
};

static struct rig *rig_of(const struct session *session)
{
	return (struct rig *)session->table;
}

static struct rig *note(const struct session *session, const char *call)
{
	buffer_printf(&rig_of(session)->calls, "%s;", call);
	return rig_of(session);
}

static void fake_prepare(struct session *session)
{
	assert_false(rig_of(session)->preparing || rig_of(session)->collecting);
	note(session, "prepare")->preparing = true;
}

static struct error *fake_start(struct session *session, struct preparation *preparation,
				bool awaits_disk)
{
	struct rig *rig = note(session, session->launching->pauses ? "start paused" : "start");

	(void)preparation, (void)awaits_disk;
	rig->collecting = rig->starting = true;
	rig->paused = session->launching->pauses;
	return NULL;
}

/* A collector takes commands only between its first notice and being told to stop. */
static struct rig *command(struct session *session, const char *call, uint64_t request)
{
	struct rig *rig = note(session, call);

	assert_true(rig->collecting && !rig->starting && !rig->stopping);
	if (request) {
		assert_int_equal(rig->request, 0);
		rig->request = request;
		rig->request_is_for_file = false;
	}
	return rig;
}

static void fake_pause(struct session *session, bool for_disk, uint64_t request)
{
	command(session, for_disk ? "pause for disk" : "pause", request)->paused = true;
}

static void fake_resume(struct session *session, uint64_t request)
{
	command(session, "resume", request)->paused = false;
}

static void fake_switch_output(struct session *session, enum file_reason reason, uint64_t request)
{
	(void)reason;
	command(session, "switch", request)->request_is_for_file = true;
}

static void fake_stop(struct session *session, enum file_reason reason)
{
	command(session, file_reason_name(reason), 0)->stopping = true;
}

static void fake_remove(struct session *session, bool with_files)
{
	assert_false(rig_of(session)->collecting);
	note(session, with_files ? "remove" : "abandon")->removing = true;
}

static void fake_save(struct session *session, char *text)
{
	assert_false(rig_of(session)->saving || rig_of(session)->removing);
	rig_of(session)->saving = true;
	free(text);
}

static const struct session_driver fake_driver = {
	fake_prepare,	    fake_start, fake_pause,  fake_resume,
	fake_switch_output, fake_stop,	fake_remove, fake_save,
};

static void hear(struct observer *observer, const struct session_event *event)
{
	struct rig *rig = (struct rig *)((char *)observer - offsetof(struct rig, observer));

	rig->unattended_failures += event->kind == SESSION_FAILED_UNATTENDED;
	if (event->kind == SESSION_LAUNCHING && rig->disk_is_full)
		event->admission->disk_trouble = xstrdup("Full.");
	if (event->kind == SESSION_COLLECTOR_ENDED && rig->reopen_on_stop)
		session_submit(event->session,
			       operation_new(OPERATION_REOPEN, ORIGIN_POLICY, NULL, NULL));
}

static void rig_open(struct rig *rig)
{
	*rig = (struct rig){.config = config_new(), .observer.hear = hear};
	rig->table = (struct session_table){.driver = &fake_driver, .config = rig->config};
	sessions_add_observer(&rig->table, &rig->observer);
}

static void rig_clear(struct rig *rig)
{
	if (rig->table.first)
		session_destroy(rig->table.first);
	config_destroy(rig->config);
	buffer_clear(&rig->calls);
	buffer_clear(&rig->answers);
}

#define RIG(name)                                                                                  \
	AUTO_CLEAR(rig_clear) struct rig name##_storage;                                           \
	struct rig *const name = &name##_storage;                                                  \
	rig_open(name)

static void on_done(void *context, const struct session *session, const struct outcome *outcome)
{
	struct rig *rig = context;

	(void)session;
	rig->unanswered--;
	buffer_printf(&rig->answers, "%s;", outcome->error ? outcome->error->message : "ok");
}

static struct operation *make(struct rig *rig, enum operation_kind kind,
			      enum operation_origin origin)
{
	rig->unanswered++;
	return operation_new(kind, origin, on_done, rig);
}

static void ask(struct rig *rig, enum operation_kind kind)
{
	session_submit(session_obtain(&rig->table, NAME), make(rig, kind, ORIGIN_CLIENT));
}

static void ask_start(struct rig *rig, enum operation_origin origin, const char *pid)
{
	struct operation *operation = make(rig, OPERATION_START, origin);

	operation->ensure = true;
	assert_ok(session_options_set(&operation->options, "pid", pid));
	session_submit(session_obtain(&rig->table, NAME), operation);
}

static void ask_for_disk(struct rig *rig, enum operation_kind kind)
{
	struct operation *operation = make(rig, kind, ORIGIN_POLICY);

	operation->pause_reason = PAUSE_DISK;
	operation->pause_message = xstrdup("Full.");
	session_submit(session_obtain(&rig->table, NAME), operation);
}

static struct error *failure(const char *message)
{
	return message ? error_new(ERROR_FAILED, "%s", message) : NULL;
}

static void finish_preparing(struct rig *rig, const char *error)
{
	struct preparation preparation = {.dir_fd = -1};

	rig->preparing = false;
	session_on_prepared(rig->table.first, &preparation, failure(error));
}

static void end_collector(struct rig *rig, const char *reason, const char *error)
{
	rig->collecting = rig->starting = rig->stopping = false;
	rig->request = 0;
	session_on_notice(rig->table.first,
			  &(struct notice){.kind = NOTICE_ENDED, .reason = reason}, failure(error));
}

static void answer_as_collector(struct rig *rig)
{
	struct file_info file = {.sequence = rig->table.first->archive.last_sequence + 1};
	struct notice notice = {.kind = rig->paused ? NOTICE_PAUSED : NOTICE_RUNNING,
				.request = rig->request};

	if (rig->request && rig->request_is_for_file) {
		notice.kind = NOTICE_FILE;
		notice.file = &file;
	}
	rig->starting = false;
	rig->request = 0;
	session_on_notice(rig->table.first, &notice, NULL);
}

/* Gives one result that is owed, without trouble. The disk's jobs end in order. */
static bool step(struct rig *rig)
{
	if (rig->saving) {
		rig->saving = false;
		session_on_saved(rig->table.first, NULL);
	} else if (rig->preparing) {
		finish_preparing(rig, NULL);
	} else if (rig->removing) {
		rig->removing = false;
		session_on_removed(rig->table.first, NULL);
	} else if (rig->starting || rig->request) {
		answer_as_collector(rig);
	} else if (rig->stopping) {
		end_collector(rig, "request", NULL);
	} else {
		return false;
	}
	return true;
}

static void settle(struct rig *rig)
{
	while (step(rig))
		continue;
}

static void step_until(struct rig *rig, enum session_phase phase)
{
	while (rig->table.first->phase != phase)
		assert_true(step(rig));
}

static char *shown_state(const struct rig *rig)
{
	const struct run *run = rig->table.first ? rig->table.first->run : NULL;

	return run ? xasprintf("%s/%s", session_state_name(run->state), run_reason(run) ?: "")
		   : xstrdup("unknown");
}

/* Lets everything finish, and compares what has happened since the last time. */
#define expect(rig, expected_calls, expected_answers, expected_state)                              \
	do {                                                                                       \
		settle(rig);                                                                       \
		AUTO_FREE char *shown = shown_state(rig);                                          \
		assert_string_equal(buffer_text(&(rig)->calls), expected_calls);                   \
		assert_string_equal(buffer_text(&(rig)->answers), expected_answers);               \
		assert_string_equal(shown, expected_state);                                        \
		buffer_clear(&(rig)->calls);                                                       \
		buffer_clear(&(rig)->answers);                                                     \
	} while (0)

static void start_running(struct rig *rig)
{
	ask_start(rig, ORIGIN_CLIENT, "1");
	expect(rig, "prepare;start;", "ok;", "running/");
}

TEST(a_session_passes_through_each_phase_and_is_answered_once_saved)
{
	RIG(rig);
	ask_start(rig, ORIGIN_CLIENT, "1");

	const struct session *session = rig->table.first;

	assert_int_equal(session->phase, PHASE_PREPARING);
	step(rig);
	assert_int_equal(session->phase, PHASE_STARTING);
	assert_null(session->run);
	step(rig);
	assert_int_equal(session->phase, PHASE_ACTIVE);
	assert_true(rig->saving && rig->unanswered == 1);
	expect(rig, "prepare;start;", "ok;", "running/");

	ask(rig, OPERATION_REMOVE);
	ask(rig, OPERATION_STOP);
	assert_int_equal(session->phase, PHASE_STOPPING);
	expect(rig, "stop;", "Session 'a' is still running.;ok;", "stopped/request");
	assert_int_equal(session->phase, PHASE_IDLE);

	ask(rig, OPERATION_PAUSE);
	ask(rig, OPERATION_REMOVE);
	assert_int_equal(session->phase, PHASE_REMOVING);
	expect(rig, "remove;", "Session 'a' has ended (request).;ok;", "unknown");
	assert_null(rig->table.first);
}

TEST(it_records_only_when_no_reason_to_pause_is_left)
{
	RIG(rig);
	start_running(rig);
	ask(rig, OPERATION_PAUSE);
	ask(rig, OPERATION_PAUSE);
	expect(rig, "pause;", "ok;ok;", "paused/request");
	ask_for_disk(rig, OPERATION_PAUSE);
	expect(rig, "pause for disk;", "ok;", "paused/disk");
	ask_for_disk(rig, OPERATION_RESUME);
	expect(rig, "", "ok;", "paused/request");
	ask_for_disk(rig, OPERATION_PAUSE);
	ask(rig, OPERATION_RESUME);
	ask(rig, OPERATION_SWITCH_OUTPUT);
	expect(rig, "pause for disk;", "ok;ok;Session 'a' can't write a file now: Full.;",
	       "paused/disk");
	ask_for_disk(rig, OPERATION_RESUME);
	ask(rig, OPERATION_SWITCH_OUTPUT);
	expect(rig, "resume;switch;", "ok;ok;", "running/");
}

TEST(a_pause_for_the_disk_ends_with_its_collector_and_a_requested_one_does_not)
{
	RIG(rig);
	rig->disk_is_full = true;
	ask_start(rig, ORIGIN_CLIENT, "1");
	ask(rig, OPERATION_PAUSE);
	expect(rig, "prepare;start paused;", "ok;ok;", "paused/disk");
	rig->disk_is_full = false;
	ask(rig, OPERATION_REOPEN);
	expect(rig, "stop;prepare;start paused;", "ok;", "paused/request");
}

TEST(a_first_start_that_fails_leaves_no_session)
{
	RIG(rig);
	ask_start(rig, ORIGIN_CLIENT, "1");
	ask(rig, OPERATION_STOP);
	step_until(rig, PHASE_STARTING);
	end_collector(rig, "error", "No PMU.");
	expect(rig, "prepare;start;abandon;", "No PMU.;No session is named 'a'.;", "unknown");
	assert_int_equal(rig->unattended_failures, 0);
}

TEST(a_start_that_no_client_awaits_shows_its_failure)
{
	RIG(rig);
	ask_start(rig, ORIGIN_CONFIG, "1");
	finish_preparing(rig, "No directory.");
	expect(rig, "prepare;", "No directory.;", "failed/error");
	assert_int_equal(rig->unattended_failures, 1);
}

TEST(new_options_that_fail_give_way_to_the_earlier_ones)
{
	RIG(rig);
	start_running(rig);
	ask_start(rig, ORIGIN_CLIENT, "1");
	expect(rig, "", "ok;", "running/");
	ask_start(rig, ORIGIN_CLIENT, "2");
	step_until(rig, PHASE_STARTING);
	end_collector(rig, "error", "No such process.");
	expect(rig, "stop;prepare;start;prepare;start;", "No such process.;", "running/");
	assert_int_equal(rig->table.first->run->options.pids.items[0], 1);
	ask_start(rig, ORIGIN_CLIENT, "2");
	expect(rig, "stop;prepare;start;", "ok;", "running/");
	assert_int_equal(rig->table.first->run->options.pids.items[0], 2);
}

TEST(a_collector_that_ends_by_itself_gives_the_reason_and_answers_what_it_overtook)
{
	RIG(rig);
	start_running(rig);
	ask(rig, OPERATION_STOP);
	end_collector(rig, "duration", NULL);
	expect(rig, "stop;", "ok;", "stopped/duration");
	start_running(rig);
	ask(rig, OPERATION_SWITCH_OUTPUT);
	end_collector(rig, "error", "Broken.");
	expect(rig, "switch;", "Session 'a' has ended (error).;", "failed/error");
	assert_int_equal(rig->unattended_failures, 1);
}

TEST(what_a_policy_meant_for_one_collector_never_reaches_the_next)
{
	RIG(rig);
	start_running(rig);
	rig->reopen_on_stop = true;
	ask_start(rig, ORIGIN_CLIENT, "2");
	ask_for_disk(rig, OPERATION_PAUSE);
	expect(rig, "stop;prepare;start;", "ok;ok;", "running/");
	end_collector(rig, "target-exited", NULL);
	expect(rig, "", "", "stopped/target-exited");
}

TEST(a_shutdown_in_any_phase_leaves_a_run_for_the_next_daemon)
{
	static const char *const calls[] = {
		[PHASE_PREPARING] = "prepare;",
		[PHASE_STARTING] = "prepare;start;shutdown;",
		[PHASE_ACTIVE] = "prepare;start;shutdown;",
	};

	for (enum session_phase phase = PHASE_PREPARING; phase <= PHASE_ACTIVE; phase++) {
		RIG(rig);
		ask_start(rig, ORIGIN_CLIENT, "1");
		ask(rig, OPERATION_PAUSE);
		step_until(rig, phase);
		sessions_shut_down(&rig->table);
		expect(rig, calls[phase], "ok;The daemon is shutting down.;", "stopped/shutdown");
	}
}

static void do_anything(struct rig *rig, uint64_t *seed)
{
	static const enum operation_kind kinds[] = {
		OPERATION_REOPEN, OPERATION_STOP,   OPERATION_PAUSE,
		OPERATION_RESUME, OPERATION_REMOVE, OPERATION_SWITCH_OUTPUT,
	};
	uint64_t choice = seeded_random(seed) % 24, detail = seeded_random(seed);

	if (choice < 2)
		ask_start(rig, detail & 1 ? ORIGIN_CLIENT : ORIGIN_CONFIG, detail & 2 ? "1" : "2");
	else if (choice < 5)
		ask(rig, kinds[detail % ARRAY_SIZE(kinds)]);
	else if (choice < 7)
		ask_for_disk(rig, detail & 1 ? OPERATION_PAUSE : OPERATION_RESUME);
	else if (choice == 7 && rig->collecting)
		end_collector(rig, detail & 1 ? "error" : "duration",
			      detail & 1 ? "Broken." : NULL);
	else if (choice == 8 && rig->preparing && !rig->saving)
		finish_preparing(rig, "No directory.");
	else if (choice == 9)
		rig->disk_is_full = detail & 1;
	else
		step(rig);
}

TEST(in_any_order_of_requests_and_failures_each_is_answered_and_the_status_is_true)
{
	for (uint64_t round = 1; round <= 500; round++) {
		uint64_t seed = round;

		RIG(rig);
		rig->reopen_on_stop = round & 1;
		for (int i = 0; i < 100; i++)
			do_anything(rig, &seed);
		if (round & 2)
			sessions_shut_down(&rig->table);
		settle(rig);
		assert_int_equal(rig->unanswered, 0);
		assert_false(rig->table.stopping && rig->collecting);

		const struct session *session = rig->table.first;

		if (!session)
			continue;
		assert_int_equal(session->phase, rig->collecting ? PHASE_ACTIVE : PHASE_IDLE);
		assert_int_equal(run_has_ended(session->run), !rig->collecting);
		assert_int_equal(session->saving.done, session->saving.wanted);
		if (rig->collecting) {
			assert_int_equal(session->run->state == SESSION_PAUSED, rig->paused);
			assert_int_equal(session->run->pauses != 0, rig->paused);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_session_passes_through_each_phase_and_is_answered_once_saved),
		cmocka_unit_test(it_records_only_when_no_reason_to_pause_is_left),
		cmocka_unit_test(
			a_pause_for_the_disk_ends_with_its_collector_and_a_requested_one_does_not),
		cmocka_unit_test(a_first_start_that_fails_leaves_no_session),
		cmocka_unit_test(a_start_that_no_client_awaits_shows_its_failure),
		cmocka_unit_test(new_options_that_fail_give_way_to_the_earlier_ones),
		cmocka_unit_test(
			a_collector_that_ends_by_itself_gives_the_reason_and_answers_what_it_overtook),
		cmocka_unit_test(what_a_policy_meant_for_one_collector_never_reaches_the_next),
		cmocka_unit_test(a_shutdown_in_any_phase_leaves_a_run_for_the_next_daemon),
		cmocka_unit_test(
			in_any_order_of_requests_and_failures_each_is_answered_and_the_status_is_true),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
