#include "common/base/units.h"
#include "common/perfdata/compose.h"
#include "common/tasks/task_table.h"
#include "tests/support/check.h"

struct world {
	struct module_set *modules;
	struct task_table *table;
	struct buffer record;
	uint64_t time;
	int bound; /* modules alive */
};

static void count_bind(void *context, struct module *module, const struct mmap_record *mmap)
{
	assert_string_equal(module->path, mmap->path);
	((struct world *)context)->bound++;
}

static void count_unbind(void *context, __attribute__((unused)) struct module *module)
{
	((struct world *)context)->bound--;
}

static void world_open(struct world *world)
{
	world->modules = module_set_new(&(struct module_hooks){
		.bind = count_bind, .unbind = count_unbind, .context = world});
	world->table = task_table_new(world->modules);
}

static void world_close(struct world *world)
{
	task_table_free(world->table);
	assert_int_equal(world->bound, 0);
	module_set_free(world->modules);
	buffer_clear(&world->record);
}

static void apply(struct world *world)
{
	assert_true(task_table_apply(world->table, (void *)world->record.data, ++world->time));
	world->record.size = 0;
}

static void map(struct world *world, int32_t pid, uint64_t start, uint64_t end, const char *path)
{
	struct mmap_record mmap = {.pid = pid,
				   .tid = pid,
				   .misc = PERF_RECORD_MISC_USER,
				   .start = start,
				   .length = end - start,
				   .path = path};

	compose_mmap(&world->record, &mmap, NULL);
	apply(world);
}

static void name(struct world *world, int32_t pid, const char *text, bool exec)
{
	compose_comm(&world->record, &(struct comm_record){pid, pid, exec, text}, NULL);
	apply(world);
}

static void task(struct world *world, uint32_t type, int32_t parent, int32_t pid, int32_t tid)
{
	struct task_record record = {
		.pid = pid, .tid = tid, .parent_pid = parent, .parent_tid = parent};

	compose_task(&world->record, type, &record, NULL);
	apply(world);
}

static const struct mapping *at(const struct task_table *table, int32_t pid, uint64_t address)
{
	return address_space_find(task_table_find_process(table, pid)->space, address);
}

TEST(a_mapping_in_the_middle_of_another_splits_it)
{
	AUTO_CLEAR(world_close) struct world world = {0};

	world_open(&world);
	map(&world, 1, 0x1000, 0x9000, "/outer");
	map(&world, 1, 0x3000, 0x4000, "/inner");
	assert_string_equal(at(world.table, 1, 0x2fff)->module->path, "/outer");
	assert_string_equal(at(world.table, 1, 0x3000)->module->path, "/inner");
	assert_int_equal(mapping_file_offset(at(world.table, 1, 0x4010), 0x4010), 0x3010);
	assert_null(at(world.table, 1, 0x9000));
	map(&world, 1, 0, 0xa000, "//anon");
	assert_int_equal(at(world.table, 1, 0x3000)->module->kind, MODULE_ANONYMOUS);
	assert_int_equal(world.bound, 1);
}

TEST(a_child_starts_as_its_parent_and_then_goes_its_own_way)
{
	AUTO_CLEAR(world_close) struct world world = {0};

	world_open(&world);
	name(&world, 1, "shell", false);
	map(&world, 1, 0x1000, 0x2000, "/bin/sh");
	task(&world, PERF_RECORD_FORK, 1, 2, 2);
	task(&world, PERF_RECORD_FORK, 2, 2, 3);
	map(&world, 1, 0x1000, 0x2000, "/other");
	assert_string_equal(task_table_find_thread(world.table, 3)->name, "shell");
	assert_string_equal(at(world.table, 2, 0x1000)->module->path, "/bin/sh");

	AUTO(task_table_free) struct task_table *before = task_table_copy(world.table);

	name(&world, 2, "ls", true);
	assert_null(at(world.table, 2, 0x1000));
	assert_null(task_table_find_thread(world.table, 3));
	assert_string_equal(at(before, 2, 0x1000)->module->path, "/bin/sh");
	assert_string_equal(task_table_find_thread(before, 2)->name, "shell");
}

TEST(an_exited_process_is_remembered_only_for_a_while)
{
	AUTO_CLEAR(world_close) struct world world = {0};

	world_open(&world);
	map(&world, 1, 0x1000, 0x2000, "/first");
	task(&world, PERF_RECORD_EXIT, 0, 1, 1);
	task(&world, PERF_RECORD_EXIT, 0, 7, 7);
	assert_non_null(at(world.table, 1, 0x1000));
	world.time += 10 * NS_PER_S;
	task(&world, PERF_RECORD_EXIT, 0, 8, 8);
	assert_null(task_table_find_process(world.table, 1));
	assert_int_equal(world.bound, 0);
}

