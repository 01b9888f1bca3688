#include "common/base/units.h"
#include "daemon/events/buffer_sizes.h"
#include "tests/support/check.h"
#include "tests/support/made_up_machine.h"

struct sizes {
	size_t aux, on_cpu_0, on_cpu_1;
};

/* For one event and its sideband, on a machine of 256 CPUs. */
static struct sizes sizes_for(struct event_spec spec, const char *cpus, uint64_t lockable)
{
	AUTO(machine_destroy) struct host *host = machine_new();
	struct session_options options = {0};
	struct target target = {.kind = TARGET_MACHINE, .host = host, .options = &options};
	struct event_spec specs[] = {spec, {.kind = EVENT_SIDEBAND, .attr.context_switch = 1}};
	const struct stack_source *stacks = stack_source_for(STACKS_NONE);
	struct planned_event events[] = {{.spec = &specs[0], .stacks = stacks},
					 {.spec = &specs[1], .stacks = stacks}};
	struct event_plan plan = {.features.limits.lockable = lockable,
				  .specs = {.items = specs, .count = 2},
				  .events = events,
				  .aux = spec.aux};

	MACHINE_WRITE(host, "/sys/devices/system/cpu/", "online=0-255");
	if (cpus)
		assert_ok(cpu_set_parse(cpus, &plan.cpus));
	assert_ok(buffer_sizes_for_session(&plan, &target));
	return (struct sizes){plan.aux_size.bytes, buffer_size_at(&plan, 0),
			      buffer_size_at(&plan, 1)};
}

static struct event_spec trace(void)
{
	static const struct aux_driver driver;

	return (struct event_spec){.kind = EVENT_AUX, .aux = &driver};
}

TEST(a_traced_cpu_gets_large_buffers_however_many_others_there_are)
{
	struct sizes sizes =
		sizes_for((struct event_spec){.kind = EVENT_TRACEPOINT}, "0", UINT64_MAX);

	assert_int_equal(sizes.on_cpu_0, 16 * MIB);
	assert_true(sizes.on_cpu_0 + 255 * sizes.on_cpu_1 <= 256 * MIB);
	assert_int_equal(sizes_for(trace(), "0", UINT64_MAX).aux, 16 * MIB);
}

TEST(each_of_many_cpus_gets_the_trace_buffer_that_perf_would_give_it)
{
	assert_int_equal(sizes_for(trace(), NULL, UINT64_MAX).aux, 4 * MIB);
}

TEST(buffers_stay_within_what_the_user_may_lock)
{
	struct sizes sizes = sizes_for(trace(), NULL, 256 * MIB);

	assert_true(256 * (sizes.aux + sizes.on_cpu_0) <= 256 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_traced_cpu_gets_large_buffers_however_many_others_there_are),
		cmocka_unit_test(each_of_many_cpus_gets_the_trace_buffer_that_perf_would_give_it),
		cmocka_unit_test(buffers_stay_within_what_the_user_may_lock),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
