#include "daemon/binaries/binary_rules.h"

#include "daemon/binaries/binary_file.h"
#include "daemon/binaries/catalog_private.h"
#include "daemon/binaries/inspector.h"
#include "daemon/binaries/lock.h"

/* Asking about a file that is known to have stalled costs next to nothing. */
#define RETRY_DELAY (250 * NS_PER_MS)
/* A read error crashes the inspector just as a corrupt file does, so no file is given up. */
#define CRASH_RETRY_DELAY (2 * NS_PER_S)
#define CRASH_RETRY_DELAY_MAX (3600 * NS_PER_S)

static const struct unwind_rule unknown_rule = {.kind = RULE_UNKNOWN};
static const struct unwind_rule jit_rule = {.kind = RULE_FRAME_POINTER};

const struct unwind_rule *binary_find_rule(struct binary *binary, uint64_t key, bool *ret_fetch)
{
	HOLD(&binary->catalog->lock);
	const struct unwind_rule *rule = rule_cache_find(&binary->rules, key);

	if (rule)
		return rule;
	if (binary->kind == BINARY_JIT_MAP)
		return &jit_rule;
	if (binary->kind != BINARY_FILE && binary->kind != BINARY_VDSO)
		return &unknown_rule;
	/* Some JITs keep their code in a file, to map it twice. */
	if (binary->identified && !binary->id.size)
		return &jit_rule;
	*ret_fetch = !binary->retry_after || clock_now(CLOCK_MONOTONIC) >= binary->retry_after;
	return NULL;
}

uint64_t binary_rules_serial(const struct binary *binary)
{
	return binary->serial;
}

/* Returns whether the failure is news. */
static bool put_off_retry(struct binary *binary, const struct error *error)
{
	HOLD(&binary->catalog->lock);
	bool is_news = !binary->retry_after && !binary->unreadable;

	binary->retry_delay = error->number != READER_CHOKED
				      ? RETRY_DELAY
				      : MIN(MAX(4 * binary->retry_delay, CRASH_RETRY_DELAY),
					    CRASH_RETRY_DELAY_MAX);
	binary->retry_after = clock_now(CLOCK_MONOTONIC) + binary->retry_delay;
	return is_news;
}

static bool wants_debug_file(struct binary *binary, const struct rule_span *spans, size_t count)
{
	HOLD(&binary->catalog->lock);

	for (size_t i = 0; !binary->lacks_debug_frame && i < count; i++)
		if (spans[i].inferred)
			return binary->kind == BINARY_FILE;
	return false;
}

/* Replaces the answer, if a separate debug file has frame information. */
static void ask_debug_file(struct binary *binary, const struct buffer *question,
			   struct buffer *answer)
{
	AUTO_CLEAR(buffer_clear) struct buffer better = {0};
	AUTO(error_free)
	struct error *error =
		binary_inspect_with_debug_files(binary, INSPECT_DEBUG_RULES, question, &better);
	HOLD(&binary->catalog->lock);

	if (!error && better.size == answer->size)
		memcpy(answer->data, better.data, better.size);
	else
		binary->lacks_debug_frame = true;
}

void binary_fetch_rules(struct binary *binary, const uint64_t *keys, size_t count)
{
	AUTO_CLEAR(buffer_clear) struct buffer answer = {0};
	const struct buffer question = {.data = (char *)keys, .size = count * sizeof(*keys)};
	AUTO(error_free)
	struct error *error = binary_inspect(binary, INSPECT_RULES, &question, &answer);
	const struct rule_span *spans = (const struct rule_span *)answer.data;

	if (!error && answer.size != count * sizeof(*spans))
		error = inspector_nonsense();
	if (error) {
		if (put_off_retry(binary, error))
			binary_complain(binary, MOVE(error));
		return;
	}
	if (wants_debug_file(binary, spans, count))
		ask_debug_file(binary, &question, &answer);

	HOLD(&binary->catalog->lock);

	binary->retry_after = 0;
	for (size_t i = 0; i < count; i++)
		rule_cache_add(&binary->rules, keys[i], &spans[i]);
}
