#include "client/symbols/rust_demangle.h"

#include <ctype.h>
#include <stdio.h>

#define DEPTH_MAX 500
#define STEPS_MAX 1000000 /* back references can repeat parts that print nothing */
#define IDENTIFIER_POINTS_MAX 512
#define CODE_POINT_MAX 0x10ffff

struct parser {
	const char *text; /* after "_R"; back references count from here */
	size_t length, at;
	struct buffer *out;
	size_t size_max;
	unsigned depth, steps, muted;
	uint64_t lifetimes; /* those that are bound */
	bool failed;
};

struct identifier {
	const char *text;
	size_t length;
	bool punycode;
};

enum position { IN_TYPE, IN_VALUE, IN_CONSTANT };

typedef void production(struct parser *parser, enum position position);

static production path, type, constant;

static char next(struct parser *parser)
{
	parser->failed |= parser->at >= parser->length;
	return parser->failed ? '\0' : parser->text[parser->at++];
}

static bool eat(struct parser *parser, char wanted)
{
	bool found = !parser->failed && parser->at < parser->length &&
		     parser->text[parser->at] == wanted;

	parser->at += found;
	return found;
}

static void print_bytes(struct parser *parser, const char *bytes, size_t size)
{
	parser->failed |= parser->out->size + size > parser->size_max;
	if (!parser->failed && !parser->muted)
		buffer_add(parser->out, bytes, size);
}

static void print(struct parser *parser, const char *text)
{
	print_bytes(parser, text, strlen(text));
}

static void print_number(struct parser *parser, unsigned __int128 number)
{
	if (number >= 10)
		print_number(parser, number / 10);
	print_bytes(parser, &"0123456789"[number % 10], 1);
}

static void print_code_point(struct parser *parser, uint32_t point)
{
	unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
	char bytes[4] = {(char)((more ? 0xff80U >> more : 0) | point >> 6 * more)};

	for (unsigned i = 1; i <= more; i++)
		bytes[i] = (char)(0x80 | (point >> 6 * (more - i) & 0x3f));
	parser->failed |= !point || point > CODE_POINT_MAX;
	print_bytes(parser, bytes, more + 1);
}

