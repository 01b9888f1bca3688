/* With --branches, each entry of a branch stack is read as a sample at the branch instruction. */
#pragma once

#include "client/recording/sample.h"

/* Makes the sample stand for the next of its `entries`. False if that one is empty. */
bool branch_stack_take(struct cursor *entries, struct recorded_sample *sample);
