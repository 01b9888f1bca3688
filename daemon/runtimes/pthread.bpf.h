/* Where glibc and musl keep a thread's own data, on x86-64 and on arm64. */
#pragma once

#include "daemon/bpf/task.bpf.h"

struct pthread_place {
	uint64_t self;	  /* what pthread_self returns; 0 for a thread without a C library */
	uint64_t pointer; /* the thread pointer */
};

/*
 * GLIBC_KEY_VALUES, 16 bytes apart, and MUSL_KEY_TABLE are offsets from `self`. STATIC_TLS_WORD and
 * GLIBC_TLS_VECTOR, which leads to each module's block, 16 bytes apart, are from `pointer`.
 */
#ifdef __TARGET_ARCH_arm64

#define GLIBC_KEY_VALUES 0x118
#define MUSL_KEY_TABLE 0x70
#define STATIC_TLS_WORD(index) (8 * ((index) + 2))
#define GLIBC_TLS_VECTOR 0

#define GLIBC_ROBUST_LIST 0xe0
#define MUSL_ROBUST_LIST 0x78
#define MUSL_PTHREAD_SIZE 0xc8

/*
 * The library's structure ends at the thread pointer. glibc's differs in size between versions, but
 * has the robust list near its start. musl registers that only for a thread that uses it.
 */
static __always_inline struct pthread_place pthread_find(struct task_struct *task)
{
	uint64_t pointer = task_thread_pointer(task), list = task_robust_list(task);
	uint64_t in_musl = pointer ? pointer - MUSL_PTHREAD_SIZE : 0;
	bool is_glibc = list && list != in_musl + MUSL_ROBUST_LIST;

	return (struct pthread_place){is_glibc ? list - GLIBC_ROBUST_LIST : in_musl, pointer};
}

#else

#define GLIBC_KEY_VALUES 0x318
#define MUSL_KEY_TABLE 0x80
#define STATIC_TLS_WORD(index) (-8 * ((index) + 1))
#define GLIBC_TLS_VECTOR 8

static __always_inline struct pthread_place pthread_find(struct task_struct *task)
{
	uint64_t pointer = task_thread_pointer(task);

	return (struct pthread_place){pointer, pointer};
}

#endif
