/*
 * A declaration can't simply be cut out of a name, since later parts refer back to the types in
 * it. So it is respelled as template arguments behind a marker, which leave the parsed tree again.
 */
#include "client/symbols/cpp_demangle.h"

#include "common/base/buffer.h"
#include "common/base/flat_map.h"
#include "common/base/text.h"

#include <ctype.h>

/* Keeps out the rest of libiberty, whose allocators have the names of ours. */
#define LIBIBERTY_H
#include <libiberty/demangle.h>

/* The parser recurses as deep as the name is long. */
#define MANGLED_SIZE_MAX 32768
#define CONSTRAINT_TRIES_MAX 16

/* Each marker is a type that no template has for an argument, and as long as what it replaces. */
static const struct {
	const char *declaration, *marker;
} respellings[] = {
	{"Tn", "De"}, /* decimal128: the next argument goes too */
	{"Ty", "Dd"}, /* decimal64 */
	{"Tp", "Dd"},
	{"Tt", "Jz"}, /* a pack that starts with an ellipsis */
};

struct cpp_name {
	struct buffer text; /* the tree's identifiers point into it */
	struct demangle_component *tree;
	void *memory;
};

void cpp_name_free(struct cpp_name *name)
{
	if (!name)
		return;
	buffer_clear(&name->text);
	free(name->memory);
	free(name);
}

/* Past identifiers and back references. */
static const char *skip_components(const char *at, bool only_one)
{
	for (;;) {
		char *end;

		if (text_after(at, "St")) {
			at += 2;
		} else if (*at == 'S') {
			at += 1 + strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
			at += *at == '_';
		} else if (isdigit((unsigned char)*at)) {
			size_t length = strtoul(at, &end, 10);

			at = end + strnlen(end, length);
			if (only_one)
				return at;
		} else {
			return at;
		}
	}
}

/* The end of a concept's name that has no arguments of its own, or NULL. */
static const char *skip_concept(const char *at)
{
	const char *end = skip_components(at + (*at == 'N'), *at != 'N');

	if (*at == 'N')
		return *end == 'E' && end > at + 1 ? end + 1 : NULL;
	return end > at && *end != 'I' ? end : NULL;
}

/* As an entity, unlike a type, a concept does not count among the things to refer back to. */
static void respell_concepts(const char *mangled, size_t length, struct buffer *out)
{
	for (const char *at = mangled; at < mangled + length;) {
		const char *end = text_after(at, "Tk") ? skip_concept(at + 2) : NULL;

		if (end) {
			buffer_printf(out, "TnL_Z%.*sE", (int)(end - at - 2), at + 2);
			at = end;
		} else {
			buffer_add_char(out, *at++);
		}
	}
}

/* "DT" opens a decltype, and libiberty knows the declarations that open a lambda's signature. */
static void respell_declarations(char *text)
{
	for (char *at = text + 2; *at; at++) {
		if (text_after(at, "Ul"))
			for (at++; at[1] == 'T' && at[2] && strchr("ynp", at[2]);)
				at += 2;
		for (size_t i = 0; i < ARRAY_SIZE(respellings); i++)
			if (text_after(at, respellings[i].declaration) && at[-1] != 'D')
				memcpy(at, respellings[i].marker, 2);
	}
}

static bool is_builtin(const struct demangle_component *node, const char *name)
{
	struct demangle_component wanted;

	return node && node->type == DEMANGLE_COMPONENT_BUILTIN_TYPE &&
	       cplus_demangle_fill_builtin_type(&wanted, name) &&
	       node->u.s_builtin.type == wanted.u.s_builtin.type;
}

static void drop_markers(struct demangle_component *list)
{
	for (;;) {
		struct demangle_component *first = list->u.s_binary.left;
		struct demangle_component *rest = list->u.s_binary.right;

		if (is_builtin(first, "decimal128") && rest)
			rest = rest->u.s_binary.right;
		else if (!is_builtin(first, "decimal64") &&
			 !(first && first->type == DEMANGLE_COMPONENT_TEMPLATE_ARGLIST &&
			   is_builtin(first->u.s_binary.left, "...")))
			return;
		if (!rest)
			return;
		list->u.s_binary = rest->u.s_binary;
	}
}

