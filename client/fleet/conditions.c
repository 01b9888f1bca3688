#include "client/fleet/conditions.h"

#include "common/base/text.h"

/* In a list of labels a value may be empty, so there this goes before each that is known. */
#define KNOWN "="

static char *listed_label(const char *name)
{
	AUTO_FREE char *quoted = sql_text(name);

	return xasprintf("if(has(labels.name, %s), concat('" KNOWN "', "
			 "labels.value[indexOf(labels.name, %s)]), '')",
			 quoted, quoted);
}

char *label_expression(struct scope *scope, const char *name)
{
	enum label_place place = label_place(name);

	scope->needs_threads |= place == LABEL_IN_THREADS;
	if (place == LABEL_IN_THREADS)
		return xasprintf("if(threads.%s < 0, '', toString(threads.%s))", name, name);
	return place == LABEL_IN_COLUMN ? xstrdup(name) : listed_label(name);
}

const char *label_from_expression(const char *name, const char *text)
{
	if (label_place(name) == LABEL_IN_LIST)
		return text_after(text, KNOWN);
	return *text ? text : NULL;
}

static void add_list(struct buffer *out, const char *column, const struct strings *values,
		     bool wanted)
{
	if (!values->count) {
		buffer_add_text(out, wanted ? "0" : "1");
		return;
	}
	buffer_printf(out, "%s %sIN ", column, wanted ? "" : "NOT ");
	VECTOR_EACH(value, values) {
		buffer_add_text(out, value == values->items ? "(" : ", ");
		sql_add_text(out, *value);
	}
	buffer_add_char(out, ')');
}

void condition_add_list(struct buffer *out, const char *column, const struct strings *values,
			bool wanted)
{
	buffer_add_text(out, " AND ");
	add_list(out, column, values, wanted);
}

static void add_ids(struct scope *scope, const char *name, const struct task_ids *ids)
{
	if (!ids->count)
		return;
	scope->needs_threads = true;
	buffer_printf(&scope->samples, " AND threads.%s IN ", name);
	VECTOR_EACH(id, ids)
		buffer_printf(&scope->samples, "%s%d", id == ids->items ? "(" : ", ", *id);
	buffer_add_char(&scope->samples, ')');
}

void conditions_add_tasks(struct scope *scope, const struct reading_options *options)
{
	AUTO_CLEAR(strings_clear) struct strings comms = {0};
	struct task_ids cpus = {0};

	for (int32_t cpu = 0; options->has_cpus && cpu < CPU_SET_LIMIT; cpu++)
		if (cpu_set_has(&options->cpus, cpu))
			VECTOR_PUSH(&cpus, cpu);
	add_ids(scope, "pid", &options->pids);
	add_ids(scope, "tid", &options->tids);
	add_ids(scope, "cpu", &cpus);
	VECTOR_CLEAR(&cpus);
	/* The kernel keeps only the start of a long name. */
	VECTOR_EACH(comm, &options->comms)
		VECTOR_PUSH(&comms, xstrndup(*comm, TASK_NAME_SIZE - 1));
	if (comms.count)
		condition_add_list(&scope->samples, "comm", &comms, true);
}

/* Appends the label's values in the files' own labels, or else in the samples. */
static struct error *survey(const struct scope *scope, struct clickhouse *server, const char *name,
			    bool in_files, struct strings *out)
{
	AUTO_CLEAR(select_clear) struct select select = {.order = "ORDER BY c0"};
	AUTO_CLEAR(result_clear) struct result result = {0};
	struct scope own = *scope;
	AUTO_FREE char *expression = in_files ? listed_label(name) : label_expression(&own, name);

	select_key(&select, "%s", expression);
	if (in_files)
		scope_add_files(&own, "", &select.from);
	else
		scope_add_samples(&own, false, &select.from);
	TRY(clickhouse_select(server, &select, &result));
	while (result_next(&result)) {
		const char *text = row_text(&result.row);

		strings_add(out,
			    in_files ? text_after(text, KNOWN) : label_from_expression(name, text));
	}
	return result_end(&result);
}

/* Either the values that pass, or all but those that don't. Only the latter lets an unknown one
 * pass. */
struct verdicts {
	bool wanted;
	struct strings values;
};

static void verdicts_clear(struct verdicts *verdicts)
{
	strings_clear(&verdicts->values);
}

static bool has_wildcards(const struct strings *globs)
{
	VECTOR_EACH(glob, globs)
		if (strpbrk(*glob, "*?[\\"))
			return true;
	return false;
}

static void take_literally(const struct label_condition *condition, struct verdicts *ret)
{
	VECTOR_EACH(value, ret->wanted ? condition->wanted : condition->unwanted)
		if (!ret->wanted || !strings_contain(condition->unwanted, *value))
			strings_add(&ret->values, *value);
}

static struct error *judge_values(const struct scope *scope, struct clickhouse *server,
				  const struct contents_label *label, struct filter *filter,
				  const char *key, struct verdicts *ret)
{
	AUTO_CLEAR(strings_clear) struct strings values = {0};

	if (label->of_files)
		TRY(survey(scope, server, label->name, true, &values));
	if (label->of_samples)
		TRY(survey(scope, server, label->name, false, &values));
	VECTOR_EACH(value, &values)
		if (filter_takes_value(filter, key, *value) == ret->wanted && *value)
			strings_add(&ret->values, *value);
	return NULL;
}

/* A file is left out, with its losses and gaps, only if none of its samples can pass. */
static void add_verdicts(struct scope *scope, const char *name, const struct verdicts *verdicts)
{
	AUTO_FREE char *in_samples = label_expression(scope, name), *in_files = listed_label(name);
	AUTO_FREE char *quoted = sql_text(name);
	AUTO_CLEAR(strings_clear) struct strings marked = {0}, plain = {0};

	VECTOR_EACH(value, &verdicts->values) {
		VECTOR_PUSH(&marked, xasprintf(KNOWN "%s", *value));
		if (**value)
			strings_add(&plain, *value);
	}
	condition_add_list(&scope->samples, in_samples,
			   label_place(name) == LABEL_IN_LIST ? &marked : &plain, verdicts->wanted);
	buffer_printf(&scope->files, " AND (has(keys.name, %s) OR ", quoted);
	add_list(&scope->files, in_files, &marked, verdicts->wanted);
	buffer_add_char(&scope->files, ')');
}

struct error *conditions_add_labels(struct scope *scope, struct clickhouse *server,
				    const struct contents *contents, struct filter *filter,
				    bool survey_all)
{
	struct label_condition condition;

	for (size_t at = 0; filter_next_label(filter, &at, &condition);) {
		AUTO_CLEAR(verdicts_clear)
		struct verdicts verdicts = {.wanted = condition.wanted->count};
		struct contents_label label;

		TRY(error_context(contents_find_label(contents, condition.name, &label),
				  "--where"));
		if (survey_all || has_wildcards(condition.wanted) ||
		    has_wildcards(condition.unwanted))
			TRY(judge_values(scope, server, &label, filter, condition.name, &verdicts));
		else
			take_literally(&condition, &verdicts);
		add_verdicts(scope, label.name, &verdicts);
	}
	return NULL;
}