TEST(a_recycled_pid_keeps_nothing_of_its_last_owner)
{
	AUTO_CLEAR(world_close) struct world world = {0};

	world_open(&world);
	map(&world, 5, 0x1000, 0x2000, "/old");
	task(&world, PERF_RECORD_FORK, 5, 5, 6);
	task(&world, PERF_RECORD_FORK, 1, 5, 5);
	assert_null(at(world.table, 5, 0x1000));
	assert_null(task_table_find_thread(world.table, 6));
}

#define PAGES 400
#define PAGE 0x1000ULL
#define PROCESSES 5

/* Returns the height, which no two sides may differ in by more than one. */
static uint32_t check_balance(const struct mapping_node *tree)
{
	if (!tree)
		return 0;

	uint32_t below = check_balance(tree->sides[0]), above = check_balance(tree->sides[1]);

	assert_in_range(below + 1, above, above + 2);
	return 1 + MAX(below, above);
}

/* Each page holds the time of its mapping in the high half, and its page of the file in the low. */
static void check_pages(const struct address_space *space, const uint64_t pages[static PAGES])
{
	size_t runs = 0, walked = 0;

	for (uint64_t page = 0; page < PAGES; page++) {
		const struct mapping *mapping = address_space_find(space, page * PAGE);

		assert_int_equal(mapping ? mapping->time << 32 |
						   mapping_file_offset(mapping, page * PAGE) / PAGE
					 : 0,
				 pages[page]);
		runs += pages[page] && (!page || pages[page] != pages[page - 1] + 1);
	}
	ADDRESS_SPACE_EACH(mapping, space)
		walked++;
	assert_int_equal(walked, runs);
	assert_int_equal(address_space_count(space), runs);
	check_balance(space->root);
}

TEST(any_mappings_and_forks_agree_with_a_table_of_pages)
{
	AUTO_CLEAR(world_close) struct world world = {0};
	uint64_t pages[PROCESSES + 1][PAGES] = {0}, seed = 1;

	world_open(&world);
	for (int32_t pid = 1; pid <= PROCESSES; pid++)
		name(&world, pid, "any", false);
	for (int step = 0; step < 5000; step++) {
		int32_t pid = 1 + (int32_t)(seeded_random(&seed) % PROCESSES),
			parent = pid % PROCESSES + 1;
		uint64_t start = seeded_random(&seed) % PAGES, choice = seeded_random(&seed) % 100;
		uint64_t length = 1 + seeded_random(&seed) % (choice < 3 ? PAGES : 4),
			 end = MIN(start + length, PAGES);

		if (choice > 95) {
			task(&world, PERF_RECORD_FORK, parent, pid, pid);
			memcpy(pages[pid], pages[parent], sizeof(pages[pid]));
		} else {
			map(&world, pid, start * PAGE, end * PAGE, choice % 2 ? "/odd" : "/even");
			for (uint64_t page = start; page < end; page++)
				pages[pid][page] = world.time << 32 | (page - start);
		}
		check_pages(task_table_find_process(world.table, pid)->space, pages[pid]);
		check_pages(task_table_find_process(world.table, parent)->space, pages[parent]);
	}
}

TEST(a_fork_that_maps_something_shares_nearly_all_of_its_parents_mappings)
{
	AUTO_CLEAR(world_close) struct world world = {0};
	size_t copied = 0;

	world_open(&world);
	for (uint64_t page = 60000; page > 0; page--)
		map(&world, 1, page * PAGE, (page + 1) * PAGE, "//anon");
	task(&world, PERF_RECORD_FORK, 1, 2, 2);
	map(&world, 2, 20000 * PAGE, 20001 * PAGE, "/library");
	for (uint64_t page = 60000; page > 0; page--)
		copied += at(world.table, 1, page * PAGE) != at(world.table, 2, page * PAGE);
	assert_in_range(copied, 1, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_mapping_in_the_middle_of_another_splits_it),
		cmocka_unit_test(a_child_starts_as_its_parent_and_then_goes_its_own_way),
		cmocka_unit_test(an_exited_process_is_remembered_only_for_a_while),
		cmocka_unit_test(any_mappings_and_forks_agree_with_a_table_of_pages),
		cmocka_unit_test(
			a_fork_that_maps_something_shares_nearly_all_of_its_parents_mappings),
		cmocka_unit_test(a_recycled_pid_keeps_nothing_of_its_last_owner),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
