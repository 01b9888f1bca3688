#include "common/base/units.h"
#include "common/host/aux_drivers.h"
#include "common/host/cgroup.h"
#include "common/host/limits.h"
#include "common/host/task_stat.h"
#include "tests/support/check.h"
#include "tests/support/made_up_machine.h"

#include <errno.h>
#ifdef HAVE_LIBIPT
#include <intel-pt.h>
#endif
#include <sys/resource.h>

#define MACHINE AUTO(machine_destroy) struct host *host = machine_new()

TEST(cpu_lists_go_there_and_back)
{
	static const char *const wrong[] = {"1,", ",1", "3-1", "1-", "a", "4096", "-1", "1 2"};
	struct cpu_set set;

	assert_ok(cpu_set_parse("4095, 63-65,0,2,3", &set));

	AUTO_FREE char *text = cpu_set_format(&set);

	assert_string_equal(text, "0,2-3,63-65,4095");
	assert_int_equal(cpu_set_count(&set), 7);
	assert_int_equal(cpu_set_next(&set, 4095), -1);
	for (size_t i = 0; i < ARRAY_SIZE(wrong); i++)
		assert_fails(cpu_set_parse(wrong[i], &set), "not a list of CPUs");
}

TEST(a_tasks_stat_is_read_whatever_its_name_holds)
{
	static const char text[] =
		"77 (a) R 1 (b\n) D 76 77 77 0 -1 4194368 90 0 0 0 3 4 0 0 20 0 1 0 "
		"123456 8192 300 18446744073709551615 1000 2000 140720000000000 0 0 0 0 0 0 0 0 0 "
		"17 5 0";
	AUTO_FREE char *cut_short = xstrndup(text, 60);
	struct task_stat stat;

	assert_true(task_stat_parse(text, &stat));
	assert_int_equal(stat.state, 'D');
	assert_int_equal(stat.parent, 76);
	assert_int_equal(stat.flags, 0x400000 | TASK_FORKED_WITHOUT_EXEC);
	assert_int_equal(stat.start_ticks, 123456);
	assert_int_equal(stat.stack_start, 140720000000000);
	assert_int_equal(stat.cpu, 5);
	assert_false(task_stat_parse(cut_short, &stat));
	assert_false(task_stat_parse(NULL, &stat));
}

TEST(online_cpus_are_read_afresh)
{
	MACHINE;
	struct cpu_set set;

	assert_ok(host_online_cpus(host, &set));
	assert_true(cpu_set_has(&set, 3));
	MACHINE_WRITE(host, "/sys/devices/system/cpu/", "online=0-2,4-7");
	assert_ok(host_online_cpus(host, &set));
	assert_false(cpu_set_has(&set, 3));
}

TEST(the_cpuid_is_written_as_perf_writes_it)
{
	MACHINE;

	MACHINE_WRITE(host, "/sys/devices/system/cpu/cpu0/",
		      "regs/identification/midr_el1=0x00000000410fd083");

	AUTO_FREE char *arm = host_cpuid(host);

	MACHINE_WRITE(host, "/proc/",
		      "cpuinfo=vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel name\t: Core\n"
		      "model\t\t: 158\nstepping\t: 10");

	AUTO_FREE char *intel = host_cpuid(host);

	assert_string_equal(arm, "0x00000000410fd083");
	assert_string_equal(intel, "GenuineIntel,6,158,10");
}

static void expect_unit(const struct host *host, const char *unit, const char *expected)
{
	AUTO_FREE char *path = NULL;

	assert_ok(host_unit_directory(host, unit, &path));
	assert_string_equal(path ? path + strlen(host->root) : "none", expected);
}

TEST(a_unit_is_found_among_the_slices)
{
	MACHINE;
	AUTO_FREE char *path = NULL;

	assert_fails(host_cgroup_root(host, &path), "No cgroup v2");
	MACHINE_WRITE(host, "/proc/self/",
		      "mounts=cgroup /old cgroup rw 0 0\nc /c\\040g cgroup2 rw 0 0");
	MACHINE_WRITE(host, "/c g/", "system.slice/web.service/cgroup.procs=",
		      "system.slice/_cpu.service/cgroup.procs=",
		      "system.slice/system-getty.slice/getty@tty1.service/cgroup.procs=",
		      "user.slice/user@1000.service/app.slice/db.service/cgroup.procs=");
	expect_unit(host, "web", "/c g/system.slice/web.service");
	expect_unit(host, "cpu.service", "/c g/system.slice/_cpu.service");
	expect_unit(host, "getty@tty1", "/c g/system.slice/system-getty.slice/getty@tty1.service");
	expect_unit(host, "user.slice", "/c g/user.slice");
	/* A user must not be able to stand in for a system unit. */
	expect_unit(host, "db.service", "none");
	assert_fails(host_unit_directory(host, "../web", &path), "not a unit's name");
	assert_fails(host_unit_directory(host, "a.timer", &path), "runs no processes");
	assert_fails(host_cgroup_directory(host, "system.slice/../..", &path), "'..'");
	assert_fails(host_cgroup_directory(host, "absent", &path), "Can't find the cgroup");
	assert_ok(host_cgroup_directory(host, "/c g/user.slice", &path));
	assert_string_equal(path + strlen(host->root), "/c g/user.slice");
}

