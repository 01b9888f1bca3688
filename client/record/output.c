#include "client/record/output.h"

#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

#include <errno.h>
#include <libgen.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

static char *find_binaries(void)
{
	const char *home = getenv("HOME");
	const struct passwd *user = home && *home ? NULL : getpwuid(geteuid());
	AUTO_FREE char *path = xasprintf("%s/.debug", user ? user->pw_dir : home ?: "");

	if ((mkdir(path, 0700) == 0 || errno == EEXIST) && eaccess(path, W_OK | X_OK) == 0)
		return realpath(path, NULL);
	log_and_free(LOG_WARNING, NULL,
		     error_hint(error_errno("Can't keep binaries in %s", path),
				"Frames have names only while their files stay in place."));
	return NULL;
}

/* Such a link may lead to a regular file, but renaming it would break the whole machine's. */
static bool names_descriptor(const char *path)
{
	struct stat status;

	return (text_after(path, "/dev/std") || text_after(path, "/dev/fd/") ||
		text_after(path, "/proc/")) &&
	       lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}

static const char *temporary_directory(void)
{
	return getenv("TMPDIR") ?: P_tmpdir;
}

/* False with errno set. */
static bool make_workspace(struct output *output, const char *directory)
{
	AUTO_FREE char *parent = realpath(directory, NULL);
	AUTO_FREE char *workspace = parent ? xasprintf("%s/.tracerd-XXXXXX", parent) : NULL;

	if (!workspace || !mkdtemp(workspace))
		return false;
	output->workspace = MOVE(workspace);
	output->binaries = find_binaries();
	return true;
}

struct error *output_prepare(struct output *output, const char *path)
{
	AUTO_FREE char *copy = xstrdup(path);
	struct stat status;
	bool exists = stat(path, &status) == 0;

	if (text_equal(path, "-"))
		return error_hint(error_new(ERROR_USAGE, "record can't write to stdout."),
				  "The format needs a file that it can go back in.");
	if ((exists && S_ISDIR(status.st_mode)) || text_ends_with(path, "/"))
		errno = EISDIR;
	else if (exists || errno == ENOENT)
		errno = 0;
	if (errno)
		return error_errno("Can't write %s", path);
	output->path = path;
	output->special = (exists && !S_ISREG(status.st_mode)) || names_descriptor(path);

	if (!make_workspace(output, output->special ? temporary_directory() : dirname(copy)))
		return error_hint(error_errno("Can't write %s", path),
				  "Choose another file with -o.");
	return NULL;
}

struct error *output_prepare_temporary(struct output *output)
{
	if (!make_workspace(output, temporary_directory()))
		return error_hint(
			error_errno("Can't make a directory in %s", temporary_directory()),
			"Set TMPDIR to another one.");
	return NULL;
}

struct error *output_make_way(const struct output *output)
{
	AUTO_FREE char *old = xasprintf("%s.old", output->path);
	struct stat status;

	if (output->special || lstat(output->path, &status) < 0 || !status.st_size ||
	    rename(output->path, old) == 0)
		return NULL;
	return error_errno("Can't rename %s to %s", output->path, old);
}

/* A pipe may have no reader, or one that has stopped reading. */
static struct error *copy_to_special(const char *source, const char *path,
				     struct interrupts *interrupts)
{
	interrupts_allow(interrupts, INTERRUPT_GRACE);

	AUTO_CLOSE int from = open(source, O_RDONLY | O_CLOEXEC);
	AUTO_CLOSE int to = from < 0 ? -1 : open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
	char bytes[1 << 16];
	ssize_t got = -1;

	while (to >= 0 && (got = read(from, bytes, sizeof(bytes))) > 0 &&
	       file_write_all(to, bytes, (size_t)got))
		interrupts_allow(interrupts, INTERRUPT_GRACE);
	interrupts_allow(interrupts, INTERRUPT_UNLIMITED);
	return got ? error_errno("Can't write %s", path) : NULL;
}

struct error *output_publish(const struct output *output, const char *source, size_t index,
			     struct interrupts *interrupts)
{
	if (output->special)
		return copy_to_special(source, output->path, interrupts);

	AUTO_FREE char *path =
		index ? xasprintf("%s.%zu", output->path, index + 1) : xstrdup(output->path);

	/* Another recording may have taken the name meanwhile. */
	TRY(output_make_way(&(struct output){.path = path}));
	/* A recording can hold secrets. Not every file system has modes to set. */
	chmod(source, 0600);
	if (rename(source, path) < 0)
		return error_errno("Can't write %s", path);
	if (index)
		log_warning("The recording was interrupted, and goes on in %s.", path);
	return NULL;
}

void output_clear(struct output *output)
{
	if (output->keep)
		log_info("What was recorded is in %s.", output->workspace);
	else if (output->workspace)
		log_and_free(LOG_WARNING, NULL, directory_remove(AT_FDCWD, output->workspace));
	free(output->workspace);
	free(output->binaries);
}
