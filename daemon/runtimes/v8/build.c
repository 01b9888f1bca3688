#include "daemon/runtimes/v8/build.h"

#include <stdio.h>

#define SHARED_FLAGS_SIZE 4 /* the literal's id follows them */

/* A digit for each opcode: its size, and how many of its operands grow with the scale. */
static const char sizes_13_6[] =
	"1111123455621211111244422223222111233342422444244434435334445453333333"
	"3333333333333333322221122224554565345556445533333333312221154124143423"
	"33311142222222222422222222222244235211112112454412211111111111111111";
static const char growth_13_6[] =
	"0000012342310100000133311112111000022231311333133313324223333332222222"
	"2222222222222222211110011113443454234423224422222222201110022012022212"
	"22200031111111111311111111111133124100001001343301100000000000000000";

/* What the exported constants leave out. */
struct version {
	unsigned major, minor;
	struct v8_layout layout;
	const char *sizes, *growth; /* where the table of sizes is not exported */
};

/* clang-format off */
static const struct version versions[] = {
	{10, 2, .layout = {
		.shared_name = 16, .shared_script = 32, .scope_locals = 32,
		.bytecode_positions = 32, .stream_header = 128,
		.code_data = 16, .code_positions = 24, .code_size = 40,
		.deopt_literals = 2, .deopt_shared = 6, .deopt_inlinings = 7, .deopt_exits = 8}},
	{11, 3, .layout = {
		.shared_name = 16, .shared_script = 32, .scope_locals = 32,
		.bytecode_positions = 32, .stream_code = 8, .stream_header = 16,
		.code_stream = 32, .code_data = 16, .code_positions = 24, .code_size = 56,
		.deopt_literals = 2, .deopt_shared = 6, .deopt_inlinings = 7, .deopt_exits = 8}},
	{12, 4, .layout = {
		.shared_name = 16, .shared_script = 32, .scope_locals = 32,
		.bytecode_positions = 24, .stream_code = 8, .stream_header = 32,
		.code_stream = 32, .code_data = 8, .code_positions = 16, .code_size = 52,
		.deopt_literals = 2, .deopt_shared = 6, .deopt_inlinings = 7, .deopt_exits = 8}},
	{13, 6, .sizes = sizes_13_6, .growth = growth_13_6, .layout = {
		.shared_name = 24, .shared_script = 40, .scope_locals = 48, .scope_positions = 32,
		.bytecode_positions = 24, .stream_code = 8, .stream_header = 32,
		.code_stream = 32, .code_data = 8, .code_positions = 16, .code_size = 56,
		.deopt_literals = 3, .deopt_shared = 7, .deopt_inlinings = 8, .deopt_exits = 9,
		.deopt_first_exit = 12}},
};
/* clang-format on */

static uint16_t constant(const struct exports *exports, const char *name)
{
	const struct exported_symbol *symbol = exports_find(exports, name);

	return symbol ? (uint16_t)symbol->value : 0;
}

static struct error *read_constants(const struct exports *exports, struct v8_layout *layout)
{
	const struct {
		const char *name;
		uint16_t *value;
	} wanted[] = {
		{"v8dbg_type_JSFunction__JS_FUNCTION_TYPE", &layout->types.function},
		{"v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", &layout->types.shared},
		{"v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE", &layout->types.scope_info},
		{"v8dbg_type_Script__SCRIPT_TYPE", &layout->types.script},
		{"v8dbg_type_DebugInfo__DEBUG_INFO_TYPE", &layout->types.debug_info},
		{"v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE", &layout->types.bytecode},
		{"v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE",
		 &layout->types.interpreter_data},
		{"v8dbg_type_Code__CODE_TYPE", &layout->types.code},
		{"v8dbg_type_ByteArray__BYTE_ARRAY_TYPE", &layout->types.byte_array},
		{"v8dbg_class_JSFunction__shared__SharedFunctionInfo", &layout->function_shared},
		{"v8dbg_class_SharedFunctionInfo__flags__int", &layout->shared_literal_id},
		{"v8dbg_class_BytecodeArray__data__uintptr_t", &layout->bytecode_data},
	};

	for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
		*wanted[i].value = constant(exports, wanted[i].name);
		if (!*wanted[i].value)
			return error_new(ERROR_UNSUPPORTED, "It does not export %s.",
					 wanted[i].name);
	}
	layout->shared_literal_id += SHARED_FLAGS_SIZE;
	layout->types.trusted_byte_array =
		constant(exports, "v8dbg_type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE")
			?: layout->types.byte_array;
	return NULL;
}

static void expand_sizes(const struct version *version, struct bytecode_sizes *ret)
{
	for (size_t scale = 0; scale < ARRAY_SIZE(ret->of); scale++)
		for (size_t opcode = 0; version->sizes[opcode]; opcode++)
			ret->of[scale][opcode] =
				(uint8_t)(version->sizes[opcode] - '0' +
					  (version->growth[opcode] - '0') * ((1 << scale) - 1));
	ret->known = true;
}

struct error *v8_build_read(struct runtime_build *build, struct v8_build *ret)
{
	const struct exports *exports = build->exports;
	unsigned major = constant(exports, V8_VERSION_SYMBOL "6major_E");
	unsigned minor = constant(exports, V8_VERSION_SYMBOL "6minor_E");
	const struct version *version = versions;

	if (major)
		snprintf(build->version, sizeof(build->version), "%u.%u", major, minor);
	while (version->major != major || version->minor != minor)
		if (++version == versions + ARRAY_SIZE(versions))
			return error_new(ERROR_UNSUPPORTED,
					 "Its version is not that of Node 18, 20, 22 or 24.");
	if (constant(exports, "v8dbg_TaggedSize") != sizeof(uint64_t))
		return error_new(ERROR_UNSUPPORTED, "It was built with 32-bit pointers.");
	*ret = (struct v8_build){.layout = version->layout,
				 .exported_sizes = exports_find(exports, V8_SIZES_SYMBOL)};
	if (version->sizes && !ret->exported_sizes)
		expand_sizes(version, &ret->sizes);
	return read_constants(exports, &ret->layout);
}

void v8_build_read_sizes(struct v8_build *build, struct process_memory *memory, uint64_t bias)
{
	const struct exported_symbol *symbol = build->exported_sizes;
	struct bytecode_sizes *sizes = &build->sizes;

	if (sizes->known || !symbol || symbol->size > sizeof(sizes->of))
		return;

	size_t opcodes = symbol->size / ARRAY_SIZE(sizes->of);

	for (size_t scale = 0; scale < ARRAY_SIZE(sizes->of); scale++)
		if (!process_memory_read(memory, bias + symbol->address + scale * opcodes,
					 sizes->of[scale], opcodes))
			return;
	sizes->known = true;
}
