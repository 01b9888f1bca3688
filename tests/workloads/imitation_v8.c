/*
 * Has the symbols of V8 MAJOR.3, and runs in interpreter's frames whose objects are laid out as in
 * 11.3: a sound function, one whose name is a string that holds itself, and garbage.
 */
#include "workload.h"

#include <stdint.h>
#include <string.h>

#ifndef MAJOR
#define MAJOR 11
#endif
#define WEAK 2

enum {
	SEQUENTIAL = 8,
	CONS = 9,
	SCRIPT = 167,
	BYTECODE = 191,
	LIST,
	SCOPE = 261,
	SHARED,
	FUNCTION = 2066
};

const int major __asm__("_ZN2v88internal7Version6major_E") = MAJOR;
const int minor __asm__("_ZN2v88internal7Version6minor_E") = 3;
const int v8dbg_HeapObjectTag = 1, v8dbg_TaggedSize = 8;
const int v8dbg_type_JSFunction__JS_FUNCTION_TYPE = FUNCTION;
const int v8dbg_type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE = SHARED;
const int v8dbg_type_ScopeInfo__SCOPE_INFO_TYPE = SCOPE;
const int v8dbg_type_Script__SCRIPT_TYPE = SCRIPT;
const int v8dbg_type_DebugInfo__DEBUG_INFO_TYPE = 153;
const int v8dbg_type_BytecodeArray__BYTECODE_ARRAY_TYPE = BYTECODE;
const int v8dbg_type_InterpreterData__INTERPRETER_DATA_TYPE = 159;
const int v8dbg_type_WeakArrayList__WEAK_ARRAY_LIST_TYPE = LIST;
const int v8dbg_type_Code__CODE_TYPE = 245;
const int v8dbg_type_ByteArray__BYTE_ARRAY_TYPE = 190;
const int v8dbg_class_JSFunction__shared__SharedFunctionInfo = 24;
const int v8dbg_class_SharedFunctionInfo__flags__int = 48;
const int v8dbg_class_BytecodeArray__data__uintptr_t = 54;

uint64_t roots[1];

void interpret(uint64_t function, uint64_t bytecode);
__asm__(".text\n"
	"interpret:\n"
	"	push %rbp; mov %rsp, %rbp\n"
	"	push %rdi; push %rdi; push $1; push %rsi\n"
	"	movabs $60 << 32, %rax; push %rax\n"
	"	push %r13; lea roots(%rip), %r13\n"
	"	mov $100000000, %ecx\n"
	"1:	imul %eax, %eax; dec %ecx; jnz 1b\n"
	"	pop %r13; leave; ret\n");

static uint64_t tagged(const uint64_t *object)
{
	return (uint64_t)object + 1;
}

static uint64_t *new_object(uint64_t type)
{
	static uint64_t heap[64][16], used = 1;
	uint64_t *map = heap[used++], *object = heap[used++];

	heap[0][0] = map[0] = tagged(heap[0]);
	map[1] = type << 32;
	object[0] = tagged(map);
	return object;
}

static uint64_t new_function(const uint64_t *name, uint64_t bytecode)
{
	uint64_t *function = new_object(FUNCTION), *shared = new_object(SHARED);
	uint64_t *scope = new_object(SCOPE), *script = new_object(SCRIPT),
		 *functions = new_object(0);
	static uint64_t *scripts, count;

	scripts = scripts ?: new_object(LIST);
	scripts[3 + count++] = tagged(script) | WEAK;
	scripts[2] = count << 32;
	roots[0] = tagged(scripts);
	script[11] = tagged(functions);
	functions[3] = tagged(shared) | WEAK;
	scope[4] = tagged(name);
	shared[1] = bytecode;
	shared[2] = tagged(scope);
	shared[4] = tagged(script);
	shared[6] = 1ULL << 32;
	function[3] = tagged(shared);
	return tagged(function);
}

KEPT void with_sound_function(uint64_t bytecode)
{
	uint64_t *name = new_object(SEQUENTIAL);

	name[1] = 5ULL << 32;
	memcpy(name + 2, "sound", sizeof("sound"));
	interpret(new_function(name, bytecode), bytecode);
	NO_TAIL_CALL();
}

KEPT void with_looping_name(uint64_t bytecode)
{
	uint64_t *name = new_object(CONS);

	name[1] = 5ULL << 32;
	name[2] = name[3] = tagged(name);
	interpret(new_function(name, bytecode), bytecode);
	NO_TAIL_CALL();
}

KEPT void with_garbage(void)
{
	interpret(0x123456789, 0x7fff00000001);
	NO_TAIL_CALL();
}

int main(void)
{
	say("ready");
	await_line();
	with_looping_name(tagged(new_object(BYTECODE)));
	with_garbage();
	with_sound_function(tagged(new_object(BYTECODE)));
	say("ready");
	await_line();
	return 0;
}
