/* The catalog and its child, on files that this process pretends to have mapped. */
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/binaries/identity.h"
#include "common/binaries/segments.h"
#include "daemon/binaries/binary_rules.h"
#include "daemon/binaries/catalog.h"
#include "daemon/binaries/catalog_private.h"
#include "daemon/binaries/reader_child.h"
#include "daemon/binaries/sandbox.h"
#include "tests/support/check.h"

#include <dlfcn.h>
#include <elfutils/libdw.h>
#include <errno.h>
#include <gelf.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>
#include <unistd.h>

#define POISON "poison"
#define SMALL_PROGRAM "/bin/true"

/* Stands in for a fault in libdw, on a file that ends in POISON. */
Dwarf_CFI *dwarf_getcfi_elf(Elf *elf)
{
	Dwarf_CFI *(*real)(Elf *) = dlsym(RTLD_NEXT, "dwarf_getcfi_elf");
	size_t size = 0;
	const char *bytes = elf_rawfile(elf, &size);

	if (memcmp(bytes + size - strlen(POISON), POISON, strlen(POISON)) == 0)
		__builtin_trap();
	return real(elf);
}

struct bench {
	char path[32];
	struct catalog *catalog;
};

static struct bench bench_make(void)
{
	struct bench bench = {.path = "/tmp/tracerd-catalog-XXXXXX"};

	assert_ok(catalog_open(&(struct catalog_config){.store_path = mkdtemp(bench.path)},
			       &bench.catalog));
	return bench;
}

static void bench_clear(struct bench *bench)
{
	catalog_close(bench->catalog);
	assert_ok(directory_remove(AT_FDCWD, bench->path));
}

#define BENCH AUTO_CLEAR(bench_clear) struct bench bench = bench_make()

/* A file with the contents of `original`, if any, and `ending` after them. */
static struct binary *notice(struct bench *bench, const char *name, const char *original,
			     const char *ending)
{
	AUTO_FREE char *path = xasprintf("%s/%s", bench->path, name);
	AUTO_CLEAR(buffer_clear) struct buffer contents = {0};
	struct stat status;

	if (original)
		assert_ok(file_read(AT_FDCWD, original, SIZE_MAX - 1, &contents));
	buffer_add_text(&contents, ending);
	assert_ok(file_replace(AT_FDCWD, path, contents.data, contents.size, 0600));
	assert_int_equal(stat(path, &status), 0);

	struct mmap_record mapping = {
		.pid = getpid(),
		.misc = PERF_RECORD_MISC_USER,
		.device_major = major(status.st_dev),
		.device_minor = minor(status.st_dev),
		.inode = status.st_ino,
		.protection = PROT_EXEC,
		.path = path,
	};

	return binary_resolve(catalog_notice_mapping(bench->catalog, &mapping, 0), "s");
}

static enum rule_kind kind_at_entry(struct binary *binary)
{
	AUTO_CLOSE int fd = open(SMALL_PROGRAM, O_RDONLY);
	AUTO(elf_end) Elf *elf = elf_from_fd(fd);
	AUTO_CLEAR(segments_clear) struct segments segments;
	GElf_Ehdr header;
	uint64_t offset = 0;
	bool fetch = false;

	segments_read(elf, &segments);
	assert_true(segments_offset_of(&segments, gelf_getehdr(elf, &header)->e_entry, &offset));

	uint64_t key = rule_key(offset, true);

	binary_identify(binary);
	if (!binary_find_rule(binary, key, &fetch) && fetch)
		binary_fetch_rules(binary, &key, 1);

	const struct unwind_rule *rule = binary_find_rule(binary, key, &fetch);

	return rule ? rule->kind : RULE_UNKNOWN;
}

TEST(a_file_that_crashes_the_child_loses_its_rules_and_no_other_does)
{
	BENCH;
	AUTO(binary_unref) struct binary *bad = notice(&bench, "bad", SMALL_PROGRAM, POISON);
	AUTO(binary_unref) struct binary *good = notice(&bench, "good", SMALL_PROGRAM, "");

	assert_int_equal(kind_at_entry(bad), RULE_UNKNOWN);
	assert_int_equal(kind_at_entry(good), RULE_ROOT);
	assert_int_equal(kind_at_entry(bad), RULE_UNKNOWN);
}