static struct error *refusal(const struct host *host, const char *text, int pid, int number)
{
	AUTO_CLEAR(event_specs_clear) struct event_specs events = {0};

	TRY(event_parse(host, text, &events));
	return host_explain_refusal(host, events.items, &events.items[0].attr, pid, -1, number);
}

TEST(a_refusal_names_its_cause_and_its_cure)
{
	MACHINE;

	MACHINE_WRITE(host, "/proc/", "self/status=CapEff:\t0000000000000000",
		      "sys/kernel/perf_event_paranoid=3",
		      "sys/kernel/perf_event_max_sample_rate=5000");
	assert_fails(refusal(host, "cpu-clock:u", 0, EACCES), "all tracing without CAP_SYS_ADMIN");
	MACHINE_WRITE(host, "/proc/", "sys/kernel/perf_event_paranoid=2");
	assert_fails(refusal(host, "cpu-clock", 0, EACCES), "perf_event_paranoid=1");
	assert_fails(refusal(host, "cpu-clock:u", -1, EACCES), "perf_event_paranoid=0");
	assert_fails(refusal(host, "sched:sched_switch", 0, EPERM), "perf_event_paranoid=-1");
	assert_fails(refusal(host, "cpu-clock:u", 1, EACCES), "may not trace task 1");
	assert_fails(refusal(host, "cpu-clock/freq=5001/", 0, EINVAL), "limit of 5000 Hz");
	assert_fails(refusal(host, "cycles", 0, ENOENT), "no such counter");
	assert_fails(refusal(host, "cycles:pp", 0, EOPNOTSUPP), "Drop a 'p'");
	assert_fails(refusal(host, "cs", 0, EMFILE), "ulimit -n");
	MACHINE_WRITE(host, "/proc/", "self/status=CapEff:\t0000004000000000");
	assert_fails(refusal(host, "cpu-clock", -1, EPERM), "seccomp");
	MACHINE_WRITE(host, "/proc/", "self/uid_map=0 1000 1");
	assert_fails(refusal(host, "cpu-clock", -1, EACCES), "without CAP_PERFMON");
}

static int open_cycles_only(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
			    unsigned long flags)
{
	(void)pid, (void)cpu, (void)group_fd, (void)flags;
	errno = ENOENT;
	return attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES
		       ? open("/dev/null", O_RDONLY | O_CLOEXEC)
		       : -1;
}

TEST(an_event_that_the_machine_lacks_is_refused_with_those_that_it_has)
{
	MACHINE;

	machine_add_x86_core(host, PMUS "cpu/");
	MACHINE_WRITE(host, PMUS, "cpu/type=4");
	host->open_event = open_cycles_only;
	assert_fails(refusal(host, "LLC-stores", 0, ENOENT), "It has cycles.");
	assert_fails(refusal(host, "cpu/mem-loads/", 0, 0), "events are cpu-cycles, instructions.");
	assert_fails(refusal(host, "cpu/umsk=1/", 0, 0), "'umask'? Its terms are cmask, event,");
	assert_fails(refusal(host, "intel_pt//", 0, 0), "PMUs: breakpoint, cpu, kprobe,");
}

