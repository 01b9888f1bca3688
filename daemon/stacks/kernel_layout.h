/* Where the running kernel keeps the few fields that the stack reader needs. */
#pragma once

#include "common/base/error.h"
#include "daemon/stacks/stack_pieces.h"

/* Fills in the offsets, from the kernel's BTF. */
struct error *kernel_layout_read(struct stack_reader_settings *settings) MUST_USE;
