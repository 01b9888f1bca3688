/* The numbers of the perf.data format that the kernel's own header does not hold. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#define PERFDATA_MAGIC 0x32454c4946524550ULL /* "PERFILE2" */
#define PERFDATA_PIPE_HEADER_SIZE 16
#define PERFDATA_FEATURE_BITS 256
#define RECORD_SIZE_MAX 0xfff8

struct perfdata_section {
	uint64_t offset, size;
};

struct perfdata_header {
	uint64_t magic;
	uint64_t size;	    /* of this header */
	uint64_t attr_size; /* of one attr and the section that holds its ids */
	struct perfdata_section attrs, data, event_types;
	uint64_t features[PERFDATA_FEATURE_BITS / 64];
};

#define PERFDATA_EXTENSION_MAGIC 0x3244524543415254ULL /* "TRACERD2" */

/* In tracerd's files this follows the feature table, where no tool of perf's looks. */
struct perfdata_extension {
	uint64_t magic;
	struct perfdata_section notes, totals;
};

static inline bool perfdata_has_feature(const struct perfdata_header *header, unsigned feature)
{
	return header->features[feature / 64] >> (feature % 64) & 1;
}

/* Where the table has that feature's entry. With PERFDATA_FEATURE_BITS, where the table ends. */
static inline uint64_t perfdata_feature_entry(const struct perfdata_header *header,
					      unsigned feature)
{
	uint64_t offset = header->data.offset + header->data.size;

	for (unsigned bit = 0; bit < feature; bit++)
		offset += perfdata_has_feature(header, bit) * sizeof(struct perfdata_section);
	return offset;
}

/* Records that a recorder writes, as opposed to the kernel. They carry no sample id. */
enum {
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE,
	RECORD_TRACING_DATA,
	RECORD_BUILD_ID,
	RECORD_FINISHED_ROUND,
	RECORD_ID_INDEX,
	RECORD_AUXTRACE_INFO,
	RECORD_AUXTRACE,
	RECORD_AUXTRACE_ERROR,
	RECORD_THREAD_MAP,
	RECORD_CPU_MAP,
	RECORD_STAT_CONFIG,
	RECORD_STAT,
	RECORD_STAT_ROUND,
	RECORD_EVENT_UPDATE,
	RECORD_TIME_CONV,
	RECORD_FEATURE,
	RECORD_COMPRESSED,
	RECORD_FINISHED_INIT,
	RECORD_COMPRESSED2,
};

enum {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID,
	FEATURE_HOSTNAME,
	FEATURE_OSRELEASE,
	FEATURE_VERSION,
	FEATURE_ARCH,
	FEATURE_NRCPUS,
	FEATURE_CPUDESC,
	FEATURE_CPUID,
	FEATURE_TOTAL_MEM,
	FEATURE_CMDLINE,
	FEATURE_EVENT_DESC,
	FEATURE_CPU_TOPOLOGY,
	FEATURE_NUMA_TOPOLOGY,
	FEATURE_BRANCH_STACK,
	FEATURE_PMU_MAPPINGS,
	FEATURE_GROUP_DESC,
	FEATURE_AUXTRACE,
	FEATURE_STAT,
	FEATURE_CACHE,
	FEATURE_SAMPLE_TIME,
	FEATURE_MEM_TOPOLOGY,
	FEATURE_CLOCKID,
	FEATURE_DIR_FORMAT,
	FEATURE_BPF_PROG_INFO,
	FEATURE_BPF_BTF,
	FEATURE_COMPRESSED,
	FEATURE_CPU_PMU_CAPS,
	FEATURE_CLOCK_DATA,
	FEATURE_HYBRID_TOPOLOGY,
	FEATURE_PMU_CAPS,
	FEATURE_TRACERD = 244, /* the notes of release 1.0.0; it makes perf inject crash */
};

/* The first word of AUXTRACE_INFO. */
enum {
	AUXTRACE_INTEL_PT = 1,
	AUXTRACE_INTEL_BTS,
	AUXTRACE_CORESIGHT,
	AUXTRACE_ARM_SPE,
};

/* The last entry of a call chain that did not reach its root: "truncate", never an address. */
#define STACK_TRUNCATED_FRAME 0x7472756e63617465ULL
#define STACK_DEPTH_MAX 1024