struct cleaning {
	struct flat_map visited;
	const char *respelled, *original;
	size_t length, ending_length; /* of the name's own part, and of what was added */
};

/* False if a letter of an identifier was taken for the start of a declaration or a clause. */
static bool clean(struct cleaning *cleaning, struct demangle_component *node)
{
	if (!node || flat_map_get(&cleaning->visited, (uintptr_t)node))
		return true;
	flat_map_put(&cleaning->visited, (uintptr_t)node, 1);
	switch (node->type) {
	case DEMANGLE_COMPONENT_NAME: {
		size_t end = (uintptr_t)node->u.s_name.s - (uintptr_t)cleaning->respelled +
			     (size_t)node->u.s_name.len;

		if (end - 1 - cleaning->length < cleaning->ending_length)
			return false;
		return end - 1 >= cleaning->length || cleaning->original[end - 1] != 'T' ||
		       cleaning->respelled[end - 1] == 'T';
	}
	case DEMANGLE_COMPONENT_CTOR:
	case DEMANGLE_COMPONENT_DTOR:
	case DEMANGLE_COMPONENT_OPERATOR:
	case DEMANGLE_COMPONENT_EXTENDED_OPERATOR:
	case DEMANGLE_COMPONENT_FIXED_TYPE:
	case DEMANGLE_COMPONENT_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_EXTENDED_BUILTIN_TYPE:
	case DEMANGLE_COMPONENT_SUB_STD:
	case DEMANGLE_COMPONENT_TEMPLATE_PARAM:
	case DEMANGLE_COMPONENT_FUNCTION_PARAM:
	case DEMANGLE_COMPONENT_NUMBER:
	case DEMANGLE_COMPONENT_CHARACTER:
	case DEMANGLE_COMPONENT_UNNAMED_TYPE:
		return true;
	case DEMANGLE_COMPONENT_LAMBDA:
	case DEMANGLE_COMPONENT_DEFAULT_ARG:
		return clean(cleaning, node->u.s_unary_num.sub);
	default:
		if (node->type == DEMANGLE_COMPONENT_TEMPLATE_ARGLIST)
			drop_markers(node);
		return clean(cleaning, node->u.s_binary.left) &&
		       clean(cleaning, node->u.s_binary.right);
	}
}

static struct cpp_name *parse_part(const char *mangled, size_t length, const char *ending,
				   bool respell)
{
	struct cpp_name *name = NEW(struct cpp_name);

	if (respell)
		respell_concepts(mangled, length, &name->text);
	else
		buffer_add(&name->text, mangled, length);
	buffer_add_text(&name->text, ending);

	AUTO_FREE char *original = xstrdup(buffer_text(&name->text));
	struct cleaning cleaning = {.respelled = name->text.data,
				    .original = original,
				    .length = name->text.size - strlen(ending),
				    .ending_length = strlen(ending)};

	if (respell)
		respell_declarations(name->text.data);
	name->tree =
		cplus_demangle_v3_components(name->text.data, DMGL_NO_RECURSE_LIMIT, &name->memory);

	bool sound = name->tree && (!respell || clean(&cleaning, name->tree));

	flat_map_clear(&cleaning.visited);
	/* Letters within identifiers were respelled too. */
	memcpy(name->text.data, original, name->text.size);
	if (!sound)
		cpp_name_free(MOVE(name));
	return name;
}

struct cpp_name *cpp_name_parse(const char *mangled)
{
	size_t length = strlen(mangled);
	const char *constraint = mangled;

	if (length > MANGLED_SIZE_MAX || !text_after(mangled, "_Z"))
		return NULL;

	struct cpp_name *name =
		parse_part(mangled, length, "", false) ?: parse_part(mangled, length, "", true);

	/* A requires clause ends the function's own arguments, and nothing after it is shown. */
	for (int i = 0;
	     !name && i < CONSTRAINT_TRIES_MAX && (constraint = strchr(constraint + 1, 'Q')); i++)
		name = parse_part(mangled, (size_t)(constraint - mangled),
				  mangled[2] == 'N' ? "EE" : "E", true);
	return name;
}

bool cpp_name_print(const struct cpp_name *name, demangled_piece *add, void *context)
{
	return cplus_demangle_print_callback(DMGL_NO_OPTS, name->tree, add, context);
}
