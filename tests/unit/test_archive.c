#include "daemon/storage/archive.h"
#include "tests/support/check.h"

#define FILE_COUNT 200
#define BINARY_COUNT 64

/* Each file's binaries as a set of bits, beside the archive that is to summarize them. */
struct model {
	struct archive archive;
	uint64_t binaries[FILE_COUNT + 1]; /* by sequence number */
};

static void add_file(struct model *model, uint64_t sequence, uint64_t *seed)
{
	AUTO_CLEAR(file_info_clear) struct file_info file = {.sequence = sequence, .bytes = 10};

	for (int i = 0; i < 3; i++) {
		uint8_t number = (uint8_t)((sequence / 4 + seeded_random(seed) % 8) % BINARY_COUNT);
		struct build_id id = build_id_from(&number, 1);

		strings_add(&file.binaries, build_id_format(&id).text);
		model->binaries[sequence] |= 1ULL << number;
	}
	archive_add(&model->archive, &file);
}

static uint64_t truly_needed(const struct model *model)
{
	uint64_t needed = 0, previous = 0;

	VECTOR_EACH(file, &model->archive.files) {
		assert_true((*file)->sequence > previous);
		previous = (*file)->sequence;
		needed |= model->binaries[previous];
	}
	assert_int_equal(model->archive.bytes, 10 * model->archive.files.count);
	return needed;
}

static uint64_t listed_as_needed(const struct model *model)
{
	struct build_ids ids = {0};
	uint64_t listed = 0;

	archive_list_binaries(&model->archive, &ids);
	VECTOR_EACH(id, &ids)
		listed |= 1ULL << id->bytes[0];
	VECTOR_CLEAR(&ids);
	return listed;
}

TEST(while_the_oldest_files_go_first_exactly_the_needed_binaries_are_listed)
{
	struct model model = {0};
	uint64_t seed = 1;

	for (uint64_t sequence = 1; sequence <= FILE_COUNT; sequence++) {
		add_file(&model, sequence, &seed);
		if (model.archive.files.count <= 20)
			continue;

		uint64_t before = truly_needed(&model);
		bool freed = archive_remove(&model.archive, 0);

		assert_int_equal(freed, truly_needed(&model) != before);
		assert_int_equal(listed_as_needed(&model), truly_needed(&model));
	}
	archive_clear(&model.archive);
}

TEST(in_any_order_no_needed_binary_is_let_go_and_none_outlasts_the_files)
{
	for (uint64_t round = 1; round <= 20; round++) {
		struct model model = {0};
		uint64_t seed = round;

		/* 77 shares no factor with the count, so each number comes once. */
		for (uint64_t i = 0; i < FILE_COUNT; i++)
			add_file(&model, i * 77 % FILE_COUNT + 1, &seed);
		while (model.archive.files.count) {
			archive_remove(&model.archive,
				       seeded_random(&seed) % model.archive.files.count);
			assert_int_equal(truly_needed(&model) & ~listed_as_needed(&model), 0);
		}
		assert_int_equal(listed_as_needed(&model), 0);
		archive_clear(&model.archive);
	}
}

/* The model has each file's note: NULL for one that is not held, and "" for one without a note. */
TEST(holds_and_ranks_agree_with_a_mark_on_each_file)
{
	static const char *const notes[] = {NULL, NULL, "", "outage", "release"};
	const char *marks[FILE_COUNT + 1] = {0};
	struct model model = {0};
	uint64_t seed = 1;

	for (uint64_t i = 0; i < FILE_COUNT; i++)
		add_file(&model, i * 77 % FILE_COUNT + 1, &seed);
	for (int round = 0; round < 2000; round++) {
		uint64_t first = seeded_random(&seed) % FILE_COUNT + 1;
		uint64_t length = seeded_random(&seed) % 30, last = MIN(first + length, FILE_COUNT);
		const char *note = notes[seeded_random(&seed) % ARRAY_SIZE(notes)];
		bool releases = seeded_random(&seed) % 3 == 0;
		struct holds holds = {0};

		if (releases)
			holds_remove(&model.archive.holds, first, last);
		else
			holds_add(&model.archive.holds, first, last, note);
		for (uint64_t sequence = first; sequence <= last; sequence++)
			marks[sequence] = releases ? NULL : note ?: marks[sequence] ?: "";

		AUTO(json_object_put)
		struct json_object *saved = holds_to_json(&model.archive.holds);

		holds_from_json(saved, &holds);
		archive_set_holds(&model.archive, &holds);

		const struct archived_file *held = model.archive.ranks[RANK_HELD].oldest;

		for (uint64_t sequence = 1; sequence <= FILE_COUNT; sequence++) {
			const struct hold *hold = holds_find(&model.archive.holds, sequence);

			assert_int_equal(hold != NULL, marks[sequence] != NULL);
			if (!hold)
				continue;
			assert_string_equal(hold->note ?: "", marks[sequence]);
			assert_int_equal(held->sequence, sequence);
			held = held->next;
		}
		assert_null(held);
	}
	archive_clear(&model.archive);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			while_the_oldest_files_go_first_exactly_the_needed_binaries_are_listed),
		cmocka_unit_test(
			in_any_order_no_needed_binary_is_let_go_and_none_outlasts_the_files),
		cmocka_unit_test(holds_and_ranks_agree_with_a_mark_on_each_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
