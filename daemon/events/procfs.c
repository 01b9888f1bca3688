#include "daemon/events/procfs.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/tasks/module.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>

/* Several times what a large program with its libraries has. */
#define MANY_MAPPINGS 1024
/* Guard pages, and code that is writable for the moment, lie between a JIT's mappings. */
#define JOINED_GAP_MAX (64 * KIB)

static void add_numbered_entries(const struct host *host, const char *path, struct task_ids *out)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};
	uint64_t id;

	host_list(host, AT_FDCWD, path, &names);
	VECTOR_EACH(name, &names)
		if (text_to_u64(*name, &id))
			VECTOR_PUSH(out, (int32_t)id);
}

static void add_listed_ids(const struct host *host, int dir_fd, const char *path,
			   struct task_ids *out)
{
	AUTO_CLEAR(buffer_clear) struct buffer text = {0};

	if (!host_read_file(host, dir_fd, path, &text))
		return;
	for (char *at = text.data, *end;; at = end) {
		long id = strtol(at, &end, 10);

		if (end == at)
			break;
		/* 0 stands for a task of another pid namespace. */
		if (id > 0)
			VECTOR_PUSH(out, (int32_t)id);
	}
}

void procfs_processes(const struct host *host, struct task_ids *out)
{
	add_numbered_entries(host, "/proc", out);
}

void procfs_threads(const struct host *host, int32_t pid, struct task_ids *out)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);

	add_numbered_entries(host, path, out);
}

void procfs_children(const struct host *host, int32_t pid, int32_t tid, struct task_ids *out)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/children", pid, tid);

	add_listed_ids(host, AT_FDCWD, path, out);
}

void procfs_process_children(const struct host *host, int32_t pid, struct task_ids *out)
{
	struct task_ids tids = {0};

	procfs_threads(host, pid, &tids);
	VECTOR_EACH(tid, &tids)
		procfs_children(host, pid, *tid, out);
	VECTOR_CLEAR(&tids);
}

void procfs_cgroup_processes(const struct host *host, int cgroup_fd, struct task_ids *out)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	add_listed_ids(host, cgroup_fd, "cgroup.procs", out);
	host_list(host, cgroup_fd, ".", &names);
	VECTOR_EACH(name, &names) {
		AUTO_CLOSE int child = host_open(host, cgroup_fd, *name, O_RDONLY | O_DIRECTORY);

		if (child >= 0)
			procfs_cgroup_processes(host, child, out);
	}
}

/* The rest of the line that starts with `label`, in a file of /proc/ID. */
static char *labelled_line(const struct host *host, int32_t id, const char *file, const char *label)
{
	AUTO_FREE char *text = host_read(host, "/proc/%d/%s", id, file);

	for (char *rest = text, *line; (line = strsep(&rest, "\n"));)
		if (text_after(line, label))
			return xstrdup(text_after(line, label));
	return NULL;
}

int32_t procfs_process_of(const struct host *host, int32_t tid)
{
	AUTO_FREE char *pid = labelled_line(host, tid, "status", "Tgid:");

	return pid ? (int32_t)strtol(pid, NULL, 10) : -1;
}

bool procfs_task_exists(int32_t tid)
{
	return kill(tid, 0) == 0 || errno != ESRCH;
}

bool procfs_stat(const struct host *host, int32_t tid, struct task_stat *ret)
{
	AUTO_FREE char *text = host_read(host, "/proc/%d/task/%d/stat", tid, tid);

	return task_stat_parse(text, ret);
}

bool procfs_runs_set_id_program(const struct host *host, int32_t pid)
{
	if (!procfs_task_exists(pid))
		return false;

	AUTO_FREE char *path = xasprintf("/proc/%d/exe", pid);
	struct stat status;
	struct task_stat task;
	/* Such a process hides its program from the user who started it. */
	bool set_id =
		stat(path, &status) == 0 ? status.st_mode & (S_ISUID | S_ISGID) : errno == EACCES;

	return set_id && procfs_stat(host, pid, &task) && !(task.flags & TASK_EXITING);
}

char *procfs_thread_name(const struct host *host, int32_t pid, int32_t tid)
{
	return host_read(host, "/proc/%d/task/%d/comm", pid, tid);
}

char *procfs_cgroup_of(const struct host *host, int32_t pid)
{
	return labelled_line(host, pid, "cgroup", "0::");
}

/* Reads a number and the one character after it. */
static uint64_t next_field(char **at, int base)
{
	uint64_t value = strtoull(*at, at, base);

	*at += **at != '\0';
	return value;
}

