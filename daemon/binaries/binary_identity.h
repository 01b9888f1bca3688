/* Gives each binary the id that recordings and the store know it by. */
#pragma once

#include "common/base/build_id.h"

struct binary;

/*
 * May wait for a reader the first time. Size 0 for a file that is not ELF. The id is the file's
 * build id unless it has none, or another file that differs has taken it, or the file can't be read
 * just now. Then it is one that no other file has, and it never changes.
 */
struct build_id binary_identify(struct binary *binary);
