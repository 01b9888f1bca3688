/*
 * What every BPF program includes first. A program declares the fields of kernel structures that
 * it reads, marked KERNEL_STRUCT, and libbpf finds their offsets in the running kernel.
 */
#pragma once

#include <linux/bpf.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#define KERNEL_STRUCT __attribute__((preserve_access_index))

/* The kernel lends its tracing helpers only to programs that may also be used under the GPL. */
char program_license[] SEC("license") = "Dual MIT/GPL";
