#include "client/views/report/report_rows.h"

#include "common/base/text.h"

#include <uthash.h>

const char *const report_keys[] = {"symbol", "module", "line", "comm", "pid", "tid", "cpu", NULL};

enum row_kind { ROW_CODE, ROW_TASK, ROW_TRUNCATED };

/* It has no padding, since it is hashed as bytes. */
struct row_identity {
	const void *owner; /* a function or a code object */
	const void *file;
	int32_t number; /* a line, pid, tid or CPU */
	int32_t kind;
	char comm[TASK_NAME_SIZE];
};

struct row_entry {
	struct report_row row; /* first, so that a row is its entry */
	struct row_identity identity;
	UT_hash_handle hh;
};

void report_rows_clear(struct report_rows *rows)
{
	HASH_CLEAR(hh, rows->by_identity);
	VECTOR_EACH(row, &rows->all) {
		free((*row)->name);
		free((*row)->detail);
		free(*row);
	}
	VECTOR_EACH(list, &rows->by_location)
		free(list->items);
	VECTOR_CLEAR(&rows->all);
	VECTOR_CLEAR(&rows->by_location);
}

/* Returns whether the row is new, and so still has to be named. */
static bool intern(struct report_rows *rows, const struct row_identity *identity,
		   struct report_row **ret)
{
	struct row_entry *entry;

	HASH_FIND(hh, rows->by_identity, identity, sizeof(*identity), entry);
	if (entry) {
		*ret = &entry->row;
		return false;
	}
	entry = NEW(struct row_entry);
	entry->identity = *identity;
	entry->row.index = (uint32_t)rows->all.count;
	HASH_ADD(hh, rows->by_identity, identity, sizeof(*identity), entry);
	VECTOR_PUSH(&rows->all, *ret = &entry->row);
	return true;
}

/* Code without a line falls back to its function. */
static struct report_row *row_of_frame(struct report_rows *rows, const struct source_frame *frame)
{
	const struct function *function = frame->function;
	bool has_line = rows->key == BY_LINE && frame->file && frame->line;
	struct row_identity identity = {
		.owner = rows->key == BY_MODULE ? (const void *)function->object : function,
		.file = has_line ? frame->file : NULL,
		.number = has_line ? (int32_t)frame->line : 0,
	};
	struct report_row *row;

	if (!intern(rows, &identity, &row))
		return row;
	row->module =
		text_equal(function->object->name, "[unknown]") ? NULL : function->object->name;
	if (has_line)
		row->name = xasprintf("%s:%u", frame->file, frame->line);
	else
		row->name =
			xstrdup(rows->key == BY_MODULE ? function->object->name : function->name);
	if (rows->key == BY_LINE)
		row->detail = xstrdup(function->name);
	return row;
}

struct row_list report_rows_find(struct report_rows *rows, const struct location *location)
{
	while (rows->by_location.count <= location->index)
		VECTOR_PUSH(&rows->by_location, (struct row_list){0});
	if (rows->by_location.items[location->index].count)
		return rows->by_location.items[location->index];

	struct source_frame own = {.function = location->function};
	struct source_frames frames =
		rows->key == BY_LINE || (rows->key == BY_SYMBOL && rows->inlined)
			? symbols_frames(rows->symbols, location)
			: (struct source_frames){&own, 1};
	struct row_list list = {xcalloc(frames.count, sizeof(*list.items)), frames.count};

	for (size_t i = 0; i < frames.count; i++)
		list.items[i] = row_of_frame(rows, &frames.items[i]);
	return rows->by_location.items[location->index] = list;
}

struct report_row *report_rows_of_task(struct report_rows *rows, enum report_key key, int32_t id,
				       const char *comm)
{
	struct row_identity identity = {.kind = ROW_TASK, .number = key == BY_COMM ? 0 : id};
	struct report_row *row;

	if (key == BY_COMM && comm)
		memcpy(identity.comm, comm, strnlen(comm, TASK_NAME_SIZE - 1));
	if (intern(rows, &identity, &row) && (key == BY_COMM || id >= 0))
		row->name = key == BY_COMM ? xstrdup(comm) : xasprintf("%d", id);
	/* After an exec, the new name says more. */
	if ((key == BY_PID || key == BY_TID) && comm && !text_equal(comm, row->detail)) {
		free(row->detail);
		row->detail = xstrdup(comm);
	}
	return row;
}

struct report_row *report_rows_truncated(struct report_rows *rows)
{
	struct report_row *row;

	if (intern(rows, &(struct row_identity){.kind = ROW_TRUNCATED}, &row))
		row->name = xstrdup("[truncated]");
	return row;
}

struct json_object *report_row_json(const struct report_row *row, enum report_key key,
				    uint64_t self, uint64_t total)
{
	struct json_object *object = json_object_new_object();

	json_set_text(object, "name", row->name);
	json_set_text(object, "module", row->module);
	json_set_u64(object, "self", self);
	json_set_u64(object, "total", total);
	if (key == BY_LINE || key == BY_PID || key == BY_TID)
		json_set_text(object, key == BY_LINE ? "symbol" : "comm", row->detail);
	return object;
}

int report_row_compare_names(const struct report_row *a, const struct report_row *b)
{
	return strverscmp(a->name ?: "", b->name ?: "") ?: strcmp(a->module ?: "", b->module ?: "");
}
