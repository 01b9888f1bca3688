/*
 * Whole queries of a fleet whose server says what the input does. The first byte chooses the query.
 * Each reply follows as its length in 16 bits, of which the top one makes it an error, and its
 * body.
 */
#include "client/fleet/fleet_query.h"
#include "client/profile/call_tree.h"
#include "client/profile/series.h"
#include "tests/fuzz/fuzz.h"

#define FAILS 0x8000

static struct error *post(struct http *http, const struct http_request *request,
			  struct http_reply *ret)
{
	struct cursor *input = (struct cursor *)http;
	uint16_t head = cursor_u16(input);
	struct cursor body = cursor_slice(input, head % FAILS);

	(void)request;
	ret->status = head & FAILS ? 500 : 200;
	buffer_add(&ret->body, body.at, body.left);
	return NULL;
}

static void draw(const struct profile *profile, const char *label)
{
	AUTO_CLEAR(series_clear) struct series series = {0};
	struct scale scale = {profile, profile->measure,
			      profile_count_measure(profile, profile->measure)};

	call_tree_free(
		call_tree_new(&(struct tree_shape){.label = label, .inlined = true}, &scale, 1));
	if (profile->step)
		error_free(series_build(
			profile, &(struct series_shape){.split = true, .groups_max = 3}, &series));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct cursor input = cursor_over(data, size);
	uint8_t choice = cursor_u8(&input);
	AUTO_CLEAR(selection_options_clear) struct selection_options options = {0};
	struct profile_needs needs = {
		.labels = {(char *[]){"env"}, choice & 1, 1},
		.detail = FRAMES_INLINED,
		.points = choice & 2 ? 60 : 0,
		.measure = choice & 4 ? "wall" : NULL,
		.exported_labels = choice & 8,
	};
	struct clickhouse server = {
		.url = {"http://fleet", "profiles"}, .http = (struct http *)&input, .post = post};
	AUTO(code_tables_free) struct code_tables *code = code_tables_new(&options.reading);
	AUTO(profile_free) struct profile *profile = NULL;

	strings_add(&options.sources, "fleet:");
	if (choice & 16) {
		strings_add(&options.filters.where, "unit=*");
		strings_add(&options.filters.ignore, "^x");
		options.reading.frames = SHOW_FOLDED;
	}
	error_free(fleet_query_server(&server, &options, &needs, code, &profile));
	if (profile)
		draw(profile, choice & 1 ? "env" : NULL);
	buffer_clear(&server.settings);
	return 0;
}
