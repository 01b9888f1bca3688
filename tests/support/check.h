/* cmocka, and assertions on the project's errors. */
#pragma once

#include "common/base/error.h"

#include <setjmp.h>

#include <cmocka.h>

#define TEST(name) static void name(__attribute__((unused)) void **state)

#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
/* The message or the hint contains `text`. */
#define assert_fails(call, text) check_fails(call, text, __FILE__, __LINE__)

void check_ok(struct error *error, const char *file, int line);
void check_fails(struct error *error, const char *text, const char *file, int line);

/* The next value of a seeded sequence, so that a failing property test can be run again. */
uint64_t seeded_random(uint64_t *seed);