TEST(lockable_memory_is_the_allowance_for_each_cpu_and_the_limit)
{
	MACHINE;
	struct rlimit limit;

	assert_int_equal(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
	limit.rlim_cur = 8 * KIB;
	assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	MACHINE_WRITE(host, "/proc/", "sys/kernel/perf_event_mlock_kb=100");
	assert_int_equal(host_read_limits(host).lockable, 808 * KIB);
	MACHINE_WRITE(host, "/proc/", "self/status=CapEff:\t0000000000004000");
	assert_int_equal(host_read_limits(host).lockable, UINT64_MAX);
}

TEST(intel_pt_describes_itself_in_auxtrace_info)
{
	MACHINE;
	AUTO_CLEAR(buffer_clear) struct buffer words = {0};
	const struct aux_recording recording = {
		.conversion = {.valid = true, .shift = 31, .multiplier = 630, .zero = 99},
		.switches = AUX_SWITCHES_CPU_WIDE,
		.per_cpu = true,
		.filter = "filter 1",
	};
	const uint64_t expected[] = {8, 31,    630,	99,  1, 0x400, 0x800, 3, 0,
				     1, 0x200, 0x3c000, 284, 2, 2,     34,    8};

	machine_add_intel_pt(host);
	assert_ok(aux_driver_by_pmu("intel_pt")->add_info(host, &recording, &words));
	assert_int_equal(words.size, sizeof(expected) + 16 + 8);
	assert_memory_equal(words.data, expected, sizeof(expected));
	assert_string_equal(words.data + sizeof(expected), "filter 1");
	assert_int_equal(aux_address_ranges(host, aux_driver_at(0)), 2);
}

#ifdef HAVE_LIBIPT
static size_t encode(struct pt_encoder *encoder, struct pt_packet packet)
{
	uint64_t offset = 0;

	assert_true(pt_enc_next(encoder, &packet) > 0);
	pt_enc_get_offset(encoder, &offset);
	return offset;
}

#define PACKET(kind, ...) encode(encoder, (struct pt_packet){.type = ppt_##kind, __VA_ARGS__})

/* Payloads look like PSBEND, and the packet before the PSB ends like one. */
static struct aux_sync encode_sync(struct pt_encoder *encoder, uint64_t counter)
{
	struct aux_sync sync = {.counter = counter};

	sync.start = PACKET(tip, .payload.ip = {pt_ipc_update_32, 0x82028202});
	PACKET(psb);
	PACKET(pad);
	PACKET(tsc, .payload.tsc.tsc = counter);
	PACKET(tma, .payload.tma = {0x2302, 2});
	PACKET(cyc, .payload.cyc.value = 0x230223022302);
	PACKET(mtc, .payload.mtc.ctc = 2);
	PACKET(cbr, .payload.cbr.ratio = 0x23);
	PACKET(pip, .payload.pip.cr3 = 0x23022302000);
	PACKET(vmcs, .payload.vmcs.base = 0x23022302000);
	PACKET(mode, .payload.mode = {.leaf = pt_mol_exec, .bits.exec.csl = 1});
	PACKET(fup, .payload.ip = {pt_ipc_sext_48, 0x230223022302});
	sync.end = PACKET(psbend);
	PACKET(tnt_8, .payload.tnt = {3, 5});
	return sync;
}

static void expect_sync(bool found, const struct aux_sync *got, const struct aux_sync *expected)
{
	assert_int_equal(found, expected != NULL);
	if (expected)
		assert_memory_equal(got, expected, sizeof(*got));
}

TEST(only_a_whole_sync_point_is_found_wherever_the_range_ends)
{
	const struct aux_driver *driver = aux_driver_by_pmu("intel_pt");
	uint8_t trace[512];
	struct pt_config config = {.size = sizeof(config), .begin = trace, .end = trace + 512};
	struct pt_encoder *encoder = pt_alloc_encoder(&config);
	struct aux_sync first = encode_sync(encoder, 0xabcdef12230223);
	struct aux_sync second = encode_sync(encoder, 0xabcdef12340223), got;

	pt_free_encoder(encoder);
	for (size_t size = 0; size <= second.end + 1; size++) {
		const struct aux_sync *earliest = size >= first.end ? &first : NULL;
		AUTO_FREE void *exact = xmemdup(trace, size);

		expect_sync(driver->find_first_sync(exact, size, &got), &got, earliest);
		expect_sync(driver->find_last_sync(exact, size, &got), &got,
			    size >= second.end ? &second : earliest);
	}
	assert_true(driver->find_first_sync(trace + first.start + 2, second.end - first.start - 2,
					    &got));
	assert_int_equal(got.counter, second.counter);
}
#else
TEST(only_a_whole_sync_point_is_found_wherever_the_range_ends)
{
	print_message("The trace comes from libipt's encoder, which this build lacks.\n");
	skip();
}
#endif

/* Erratum SKZ84. */
TEST(a_sync_point_with_a_guests_corrupt_tma_is_found)
{
	static const char trace[] = "\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82\2\x82"
				    "\2\x73\1\2\3\4\xf0\x6d\2\x23";
	struct aux_sync sync;

	assert_true(aux_driver_by_pmu("intel_pt")->find_first_sync(trace, sizeof(trace), &sync));
	assert_int_equal(sync.end, sizeof(trace) - 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(cpu_lists_go_there_and_back),
		cmocka_unit_test(a_tasks_stat_is_read_whatever_its_name_holds),
		cmocka_unit_test(online_cpus_are_read_afresh),
		cmocka_unit_test(the_cpuid_is_written_as_perf_writes_it),
		cmocka_unit_test(a_unit_is_found_among_the_slices),
		cmocka_unit_test(a_refusal_names_its_cause_and_its_cure),
		cmocka_unit_test(an_event_that_the_machine_lacks_is_refused_with_those_that_it_has),
		cmocka_unit_test(lockable_memory_is_the_allowance_for_each_cpu_and_the_limit),
		cmocka_unit_test(intel_pt_describes_itself_in_auxtrace_info),
		cmocka_unit_test(only_a_whole_sync_point_is_found_wherever_the_range_ends),
		cmocka_unit_test(a_sync_point_with_a_guests_corrupt_tma_is_found),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
