/* C++ names without their parameters, by libiberty and, where that is too old, with its help. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef void demangled_piece(const char *piece, size_t size, void *context);

/* Parsed and ready to print. */
struct cpp_name;

/*
 * For a name that libiberty refuses: a very long one, or one with the declarations of template
 * parameters and the constraints that Clang adds from version 18 on. NULL if it is malformed.
 */
struct cpp_name *cpp_name_parse(const char *mangled);
void cpp_name_free(struct cpp_name *name); /* takes NULL */
bool cpp_name_print(const struct cpp_name *name, demangled_piece *add, void *context);
