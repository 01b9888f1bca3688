#include "daemon/runtimes/v8/build.h"

#include <stdio.h>

#define SHARED_FLAGS_SIZE 4 /* the literal's id follows them */

/* A digit for each opcode: its size, and how many of its operands grow with the scale. */
static const char sizes_10_2[] =
	"1111123455621211111244222322211123334224424434433344444523333333333333"
	"3333333333322221112225545653455564455333333332222144124143423333111322"
	"2222222222222222222242335211112112454412211111111111111111";
static const char growth_10_2[] =
	"0000012342310100000133111211100002223113313313322233333312222222222222"
	"2222222222211110001114434542344232244222222221111022012022212222000211"
	"1111111111111111111131224100001001343301100000000000000000";
static const char sizes_11_3[] =
	"1111123455621211111244222322211123334224424434433344454533333333333333"
	"3333333333222211122245545653455564455333333332222154124143423333111422"
	"2222222222222222222242335211112112454412211111111111111111";
static const char growth_11_3[] =
	"0000012342310100000133111211100002223113313313322233333322222222222222"
	"2222222222111100011134434542344232244222222221111022012022212222000311"
	"1111111111111111111131224100001001343301100000000000000000";
static const char sizes_12_4[] =
	"1111123455621211111244222322211123334242244244344353344454533333333333"
	"3333333333333222211122245545653455564455333333333122211541241434233331"
	"114222222222222222222222242335211112112454412211111111111111111";
static const char growth_12_4[] =
	"0000012342310100000133111211100002223131133133133242233333322222222222"
	"2222222222222111100011134434542344232244222222222011100220120222122220"
	"003111111111111111111111131224100001001343301100000000000000000";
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
	const char *sizes, *growth;
	struct v8_layout layout;
};

/* clang-format off */
static const struct version versions[] = {
	{10, 2, sizes_10_2, growth_10_2, {
		.shared_name = 16, .shared_script = 32, .scope_locals = 32,
		.bytecode_positions = 32, .stream_header = 128,
		.code_data = 16, .code_positions = 24, .code_size = 40,
		.deopt_literals = 2, .deopt_shared = 6, .deopt_inlinings = 7, .deopt_exits = 8}},
	{11, 3, sizes_11_3, growth_11_3, {
		.shared_name = 16, .shared_script = 32, .scope_locals = 32,
		.bytecode_positions = 32, .stream_code = 8, .stream_header = 16,
		.code_stream = 32, .code_data = 16, .code_positions = 24, .code_size = 56,
		.deopt_literals = 2, .deopt_shared = 6, .deopt_inlinings = 7, .deopt_exits = 8}},
	{12, 4, sizes_12_4, growth_12_4, {
		.shared_name = 16, .shared_script = 32, .scope_locals = 32,
		.bytecode_positions = 24, .stream_code = 8, .stream_header = 32,
		.code_stream = 32, .code_data = 8, .code_positions = 16, .code_size = 52,
		.deopt_literals = 2, .deopt_shared = 6, .deopt_inlinings = 7, .deopt_exits = 8}},
	{13, 6, sizes_13_6, growth_13_6, {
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
		{"v8dbg_type_WeakArrayList__WEAK_ARRAY_LIST_TYPE", &layout->types.weak_list},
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
	*ret = (struct v8_build){.layout = version->layout};
	expand_sizes(version, &ret->sizes);
	return read_constants(exports, &ret->layout);
}
