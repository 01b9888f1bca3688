#include "tests/support/sink_rig.h"

#include "common/base/file.h"
#include "common/base/units.h"
#include "common/host/host.h"
#include "daemon/binaries/catalog.h"
#include "daemon/sink/stack_source.h"
#include "daemon/storage/file_info.h"
#include "tests/support/check.h"

#define WALL_OFFSET (1700000000 * NS_PER_S)

static void take_notice(void *context, struct notice notice)
{
	struct sink_rig *rig = context;

	pthread_mutex_lock(&rig->lock);
	if (notice.file)
		VECTOR_PUSH(&rig->files, notice.file);
	rig->faults += notice.kind == NOTICE_DISK_FAULT;
	pthread_mutex_unlock(&rig->lock);
	error_free(notice.error);
}

void sink_rig_init(struct sink_rig *rig, uint64_t seed)
{
	*rig = (struct sink_rig){.seed = seed, .time = NS_PER_S, .lock = PTHREAD_MUTEX_INITIALIZER};
	session_options_init(&rig->options);
	rig->folder = xstrdup("/dev/shm/tracerd-sink-XXXXXX");
	assert_non_null(mkdtemp(rig->folder));
	rig->dir_fd = open(rig->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	rig->host = host_new(NULL);

	AUTO_FREE char *store = xasprintf("%s/binaries", rig->folder);

	assert_ok(catalog_open(&(struct catalog_config){.store_path = store}, &rig->catalog));
}

void sink_rig_clear(struct sink_rig *rig)
{
	sink_free(rig->sink);
	catalog_close(rig->catalog);
	host_destroy(rig->host);
	VECTOR_EACH(file, &rig->files) {
		file_info_clear(*file);
		free(*file);
	}
	VECTOR_CLEAR(&rig->files);
	VECTOR_CLEAR(&rig->samples);
	session_options_clear(&rig->options);
	fd_close(&rig->dir_fd);
	assert_ok(directory_remove(AT_FDCWD, rig->folder));
	free(rig->folder);
}

uint64_t sink_rig_random(struct sink_rig *rig, uint64_t limit)
{
	return seeded_random(&rig->seed) % limit;
}

struct record_origin sink_rig_origin(struct sink_rig *rig, int32_t pid, int32_t cpu)
{
	rig->time += NS_PER_US;
	return (struct record_origin){
		.id = 1, .time = rig->time, .pid = pid, .tid = pid, .cpu = cpu};
}

static struct short_text numbered(const char *prefix, unsigned number)
{
	struct short_text result;

	snprintf(result.text, sizeof(result.text), "%s%u", prefix, number);
	return result;
}

static void add_name(struct sink_rig *rig, const struct rig_state *process, bool exec,
		     struct record_origin origin)
{
	struct short_text name = numbered("name", process->name);

	compose_comm(sink_batch(rig->sink),
		     &(struct comm_record){process->pid, process->pid, exec, name.text}, &origin);
}

static void add_library(struct sink_rig *rig, const struct rig_state *process,
			struct record_origin origin)
{
	AUTO_CLEAR(buffer_clear) struct buffer record = {0};
	struct short_text path = numbered("//library", process->library);
	struct mmap_record mmap = {.pid = process->pid,
				   .tid = process->pid,
				   .misc = PERF_RECORD_MISC_USER,
				   .start = RIG_CODE_ADDRESS,
				   .length = 0x1000,
				   .path = path.text};

	compose_mmap(&record, &mmap, &origin);
	sink_add_mapping(rig->sink, (const void *)record.data);
}

static struct clock_pair clocks_now(const struct sink_rig *rig)
{
	return (struct clock_pair){rig->time, rig->time, WALL_OFFSET + rig->time};
}

void sink_rig_start(struct sink_rig *rig, const struct aux_driver *driver)
{
	struct perf_event_attr attr = {.type = PERF_TYPE_SOFTWARE,
				       .sample_type = COMPOSED_SAMPLE_TYPE | PERF_SAMPLE_PERIOD,
				       .sample_id_all = 1,
				       .exclude_kernel = 1};
	struct sink_config config = {
		.session = "rig",
		.options = &rig->options,
		.host = rig->host,
		.catalog = rig->catalog,
		.dir_fd = rig->dir_fd,
		.first_sequence = 1,
		.totals = &rig->totals,
		.notifier = {take_notice, rig, &rig->heartbeats},
		.events = rig->events,
		.event_count = driver ? 2 : 1,
		.per_cpu = true,
		.conversion = {.valid = driver, .multiplier = 1},
		.start = clocks_now(rig),
	};

	rig->specs[0] = (struct event_spec){.name = "cpu-clock", .attr = attr};
	rig->specs[1] = (struct event_spec){
		.kind = EVENT_AUX, .name = "trace", .attr = attr, .aux = driver};
	for (size_t i = 0; i < ARRAY_SIZE(rig->events); i++)
		rig->events[i] = (struct sink_event){.spec = &rig->specs[i],
						     .stacks = stack_source_for(STACKS_FP)};
	assert_ok(sink_start(&config, &rig->sink));
	for (unsigned i = 0; i < RIG_PROCESSES; i++) {
		rig->processes[i] = (struct rig_state){RIG_FIRST_PID + (int32_t)i, i, i};
		add_name(rig, &rig->processes[i], false, (struct record_origin){.id = 1});
		add_library(rig, &rig->processes[i], (struct record_origin){.id = 1});
	}
}

void sink_rig_add_sample(struct sink_rig *rig)
{
	/* The later processes run seldom, so that whole files pass without them. */
	const struct rig_state *process =
		&rig->processes[sink_rig_random(rig, sink_rig_random(rig, 50) ? 2 : RIG_PROCESSES)];
	uint64_t pid = (uint64_t)process->pid, time = sink_rig_origin(rig, 0, 0).time;
	const uint64_t fields[] = {1, RIG_CODE_ADDRESS,	 pid << 32 | pid, time,
				   0, rig->samples.count};
	struct buffer *batch = sink_batch(rig->sink);
	size_t start = compose_begin(batch, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);

	buffer_add(batch, fields, sizeof(fields));
	compose_end(batch, start, NULL);
	VECTOR_PUSH(&rig->samples, *process);
}

static void replace_by_fork(struct sink_rig *rig, struct rig_state *process)
{
	const struct rig_state *parent = &rig->processes[sink_rig_random(rig, RIG_PROCESSES)];
	struct task_record task = {process->pid, parent->pid, process->pid, parent->pid, 0, false};
	struct record_origin origin = sink_rig_origin(rig, process->pid, 0);

	if (parent == process)
		return;
	compose_task(sink_batch(rig->sink), PERF_RECORD_EXIT, &task, &origin);
	origin = sink_rig_origin(rig, parent->pid, 0);
	compose_task(sink_batch(rig->sink), PERF_RECORD_FORK, &task, &origin);
	*process = (struct rig_state){process->pid, parent->name, parent->library};
}

void sink_rig_change(struct sink_rig *rig, struct rig_state *process, bool running)
{
	enum { RENAME, LOAD, EXEC, FORK, KINDS };
	uint64_t kind = sink_rig_random(rig, running ? FORK : KINDS);

	if (kind == FORK)
		replace_by_fork(rig, process);
	if (kind == RENAME || kind == EXEC) {
		process->name = (unsigned)sink_rig_random(rig, 100000);
		add_name(rig, process, kind == EXEC, sink_rig_origin(rig, process->pid, 0));
	}
	if (kind == LOAD || kind == EXEC) {
		process->library = (unsigned)sink_rig_random(rig, 100000);
		add_library(rig, process, sink_rig_origin(rig, process->pid, 0));
	}
}

void sink_rig_end_round(struct sink_rig *rig)
{
	struct clock_pair now = clocks_now(rig);

	sink_end_round(rig->sink, &now);
}

void rig_reading_open(struct rig_reading *reading, const struct sink_rig *rig, size_t file)
{
	AUTO_FREE char *path = xasprintf("%s/%s", rig->folder, rig->files.items[file]->name);

	assert_ok(perfdata_reader_open(path, &reading->reader));
	reading->modules = module_set_new(NULL);
	reading->tasks = task_table_new(reading->modules);
}

void rig_reading_clear(struct rig_reading *reading)
{
	assert_int_equal(perfdata_reader_warnings(reading->reader)->count, 0);
	perfdata_reader_close(reading->reader);
	task_table_free(reading->tasks);
	module_set_free(reading->modules);
}

void rig_reading_check(const struct rig_reading *reading, const struct rig_state *expected)
{
	const struct thread *thread = task_table_find_thread(reading->tasks, expected->pid);
	const struct mapping *mapping =
		thread ? address_space_find(thread->process->space, RIG_CODE_ADDRESS) : NULL;

	assert_string_equal(thread ? thread->name : "", numbered("name", expected->name).text);
	assert_string_equal(mapping ? mapping->module->path : "",
			    numbered("//library", expected->library).text);
}