/* The only character that the kernel escapes in a path is the newline. */
static void unescape_newlines(char *path)
{
	for (char *at = path; (at = strstr(at, "\\012"));) {
		*at++ = '\n';
		memmove(at, at + 3, strlen(at + 3) + 1);
	}
}

/* "START-END rwxp OFFSET MAJOR:MINOR INODE   PATH" */
static bool parse_mapping(char *line, struct mmap_record *out)
{
	out->start = next_field(&line, 16);
	out->length = next_field(&line, 16) - out->start;
	if (strnlen(line, 5) < 5)
		return false;
	out->protection = (line[2] == 'x' ? PROT_EXEC : 0U) | (line[0] == 'r' ? PROT_READ : 0U) |
			  (line[1] == 'w' ? PROT_WRITE : 0U);
	out->flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
	line += 5;
	out->offset = next_field(&line, 16);
	out->device_major = (uint32_t)next_field(&line, 16);
	out->device_minor = (uint32_t)next_field(&line, 16);
	out->inode = next_field(&line, 10);
	line += strspn(line, " ");
	unescape_newlines(line);
	out->path = *line ? line : "//anon";
	if (!*line)
		out->offset = out->start;
	return true;
}

static bool is_anonymous_code(const struct mmap_record *mmap)
{
	return mmap->protection & PROT_EXEC && module_kind_of(mmap) == MODULE_ANONYMOUS;
}

static bool is_private_file(const struct mmap_record *mmap)
{
	return mmap->inode && mmap->flags == MAP_PRIVATE && module_kind_of(mmap) == MODULE_FILE;
}

/*
 * Anonymous code among a file's segments may have been moved there from the file. So it gets the
 * history that a session would have seen: first a mapping of the file, which it then replaces.
 */
static void add_likely_origin(struct procfs_maps *maps, const struct mmap_record *code,
			      const struct mmap_record *neighbour)
{
	struct mmap_record file = *neighbour;

	file.misc = code->misc;
	file.protection = code->protection;
	file.start = code->start;
	file.length = code->length;
	file.offset = MAX(neighbour->offset + code->start, neighbour->start) - neighbour->start;
	VECTOR_PUSH(&maps->records, file);
	VECTOR_PUSH(&maps->records, *code);
}

/* JIT code is named by its address alone, so nothing is lost. */
static void join_anonymous_code(struct procfs_maps *maps)
{
	struct mmap_record *last = maps->records.items;
	bool may_grow = false;

	VECTOR_EACH(mmap, &maps->records) {
		bool first = mmap == maps->records.items;
		/* One that replaces its likely origin must stay as it is. */
		bool joins = is_anonymous_code(mmap) && (first || mmap->start != last->start);

		if (joins && may_grow && text_equal(mmap->path, last->path) &&
		    mmap->start - (last->start + last->length) <= JOINED_GAP_MAX) {
			last->length = mmap->start + mmap->length - last->start;
			last->protection |= mmap->protection;
			continue;
		}
		last += !first;
		*last = *mmap;
		may_grow = joins;
	}
	maps->records.count = (size_t)(last - maps->records.items) + 1;
}

void procfs_maps_read(const struct host *host, struct procfs_maps *maps, int32_t pid, int32_t tid)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task/%d/maps", pid, tid);
	struct mmap_record previous = {0};
	bool previous_is_stray = false;

	if (!host_read_file(host, AT_FDCWD, path, &maps->text))
		return;
	for (char *rest = maps->text.data, *line; (line = strsep(&rest, "\n"));) {
		struct mmap_record mmap = {.pid = pid, .tid = tid, .misc = PERF_RECORD_MISC_USER};

		if (!parse_mapping(line, &mmap))
			continue;
		if (!(mmap.protection & PROT_EXEC))
			mmap.misc |= PERF_RECORD_MISC_MMAP_DATA;
		if (previous_is_stray && is_private_file(&mmap) && mmap.offset)
			add_likely_origin(maps, &previous, &mmap);
		previous_is_stray = is_anonymous_code(&mmap);
		if (previous_is_stray && is_private_file(&previous) &&
		    !(previous.protection & PROT_WRITE) &&
		    previous.start + previous.length == mmap.start) {
			add_likely_origin(maps, &mmap, &previous);
			previous_is_stray = false;
		} else if (mmap.protection & PROT_EXEC || maps->with_data) {
			VECTOR_PUSH(&maps->records, mmap);
		}
		previous = mmap;
	}
	maps->is_large = maps->records.count > MANY_MAPPINGS;
	if (maps->is_large)
		join_anonymous_code(maps);
}

void procfs_maps_clear(struct procfs_maps *maps)
{
	buffer_clear(&maps->text);
	VECTOR_CLEAR(&maps->records);
}
