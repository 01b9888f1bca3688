#include "client/commands/verbs.h"

#include "common/base/text.h"

static const struct verb_row rows[] = {
	{"Record", &verb_record},  {NULL, &verb_trace},	   {NULL, &verb_start},
	{NULL, &verb_stop},	   {NULL, &verb_pause},	   {NULL, &verb_resume},
	{NULL, &verb_rotate},	   {NULL, &verb_snapshot}, {NULL, &verb_remove},

	{"Follow", &verb_list},	   {NULL, &verb_status},   {NULL, &verb_files},
	{NULL, &verb_watch},	   {NULL, &verb_wait},	   {NULL, &verb_fetch},

	{"Keep", &verb_hold},	   {NULL, &verb_release},  {NULL, &verb_bundle},

	{"Read", &verb_report},	   {NULL, &verb_history},  {NULL, &verb_top},
	{NULL, &verb_view},	   {NULL, &verb_script},   {NULL, &verb_export},
	{NULL, &verb_annotate},	   {NULL, &verb_diff},	   {NULL, &verb_dump},

	{"Fleet", &verb_fleet},	   {NULL, &verb_push},

	{"Operate", &verb_doctor}, {NULL, &verb_events},   {NULL, &verb_metrics},
	{NULL, &verb_reload},	   {NULL, &verb_bridge},
};

/* What users of perf and systemctl reach for. */
static const char *const habits[][2] = {
	{"ls", "list"},	       {"strace", "trace"},
	{"rm", "remove"},      {"delete", "remove"},
	{"show", "status"},    {"flamegraph", "export"},
	{"archive", "bundle"}, {"restart", "start --ensure"},
};

const struct verb_row *verb_row_at(size_t index)
{
	return index < ARRAY_SIZE(rows) ? &rows[index] : NULL;
}

struct error *verb_find(const char *name, const struct verb **ret)
{
	const char *names[ARRAY_SIZE(rows)];

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
		names[i] = rows[i].verb->name;
		if (text_equal(name, names[i])) {
			*ret = rows[i].verb;
			return NULL;
		}
	}

	struct error *error = error_new(ERROR_USAGE, "'%s' is not a verb.", name);

	/* It is one letter from 'start', and no slip for it. */
	if (text_equal(name, "stat"))
		return error_hint(error, "tracectl takes samples; 'perf stat' counts events.");

	const char *nearest = text_nearest(name, names, ARRAY_SIZE(rows));

	for (size_t i = 0; i < ARRAY_SIZE(habits); i++)
		if (text_equal(name, habits[i][0]))
			nearest = habits[i][1];
	return nearest ? error_hint(error, "Did you mean '%s'?", nearest)
		       : error_hint(error, "'tracectl --help' lists them.");
}