/* "_" is 0, and digits before it are one less than the number. */
static uint64_t base_62(struct parser *parser)
{
	static const char digits[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	uint64_t value = 0;

	if (eat(parser, '_'))
		return 0;
	while (!parser->failed && !eat(parser, '_')) {
		const char *digit = strchr(digits, next(parser));

		parser->failed |= !digit;
		value = value * 62 + (digit ? (uint64_t)(digit - digits) : 0);
	}
	return value + 1;
}

static uint64_t optional_number(struct parser *parser, char tag)
{
	return eat(parser, tag) ? base_62(parser) + 1 : 0;
}

static struct identifier identifier(struct parser *parser)
{
	struct identifier name = {.punycode = eat(parser, 'u')};

	parser->failed |= !isdigit((unsigned char)parser->text[parser->at]);
	if (!eat(parser, '0'))
		while (!parser->failed && isdigit((unsigned char)parser->text[parser->at]) &&
		       name.length < parser->length)
			name.length = name.length * 10 + (size_t)(next(parser) - '0');
	eat(parser, '_');
	parser->failed |= name.length > parser->length - parser->at;
	if (parser->failed)
		return (struct identifier){.text = ""};
	name.text = parser->text + parser->at;
	parser->at += name.length;
	return name;
}

/* RFC 3492's variable-length number. */
static uint64_t punycode_delta(struct parser *parser, const char **at, const char *end,
			       uint64_t bias)
{
	uint64_t delta = 0, weight = 1;

	for (uint64_t k = 36; *at < end && weight < UINT32_MAX; k += 36) {
		char letter = *(*at)++;
		uint64_t digit = (uint8_t)(letter >= 'a' ? letter - 'a' : letter - '0' + 26);
		uint64_t threshold = k <= bias ? 1 : MIN(k - bias, 26);

		delta += digit * weight;
		if (digit < threshold)
			return delta;
		weight *= 36 - threshold;
	}
	parser->failed = true;
	return 0;
}

static void print_punycode(struct parser *parser, struct identifier name)
{
	const char *end = name.text + name.length, *split = memrchr(name.text, '_', name.length);
	uint32_t points[IDENTIFIER_POINTS_MAX];
	uint64_t count = 0, index = 0, point = 0x80, bias = 72, damping = 700;

	parser->failed |= name.length > IDENTIFIER_POINTS_MAX;
	for (const char *at = name.text; !parser->failed && split && at < split; at++)
		points[count++] = (uint8_t)*at;
	for (const char *at = split ? split + 1 : name.text; !parser->failed && at < end;) {
		uint64_t delta = punycode_delta(parser, &at, end, bias);

		point += (index + delta) / ++count;
		index = (index + delta) % count;
		memmove(points + index + 1, points + index, (count - 1 - index) * sizeof(*points));
		points[index++] = (uint32_t)MIN(point, UINT32_MAX);
		delta /= damping;
		delta += delta / count;
		for (bias = 0, damping = 2; delta > 35 * 26 / 2; bias += 36)
			delta /= 35;
		bias += 36 * delta / (delta + 38);
	}
	for (size_t i = 0; !parser->failed && i < count; i++)
		print_code_point(parser, points[i]);
}

static void print_identifier(struct parser *parser, struct identifier name)
{
	if (name.punycode)
		print_punycode(parser, name);
	else
		print_bytes(parser, name.text, name.length);
}

/* Every recursion goes through here, which also follows a back reference. */
static void parse(struct parser *parser, production *what, enum position position)
{
	parser->failed |= parser->depth == DEPTH_MAX || ++parser->steps > STEPS_MAX;
	if (parser->failed)
		return;
	parser->depth++;
	if (eat(parser, 'B')) {
		size_t start = parser->at - 1, target = base_62(parser), after = parser->at;

		parser->failed |= target >= start;
		parser->at = MIN(target, start);
		if (!parser->muted)
			parse(parser, what, position);
		parser->at = after;
	} else {
		what(parser, position);
	}
	parser->depth--;
}

/* Up to the closing "E". Returns how many there were. */
static size_t list(struct parser *parser, production *what, enum position position,
		   const char *separator)
{
	size_t count = 0;

	for (; !parser->failed && !eat(parser, 'E'); count++) {
		print(parser, count ? separator : "");
		parse(parser, what, position);
	}
	return count;
}

static void print_lifetime(struct parser *parser, uint64_t index)
{
	uint64_t number = parser->lifetimes - index;

	parser->failed |= index > parser->lifetimes;
	print(parser, !index || number >= 26 ? "'_" : "'");
	if (index && number < 26)
		print_code_point(parser, (uint32_t)('a' + number));
	else if (index)
		print_number(parser, number);
}

/* Returns how many lifetimes it binds, for the caller to take away again. */
static uint64_t binder(struct parser *parser)
{
	uint64_t count = optional_number(parser, 'G');

	parser->failed |= count > parser->length;
	for (uint64_t i = 0; !parser->failed && i < count; i++) {
		parser->lifetimes++;
		print(parser, i ? ", " : "for<");
		print_lifetime(parser, 1);
	}
	print(parser, count ? "> " : "");
	return count;
}

static void generic_argument(struct parser *parser, enum position position)
{
	if (eat(parser, 'L'))
		print_lifetime(parser, base_62(parser));
	else
		parse(parser, eat(parser, 'K') ? constant : type, position);
}

static void nested_path(struct parser *parser, enum position position)
{
	char space = next(parser);

	parse(parser, path, position);

	uint64_t number = optional_number(parser, 's');
	struct identifier name = identifier(parser);

	if (!isupper((unsigned char)space)) {
		print(parser, name.length ? "::" : "");
		print_identifier(parser, name);
		return;
	}
	print(parser, "::{");
	print(parser, space == 'C' ? "closure" : space == 'S' ? "shim" : (char[]){space, '\0'});
	print(parser, name.length ? ":" : "");
	print_identifier(parser, name);
	print(parser, "#");
	print_number(parser, number);
	print(parser, "}");
}

static void path(struct parser *parser, enum position position)
{
	char tag = next(parser);

	if (tag == 'C') {
		optional_number(parser, 's');
		print_identifier(parser, identifier(parser));
	} else if (tag == 'N') {
		nested_path(parser, position);
	} else if (tag == 'I') {
		parse(parser, path, position);
		print(parser, position == IN_TYPE ? "<" : "::<");
		list(parser, generic_argument, IN_TYPE, ", ");
		print(parser, ">");
	} else if (tag == 'M' || tag == 'X' || tag == 'Y') {
		/* Where the impl block stands is not shown. */
		if (tag != 'Y') {
			optional_number(parser, 's');
			parser->muted++;
			parse(parser, path, IN_TYPE);
			parser->muted--;
		}
		print(parser, "<");
		parse(parser, type, IN_TYPE);
		if (tag != 'M') {
			print(parser, " as ");
			parse(parser, path, IN_TYPE);
		}
		print(parser, ">");
	} else {
		parser->failed = true;
	}
}

static void function_type(struct parser *parser)
{
	uint64_t bound = binder(parser);

	print(parser, eat(parser, 'U') ? "unsafe " : "");
	if (eat(parser, 'K')) {
		struct identifier abi =
			eat(parser, 'C') ? (struct identifier){"C", 1, false} : identifier(parser);

		print(parser, "extern \"");
		for (size_t i = 0; i < abi.length; i++)
			print_bytes(parser, abi.text[i] == '_' ? "-" : abi.text + i, 1);
		print(parser, "\" ");
	}
	print(parser, "fn(");
	list(parser, type, IN_TYPE, ", ");
	print(parser, ")");
	if (!eat(parser, 'u')) {
		print(parser, " -> ");
		parse(parser, type, IN_TYPE);
	}
	parser->lifetimes -= bound;
}

/* A trait's associated types go inside the brackets of its arguments. */
static void dynamic_trait(struct parser *parser, enum position position)
{
	parse(parser, path, position);
	while (eat(parser, 'p')) {
		bool reopen = !parser->muted && parser->out->size &&
			      parser->out->data[parser->out->size - 1] == '>';

		parser->out->size -= reopen;
		print(parser, reopen ? ", " : "<");
		print_identifier(parser, identifier(parser));
		print(parser, " = ");
		parse(parser, eat(parser, 'K') ? constant : type, IN_TYPE);
		print(parser, ">");
	}
}

static void dynamic_type(struct parser *parser)
{
	print(parser, "dyn ");

	uint64_t bound = binder(parser);

	/* A back reference here stands for the path alone. */
	for (bool first = true; !parser->failed && !eat(parser, 'E'); first = false) {
		print(parser, first ? "" : " + ");
		dynamic_trait(parser, IN_TYPE);
	}
	parser->lifetimes -= bound;
	parser->failed |= !eat(parser, 'L');

	uint64_t lifetime = base_62(parser);

	if (lifetime) {
		print(parser, " + ");
		print_lifetime(parser, lifetime);
	}
}

static void pattern(struct parser *parser, enum position position)
{
	if (eat(parser, 'R')) {
		parse(parser, constant, position);
		print(parser, "..=");
		parse(parser, constant, position);
	} else if (eat(parser, 'O')) {
		list(parser, pattern, position, " | ");
	} else {
		parser->failed |= !eat(parser, 'N') && !eat(parser, 'u');
		print(parser, "!null");
	}
}

static void reference_type(struct parser *parser, bool mutable)
{
	uint64_t lifetime = eat(parser, 'L') ? base_62(parser) : 0;

	print(parser, "&");
	if (lifetime) {
		print_lifetime(parser, lifetime);
		print(parser, " ");
	}
	print(parser, mutable ? "mut " : "");
	parse(parser, type, IN_TYPE);
}

static void type(struct parser *parser, enum position position)
{
	static const char *const basic[26] = {"i8",   "bool",  "char",	"f64", "str", "f32", NULL,
					      "u8",   "isize", "usize", NULL,  "i32", "u32", "i128",
					      "u128", "_",     NULL,	NULL,  "i16", "u16", "()",
					      "...",  NULL,    "i64",	"u64", "!"};
	char tag = next(parser);

	if (tag >= 'a' && tag <= 'z' && basic[tag - 'a']) {
		print(parser, basic[tag - 'a']);
	} else if (tag == 'R' || tag == 'Q') {
		reference_type(parser, tag == 'Q');
	} else if (tag == 'P' || tag == 'O') {
		print(parser, tag == 'P' ? "*const " : "*mut ");
		parse(parser, type, position);
	} else if (tag == 'A' || tag == 'S') {
		print(parser, "[");
		parse(parser, type, position);
		if (tag == 'A') {
			print(parser, "; ");
			parse(parser, constant, IN_CONSTANT);
		}
		print(parser, "]");
	} else if (tag == 'T') {
		print(parser, "(");
		print(parser, list(parser, type, position, ", ") == 1 ? ",)" : ")");
	} else if (tag == 'F') {
		function_type(parser);
	} else if (tag == 'D') {
		dynamic_type(parser);
	} else if (tag == 'W') {
		parse(parser, type, position);
		print(parser, " is ");
		parse(parser, pattern, position);
	} else if (!parser->failed) {
		parser->at--;
		path(parser, IN_TYPE);
	}
}

static unsigned hex_digit(struct parser *parser)
{
	char digit = next(parser);

	parser->failed |= !isxdigit((unsigned char)digit);
	return (unsigned)(digit <= '9' ? digit - '0' : digit - 'a' + 10) & 0xf;
}

static unsigned __int128 hex_number(struct parser *parser)
{
	unsigned __int128 value = 0;

	while (!parser->failed && !eat(parser, '_'))
		value = value << 4 | hex_digit(parser);
	return value;
}

/* For a character below 128 between these quotes. */
static void print_escaped(struct parser *parser, uint8_t character, char quote)
{
	static const char controls[] = "\t\r\n\\", letters[] = "trn\\0";
	const char *control = strchr(controls, character);
	char text[8];

	if (control || character == (uint8_t)quote)
		snprintf(text, sizeof(text), "\\%c", control ? letters[control - controls] : quote);
	else
		snprintf(text, sizeof(text), iscntrl(character) ? "\\u{%x}" : "%c", character);
	print(parser, text);
}

static void string_constant(struct parser *parser)
{
	print(parser, "\"");
	while (!parser->failed && !eat(parser, '_')) {
		unsigned high = hex_digit(parser);
		uint8_t byte = (uint8_t)(high << 4 | hex_digit(parser));

		if (byte < 0x80)
			print_escaped(parser, byte, '"');
		else
			print_bytes(parser, (const char *)&byte, 1);
	}
	print(parser, "\"");
}

static void character_constant(struct parser *parser)
{
	unsigned __int128 point = hex_number(parser);

	print(parser, "'");
	if (point < 0x80)
		print_escaped(parser, (uint8_t)point, '\'');
	else
		print_code_point(parser, (uint32_t)MIN(point, UINT32_MAX));
	print(parser, "'");
}

static void named_field(struct parser *parser, enum position position)
{
	optional_number(parser, 's');
	print_identifier(parser, identifier(parser));
	print(parser, ": ");
	parse(parser, constant, position);
}

static void compound_constant(struct parser *parser, char tag)
{
	if (tag == 'e') {
		print(parser, "*");
		string_constant(parser);
	} else if (tag == 'R' || tag == 'Q') {
		print(parser, tag == 'R' ? "&" : "&mut ");
		parse(parser, constant, IN_CONSTANT);
	} else if (tag == 'A') {
		print(parser, "[");
		list(parser, constant, IN_CONSTANT, ", ");
		print(parser, "]");
	} else if (tag == 'T') {
		print(parser, "(");
		print(parser, list(parser, constant, IN_CONSTANT, ", ") == 1 ? ",)" : ")");
	} else {
		parser->failed |= tag != 'V';
		parse(parser, path, IN_VALUE);
		if (eat(parser, 'U'))
			return;

		bool named = eat(parser, 'S');

		parser->failed |= !named && !eat(parser, 'T');
		print(parser, named ? " { " : "(");
		list(parser, named ? named_field : constant, IN_CONSTANT, ", ");
		print(parser, named ? " }" : ")");
	}
}

static void constant(struct parser *parser, enum position position)
{
	char tag = next(parser);

	if (tag == 'p') {
		print(parser, "_");
	} else if (tag && strchr("ahijlmnostxy", tag)) {
		print(parser, eat(parser, 'n') ? "-" : "");
		print_number(parser, hex_number(parser));
	} else if (tag == 'b') {
		print(parser, hex_number(parser) ? "true" : "false");
	} else if (tag == 'c') {
		character_constant(parser);
	} else if (tag == 'R' && eat(parser, 'e')) {
		string_constant(parser);
	} else {
		print(parser, position == IN_CONSTANT ? "" : "{");
		compound_constant(parser, tag);
		print(parser, position == IN_CONSTANT ? "" : "}");
	}
}

bool rust_v0_demangle(const char *name, size_t size_max, struct buffer *out)
{
	/* The compiler may have added a suffix, such as ".llvm.123". */
	struct parser parser = {.text = name + 2,
				.length = strcspn(name + 2, ".$"),
				.out = out,
				.size_max = size_max};

	parse(&parser, path, IN_VALUE);
	/* The crate that made this copy is not shown. */
	parser.muted++;
	if (parser.at < parser.length)
		parse(&parser, path, IN_TYPE);
	return !parser.failed && parser.at == parser.length;
}