TEST(a_file_that_is_not_elf_holds_jit_code_and_is_not_stored)
{
	BENCH;
	AUTO(binary_unref) struct binary *binary = notice(&bench, "code", NULL, "\x90\xc3");

	assert_int_equal(binary_identify(binary).size, 0);
	assert_int_equal(kind_at_entry(binary), RULE_FRAME_POINTER);
}

TEST(an_entry_stays_while_it_is_pinned_or_needed)
{
	BENCH;
	AUTO(binary_unref) struct binary *binary = notice(&bench, "app", SMALL_PROGRAM, "");
	struct build_id id = binary_identify(binary);
	struct stat status;

	assert_int_equal(stat(SMALL_PROGRAM, &status), 0);
	for (int round = 0; round < 2; round++) {
		binary_pin(binary);
		assert_ok(catalog_flush(bench.catalog, &id, 1));
		assert_ok(catalog_sweep(bench.catalog, NULL, 0));
		catalog_unpin(bench.catalog, &id);
		assert_ok(catalog_sweep(bench.catalog, &id, 1));

		uint64_t size = store_entry_size(catalog_store(bench.catalog), &id);

		/* The zeros between an arm64 program's segments take no room. */
		assert_in_range(size, status.st_size / 2, status.st_size + 4 * STORE_BLOCK_SIZE);
		assert_int_equal(catalog_store_size(bench.catalog), size);
		assert_ok(catalog_sweep(bench.catalog, NULL, 0));
		assert_int_equal(store_entry_size(catalog_store(bench.catalog), &id), 0);
		assert_int_equal(catalog_store_size(bench.catalog), 0);
	}
}

TEST(a_file_rewritten_before_it_was_stored_is_not_stored)
{
	BENCH;
	AUTO(binary_unref) struct binary *binary = notice(&bench, "app", SMALL_PROGRAM, "");
	struct build_id id = binary_identify(binary);

	assert_int_equal(truncate(binary->origin.path, 100), 0);
	binary_pin(binary);
	assert_fails(catalog_flush(bench.catalog, &id, 1), "rewritten");
	assert_int_equal(store_entry_size(catalog_store(bench.catalog), &id), 0);
}

TEST(what_could_not_be_stored_is_tried_again)
{
	BENCH;
	AUTO(binary_unref) struct binary *binary = notice(&bench, "app", SMALL_PROGRAM, "");
	AUTO_FREE char *obstacle = xasprintf("%s/[drafts]", bench.path);
	struct build_id id = binary_identify(binary);

	assert_ok(file_replace(AT_FDCWD, obstacle, "", 0, 0600));
	binary_pin(binary);
	assert_fails(catalog_flush(bench.catalog, &id, 1), "Can't write to the binary store");
	assert_int_equal(unlink(obstacle), 0);
	assert_ok(catalog_flush(bench.catalog, &id, 1));
	assert_int_not_equal(store_entry_size(catalog_store(bench.catalog), &id), 0);
}

TEST(the_sandbox_refuses_files_sockets_and_signals)
{
	int status = -1;
	struct error *warning = NULL;
	pid_t child = fork();

	if (child == 0)
		_exit(sandbox_enter(&warning) || warning || open(SMALL_PROGRAM, O_RDONLY) >= 0 ||
		      errno != EPERM || socket(AF_UNIX, SOCK_STREAM, 0) >= 0 ||
		      kill(getpid(), 0) == 0 || fcntl(STDERR_FILENO, F_GETFD) < 0 ||
		      fcntl(STDERR_FILENO, F_GETOWN) >= 0);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
}

int main(int count, char **arguments)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_that_crashes_the_child_loses_its_rules_and_no_other_does),
		cmocka_unit_test(a_file_that_is_not_elf_holds_jit_code_and_is_not_stored),
		cmocka_unit_test(an_entry_stays_while_it_is_pinned_or_needed),
		cmocka_unit_test(a_file_rewritten_before_it_was_stored_is_not_stored),
		cmocka_unit_test(what_could_not_be_stored_is_tried_again),
		cmocka_unit_test(the_sandbox_refuses_files_sockets_and_signals),
	};

	if (count > 1 && text_equal(arguments[1], READER_FLAG))
		return reader_child_main();
	return cmocka_run_group_tests(tests, NULL, NULL);
}
