/* Sizes, durations and times, as people type and read them. Times are nanoseconds throughout. */
#pragma once

#include "common/base/error.h"

#include <time.h>

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define NS_PER_US 1000ULL
#define NS_PER_MS 1000000ULL
#define NS_PER_S 1000000000ULL

/* Returned by value, so that `size_format(n).text` can be an argument of printf. */
struct short_text {
	char text[48];
};

/* "64M", "1.5 GiB", "4096". */
struct error *size_parse(const char *text, uint64_t *ret) MUST_USE;
/* "16M", "1.5G", "512B": rounded, for people. */
struct short_text size_format(uint64_t bytes);

/* "20ms", "1.5s", "1h30m". A bare number is seconds. */
struct error *duration_parse(const char *text, uint64_t *ret) MUST_USE;
/* What to tell whoever wrote it, if it may not mean what they think. Otherwise NULL. */
struct error *duration_warning(const char *text) MUST_USE;
/* "20ms", "1.5s", "5m": rounded, for people. */
struct short_text duration_format(uint64_t ns);

uint64_t clock_now(clockid_t clock);

static inline uint64_t timespec_to_ns(struct timespec time)
{
	return (uint64_t)time.tv_sec * NS_PER_S + (uint64_t)time.tv_nsec;
}

static inline struct timespec timespec_from_ns(uint64_t ns)
{
	return (struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
}

/* RFC 3339 in UTC, to the nanosecond when there is a fraction. */
struct short_text time_format(uint64_t wall_ns);
/* RFC 3339 with any offset. */
struct error *time_parse(const char *text, uint64_t *ret) MUST_USE;
