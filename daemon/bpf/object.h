/*
 * Loads the BPF objects that are embedded in the daemon. A kernel may lack BPF or refuse it, so
 * each caller goes on without its program and reports the error.
 */
#pragma once

#include "common/base/error.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

DEFINE_CLEANUP(struct bpf_object, bpf_object__close)

/* The bytes must outlive the object. Maps can be resized or shared until it is loaded. */
struct error *bpf_embedded_open(const char *name, const void *bytes, size_t size,
				struct bpf_object **ret) MUST_USE;
/* Has the kernel verify the programs. With TRACERD_LOG=debug, its reasons go to the log. */
struct error *bpf_embedded_load(struct bpf_object *object) MUST_USE;
/* What errno means for a program that the kernel has refused, with the cure. */
struct error *bpf_load_error(const char *name) ERROR_RESULT;
