/* Expected numbers are those of perf_event_open(2) and of the processors' manuals. */
#include "common/host/auxtrace.h"
#include "common/host/event.h"
#include "tests/support/check.h"
#include "tests/support/made_up_machine.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>

#define MACHINE AUTO(machine_destroy) struct host *host = machine_new()

static int open_anything(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
			 unsigned long flags)
{
	(void)attr, (void)pid, (void)cpu, (void)group_fd, (void)flags;
	return open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int open_no_extended_type(const struct perf_event_attr *attr, int pid, int cpu, int group_fd,
				 unsigned long flags)
{
	errno = EINVAL;
	return attr->config >> 32 ? -1 : open_anything(attr, pid, cpu, group_fd, flags);
}

/* One line an event: [+]NAME TYPE:CONFIG[,CONFIG1] [cpus] [-EXCLUDED] [if FILTER] */
static void describe(const struct event_spec *event, struct buffer *out)
{
	const struct perf_event_attr *attr = &event->attr;
	AUTO_FREE char *cpus = cpu_set_format(&event->cpus);

	buffer_printf(out, "%s%s%s %u:%llx", out->size ? "\n" : "",
		      event->follows_leader ? "+" : "", event->name, attr->type, attr->config);
	if (attr->config1)
		buffer_printf(out, ",%llx", attr->config1);
	buffer_printf(out, "%s%s%s%s%s", *cpus ? " @" : "", cpus, attr->exclude_user ? " -u" : "",
		      attr->exclude_kernel ? " -k" : "", attr->pinned ? " pinned" : "");
	if (attr->sample_period)
		buffer_printf(out, " %s=%llu", attr->freq ? "freq" : "period", attr->sample_period);
	if (event->probe_symbol)
		buffer_printf(out, " <%s|%s>", event->probe_path ?: "", event->probe_symbol);
	if (event->filter)
		buffer_printf(out, " if [%s]", event->filter);
}

static void expect(const struct host *host, const char *text, const char *expected)
{
	AUTO_CLEAR(event_specs_clear) struct event_specs events = {0};
	AUTO_CLEAR(buffer_clear) struct buffer lines = {0};

	assert_ok(event_parse(host, text, &events));
	VECTOR_EACH(event, &events)
		describe(event, &lines);
	assert_string_equal(buffer_text(&lines), expected);
}

static void refuse(const struct host *host, const char *text, const char *reason)
{
	AUTO_CLEAR(event_specs_clear) struct event_specs events = {0};

	assert_fails(event_parse(host, text, &events), reason);
	assert_int_equal(events.count, 0);
}

static struct perf_event_attr attr_of(const struct host *host, const char *text)
{
	AUTO_CLEAR(event_specs_clear) struct event_specs events = {0};

	assert_ok(event_parse(host, text, &events));
	assert_int_equal(events.count, 1);
	return events.items[0].attr;
}

TEST(generic_names_have_the_kernels_numbers)
{
	MACHINE;

	expect(host, "cpu-clock, faults,cs", "cpu-clock 1:0\nfaults 1:2\ncs 1:3");
	expect(host, "cycles,branch-misses,ref-cycles",
	       "cycles 0:0\nbranch-misses 0:5\nref-cycles 0:9");
	expect(host, "L1-dcache-load-misses,LLC-stores,dTLB-prefetch-misses,branch-loads",
	       "L1-dcache-load-misses 3:10000\nLLC-stores 3:102\ndTLB-prefetch-misses 3:10203\n"
	       "branch-loads 3:5");
	expect(host, "r01c2,r0x1A8:u", "r01c2 4:1c2\nr0x1A8:u 4:1a8 -k");
	expect(host, "page-faults/period=100/u,task-clock/freq=7,name='a,b'/",
	       "page-faults/period=100/u 1:2 -k period=100\na,b 1:1 freq=7");
	refuse(host, "iTLB-stores", "No event");
}

TEST(modifiers_select_modes_and_precision)
{
	MACHINE;

	expect(host, "cycles:k,cycles:uk,cycles:h",
	       "cycles:k 0:0 -u\ncycles:uk 0:0\ncycles:h 0:0 -u -k");
	assert_int_equal(attr_of(host, "cycles:pp").precise_ip, 2);
	assert_int_equal(attr_of(host, "cycles:P").precise_ip, 3);
	assert_true(attr_of(host, "cycles:G").exclude_host);
	assert_true(attr_of(host, "cycles:H").exclude_guest);
	assert_false(attr_of(host, "cycles:GH").exclude_guest);
	assert_false(attr_of(host, "cycles:GH").exclude_host);
	assert_true(attr_of(host, "cycles:I").exclude_idle);
	refuse(host, "cycles:pppp", "at most three");
	refuse(host, "cycles:uz", "'uz' is not a set of modifiers");
	refuse(host, "{cycles,instructions}:S", "'S' (counter values in samples) is not supported");
}

TEST(a_group_shares_its_modifiers_and_pins_only_its_leader)
{
	MACHINE;

	expect(host, "{cycles:k,instructions}:uD,cs",
	       "cycles:k 0:0 pinned\n+instructions 0:1 -k\ncs 1:3");
	expect(host, "{cs},{faults,sched:sched_switch if prev_pid == 1}",
	       "cs 1:3\nfaults 1:2\n+sched:sched_switch 2:12d if [prev_pid == 1]");
	refuse(host, "{cycles,instructions", "closing '}'");
	refuse(host, "{cycles,{cs}}", "can't hold a group");
	refuse(host, "{}", "name is missing");
	refuse(host, "cycles,", "name is missing");
	refuse(host, "{cs}faults", "comma is missing");
}

TEST(terms_fill_the_bits_that_sysfs_names)
{
	MACHINE;

	machine_add_x86_core(host, PMUS "cpu/");
	MACHINE_WRITE(host, PMUS, "cpu/type=4", "cpu/format/event=config:0-7,32-35",
		      "cpu/events/mem-loads=event=0xcd,umask=0x1,ldlat=3", "imc/type=20",
		      "imc/cpumask=0", "imc/format/bank=config1:4-7",
		      "imc/events/reads=config=4,bank=?", "imc/events/reads.unit=MiB");
	expect(host, "cpu/event=0x28f,umask=3,inv,cmask=16/",
	       "cpu/event=0x28f,umask=3,inv,cmask=16/ 4:21080038f");
	expect(host, "cpu/mem-loads,ldlat=30/u", "cpu/mem-loads,ldlat=30/u 4:1cd,1e -k");
	expect(host, "mem-loads:u", "mem-loads:u 4:1cd,3 -k");
	expect(host, "cpu/r1a8/,cpu/cycles/,cpu/LLC-loads/",
	       "cpu/r1a8/ 4:1a8\ncpu/cycles/ 4:3c\ncpu/LLC-loads/ 3:2");
	expect(host, "imc/reads,bank=2/", "imc/reads,bank=2/ 20:4,20 @0");
	refuse(host, "imc/reads/", "needs a value for the term 'bank'");
	refuse(host, "cpu/umask=256/", "the most is 255");
	refuse(host, "cpu/umsk=1/", "Did you mean 'umask'?");
	refuse(host, "cpu/event=x/", "needs a number");
	refuse(host, "cpu/event=1", "closing '/'");
	refuse(host, "cpv/event=1/", "Did you mean 'cpu'?");
	refuse(host, "cpu/../type/", "no term");
	refuse(host, "cycles/period=0/", "from 1 up");
}

TEST(tracepoints_take_globs_and_filters)
{
	MACHINE;

	expect(host, "sched:sched_*:k if comm == \"a,b\", cs",
	       "sched:sched_switch:k 2:12d -u if [comm == \"a,b\"]\n"
	       "sched:sched_wakeup:k 2:12e -u if [comm == \"a,b\"]\ncs 1:3");
	expect(host, "s*:*up/period=5/", "sched:sched_wakeup/period=5/ 2:12e period=5");
	expect(host, "probe:up,rbd:read", "probe:up 2:384\nrbd:read 2:385");
	refuse(host, "sched:sched_swtch", "Did you mean 'sched:sched_switch'?");
	refuse(host, "sched_switch", "Did you mean 'sched:sched_switch'?");
	refuse(host, "sched:enable", "No tracepoint");
	refuse(host, "sched:sched_switch if", "No filter follows");
	refuse(host, "cs,cycles if pid == 1", "takes no filter");
	refuse(host, "cycels:u", "Did you mean 'cycles'?");
}

TEST(a_breakpoint_has_an_address_a_length_and_an_access)
{
	MACHINE;

	struct perf_event_attr attr = attr_of(host, "mem:0x404028/8:w:u");

	assert_int_equal(attr.type, PERF_TYPE_BREAKPOINT);
	assert_int_equal(attr.bp_addr, 0x404028);
	assert_int_equal(attr.bp_len, 8);
	assert_int_equal(attr.bp_type, HW_BREAKPOINT_W);
	assert_true(attr.exclude_kernel);
	assert_int_equal(attr_of(host, "mem:4096").bp_type, HW_BREAKPOINT_RW);
	assert_int_equal(attr_of(host, "mem:4096:u").bp_len, 4);
	assert_int_equal(attr_of(host, "mem:4096:x").bp_len, sizeof(long));
	refuse(host, "mem:main", "not an address");
	refuse(host, "mem:4096/3", "1, 2, 4 or 8");
	refuse(host, "mem:4096:wx", "either data");
}

TEST(probes_keep_their_paths_and_cxx_names_whole)
{
	MACHINE;

	expect(host, "uprobe:/opt/a b,c:Map<int, int>::up(int, char),cs",
	       "uprobe:/opt/a b,c:Map<int, int>::up(int, char) 7:0 "
	       "</opt/a b,c|Map<int, int>::up(int, char)>\ncs 1:3");
	expect(host, "uretprobe:/bin/x:ns::up", "uretprobe:/bin/x:ns::up 7:1 </bin/x|ns::up>");
	expect(host, "{kprobe:vfs_read+4:k,cs}",
	       "kprobe:vfs_read+4:k 6:0 -u <|vfs_read+4>\n+cs 1:3");
	refuse(host, "uprobe:main", "PATH:SYMBOL");
	refuse(host, "uprobe:./app:main", "starts with '/'");
	refuse(host, "kprobe:", "kprobe:SYMBOL");
}

TEST(a_hybrid_cpu_gets_one_event_for_each_kind_of_core)
{
	MACHINE;

	machine_add_hybrid_cores(host);
	host->open_event = open_anything;
	expect(host, "instructions:u,cpu-clock",
	       "cpu_atom/instructions/u 0:a00000001 @4-7 -k\n"
	       "cpu_core/instructions/u 0:400000001 @0-3 -k\ncpu-clock 1:0");
	expect(host, "LLC-loads",
	       "cpu_atom/LLC-loads/ 3:a00000002 @4-7\ncpu_core/LLC-loads/ 3:400000002 @0-3");
	expect(host, "r3c", "cpu_atom/r3c/ 10:3c @4-7\ncpu_core/r3c/ 4:3c @0-3");
	expect(host, "mem-loads",
	       "cpu_atom/mem-loads/ 10:5d0,3 @4-7\ncpu_core/mem-loads/ 4:1cd,3 @0-3");
	expect(host, "cpu_atom/cycles/,slots",
	       "cpu_atom/cycles/ 0:a00000000 @4-7\nslots 4:400 @0-3");
}

TEST(a_group_is_split_by_kind_of_core)
{
	MACHINE;

	machine_add_hybrid_cores(host);
	host->open_event = open_anything;
	expect(host, "{cs,cycles,slots}",
	       "cs 1:3 @4-7\n+cpu_atom/cycles/ 0:a00000000 @4-7\n"
	       "cs 1:3 @0-3\n+cpu_core/cycles/ 0:400000000 @0-3\n+slots 4:400 @0-3");
}

TEST(without_extended_types_each_core_uses_its_own_encoding)
{
	MACHINE;

	machine_add_hybrid_cores(host);
	host->open_event = open_no_extended_type;
	expect(host, "cycles", "cpu_atom/cycles/ 10:3c @4-7\ncpu_core/cycles/ 4:3c @0-3");
	expect(host, "LLC-loads", "LLC-loads 3:2");
}

TEST(arm_cores_are_found_by_their_cpus_file)
{
	MACHINE;

	MACHINE_WRITE(host, PMUS "armv8_cortex_a53/", "type=8", "cpus=0-5",
		      "format/event=config:0-15", "events/cpu_cycles=event=0x0011");
	host->open_event = open_no_extended_type;
	expect(host, "cycles,cpu_cycles", "cycles 0:0\ncpu_cycles 8:11");
	MACHINE_WRITE(host, PMUS "armv8_cortex_a72/", "type=9", "cpus=6-7",
		      "format/event=config:0-15", "events/cpu_cycles=event=0x0011");
	MACHINE_WRITE(host, PMUS "arm_spe_0/", "type=12", "cpumask=0-7");
	expect(host, "cycles",
	       "armv8_cortex_a53/cycles/ 8:11 @0-5\narmv8_cortex_a72/cycles/ 9:11 @6-7");
	MACHINE_WRITE(host, PMUS "hisi_ptt0_2/", "type=13");
	refuse(host, "hisi_ptt0_2//", "can't record the trace of hisi_ptt0_2");
	refuse(host, "intel_pt//u", "This machine has no Intel PT");
}

TEST(arm_spe_has_timestamps_and_a_period_that_the_hardware_can_keep)
{
	MACHINE;
	AUTO_CLEAR(event_specs_clear) struct event_specs events = {0};

	refuse(host, "arm_spe//", "This machine has no Arm SPE");
	MACHINE_WRITE(host, PMUS "arm_spe_0/", "type=12", "cpumask=0-3", "caps/min_interval=1024",
		      "format/ts_enable=config:0", "format/load_filter=config:33");
	expect(host, "arm_spe//u", "arm_spe//u 12:1 @0-3 -k");
	expect(host, "arm_spe_0/load_filter,ts_enable=0/",
	       "arm_spe_0/load_filter,ts_enable=0/ 12:200000000 @0-3");
	refuse(host, "arm_spe/cyc/", "Its terms are load_filter, ts_enable,");
	refuse(host, "arm_spe/freq=99/", "can't sample at a frequency");
	refuse(host, "arm_spe_1//", "no PMU 'arm_spe_1'");
	refuse(host, "arm_spe", "Did you mean 'arm_spe//'?");

	assert_ok(
		event_parse(host, "arm_spe//,arm_spe/period=1500/,arm_spe/period=1000/", &events));

	struct event_spec *each = events.items;

	assert_ok(each->aux->fit_period(host, &each[0].attr));
	assert_int_equal(each[0].attr.sample_period, 65536);
	assert_ok(each->aux->fit_period(host, &each[1].attr));
	assert_int_equal(each[1].attr.sample_period, 1280);
	assert_fails(each->aux->fit_period(host, &each[2].attr), "It takes 1024 to");
}

TEST(coresight_terms_are_checked_against_every_cpus_trace_unit)
{
	MACHINE;

	refuse(host, "cs_etm//", "This machine has no CoreSight");
	MACHINE_WRITE(host, PMUS "cs_etm/", "type=9", "sinks/tmc_etr0=0xa6509eae",
		      "format/contextid=config:14", "format/contextid1=config:14",
		      "format/timestamp=config:28", "format/retstack=config:29",
		      "format/sinkid=config2:0-31");
	refuse(host, "cs_etm//", "No CPU has a CoreSight trace unit");
	MACHINE_WRITE(host, PMUS "cs_etm/cpu0/trcidr/", "trcidr0=0x28000ea1", "trcidr2=0x20001088");
	expect(host, "cs_etm/retstack/u", "cs_etm/retstack/u 9:30004000 -k");
	assert_int_equal(attr_of(host, "cs_etm/@tmc_etr0/").config2, 0xa6509eae);
	refuse(host, "cs_etm/@etf/", "Its sinks: tmc_etr0.");
	refuse(host, "cs_etm/tsc=0/", "Its terms are contextid, contextid1, retstack,");

	/* This one has no timestamps and no return stack. */
	MACHINE_WRITE(host, PMUS "cs_etm/cpu1/trcidr/", "trcidr0=0x20000ca1", "trcidr2=0x20001088");
	expect(host, "cs_etm//", "cs_etm// 9:4000");
	refuse(host, "cs_etm/retstack/", "The trace unit of CPU 1 lacks 'retstack'");
}

TEST(intel_pt_terms_are_checked_against_the_capabilities)
{
	MACHINE;

	machine_add_intel_pt(host);
	/* 0x300e601 is the config in perf's own recordings from such a CPU. */
	expect(host, "intel_pt//u", "intel_pt//u 8:300e601 -k");
	expect(host, "intel_pt/cyc,cyc_thresh=2,mtc=0,psb_period=0/",
	       "intel_pt/cyc,cyc_thresh=2,mtc=0,psb_period=0/ 8:10e403");
	expect(host, "intel_pt//u if filter f @ /a, filter g @ /a",
	       "intel_pt//u 8:300e601 -k if [filter f @ /a, filter g @ /a]");
	refuse(host, "intel_pt/mtc_period=4/", "It takes 0,3,6,9.");
	refuse(host, "intel_pt/psb_period=6/", "It takes 0-5.");
	refuse(host, "intel_pt/ptw/", "lacks 'ptw'");
	refuse(host, "intel_pt/notnt/", "lacks 'notnt'");
	refuse(host, "intel_pt/pt=0/", "branch=0");
	refuse(host, "intel_pt", "Did you mean 'intel_pt//'?");

	MACHINE_WRITE(host, PMUS "intel_pt/caps/", "mtc=0", "psb_cyc=0", "ptwrite=1");
	expect(host, "intel_pt//", "intel_pt// 8:2401");
	refuse(host, "intel_pt/cyc/", "lacks 'cyc'");
	refuse(host, "intel_pt/fup_on_ptw/", "needs 'ptw'");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generic_names_have_the_kernels_numbers),
		cmocka_unit_test(modifiers_select_modes_and_precision),
		cmocka_unit_test(a_group_shares_its_modifiers_and_pins_only_its_leader),
		cmocka_unit_test(terms_fill_the_bits_that_sysfs_names),
		cmocka_unit_test(tracepoints_take_globs_and_filters),
		cmocka_unit_test(a_breakpoint_has_an_address_a_length_and_an_access),
		cmocka_unit_test(probes_keep_their_paths_and_cxx_names_whole),
		cmocka_unit_test(a_hybrid_cpu_gets_one_event_for_each_kind_of_core),
		cmocka_unit_test(a_group_is_split_by_kind_of_core),
		cmocka_unit_test(without_extended_types_each_core_uses_its_own_encoding),
		cmocka_unit_test(arm_cores_are_found_by_their_cpus_file),
		cmocka_unit_test(arm_spe_has_timestamps_and_a_period_that_the_hardware_can_keep),
		cmocka_unit_test(coresight_terms_are_checked_against_every_cpus_trace_unit),
		cmocka_unit_test(intel_pt_terms_are_checked_against_the_capabilities),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
