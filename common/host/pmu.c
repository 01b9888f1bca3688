#include "common/host/pmu.h"

#include "common/base/file.h"
#include "common/base/text.h"

#define DEVICES "/sys/bus/event_source/devices"

/* Names come from users, and must not lead out of the directory. */
static bool is_file_name(const char *name)
{
	return *name && *name != '.' && !strchr(name, '/');
}

char *pmu_read(const struct pmu *pmu, const char *directory, const char *name)
{
	if (!is_file_name(pmu->name) || !is_file_name(name))
		return NULL;
	return host_read(pmu->host, DEVICES "/%s/%s/%s", pmu->name, directory, name);
}

char *pmu_read_of_cpu(const struct pmu *pmu, int cpu, const char *path)
{
	return host_read(pmu->host, DEVICES "/%s/cpu%d/%s", pmu->name, cpu, path);
}

static void list(const struct host *host, const char *pmu, const char *directory,
		 struct strings *out)
{
	AUTO_FREE char *path = xasprintf("%s" DEVICES "/%s/%s", host->root, pmu, directory);

	host_list(host, AT_FDCWD, path, out);
}

char *pmus_describe(const struct host *host)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	list(host, ".", ".", &names);

	AUTO_FREE char *text = text_list(&names, PMU_NAMES_SHOWN);

	return xasprintf("The machine's PMUs: %s.", names.count ? text : "none");
}

static struct error *no_such_pmu(const struct host *host, const char *name)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	list(host, ".", ".", &names);

	struct error *error =
		error_new(ERROR_INVALID_OPTION, "This machine has no PMU '%s'.", name);
	const char *nearest = text_nearest(name, (const char *const *)names.items, names.count);

	AUTO_FREE char *present = pmus_describe(host);

	return nearest ? error_hint(error, "Did you mean '%s'? %s", nearest, present)
		       : error_hint(error, "%s 'tracectl events' lists their events.", present);
}

struct error *pmu_load(const struct host *host, const char *name, struct pmu *ret)
{
	*ret = (struct pmu){.host = host, .name = xstrdup(name)};

	AUTO_FREE char *type = pmu_read(ret, ".", "type");
	uint64_t number;

	if (!type || !text_to_u64(type, &number) || number > UINT32_MAX)
		return no_such_pmu(host, name);

	/* A core PMU lists its `cpus`; one for a whole socket has a `cpumask`. */
	AUTO_FREE char *cpus = pmu_read(ret, ".", "cpus");

	ret->type = (uint32_t)number;
	ret->core = cpus || text_equal(name, "cpu");
	cpus = cpus ?: pmu_read(ret, ".", "cpumask");
	if (cpus && !*cpus)
		return error_new(ERROR_UNSUPPORTED, "Every CPU of the PMU %s is offline.", name);
	return cpus ? cpu_set_parse(cpus, &ret->cpus) : NULL;
}

void pmu_clear(struct pmu *pmu)
{
	free(MOVE(pmu->name));
}

static void load_all(const struct host *host, bool only_cores, struct pmus *out)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	list(host, ".", ".", &names);
	VECTOR_EACH(name, &names) {
		struct pmu pmu;
		AUTO(error_free) struct error *error = pmu_load(host, *name, &pmu);

		if (error || (only_cores && !pmu.core))
			pmu_clear(&pmu);
		else
			VECTOR_PUSH(out, pmu);
	}
}

void pmus_load(const struct host *host, struct pmus *out)
{
	load_all(host, false, out);
}

void pmus_load_cores(const struct host *host, struct pmus *out)
{
	load_all(host, true, out);
}

struct error *pmu_load_by_type(const struct host *host, uint32_t type, struct pmu *ret)
{
	AUTO_CLEAR(pmus_clear) struct pmus pmus = {0};

	pmus_load(host, &pmus);
	VECTOR_EACH(pmu, &pmus)
		if (pmu->type == type)
			return pmu_load(host, pmu->name, ret);
	return error_new(ERROR_UNSUPPORTED, "This machine has no PMU of type %u.", type);
}

void pmus_clear(struct pmus *pmus)
{
	VECTOR_EACH(pmu, pmus)
		pmu_clear(pmu);
	VECTOR_CLEAR(pmus);
}

uint64_t pmu_capability(const struct pmu *pmu, const char *name)
{
	AUTO_FREE char *text = pmu_read(pmu, "caps", name);

	return text ? strtoull(text, NULL, 16) : 0;
}

void pmu_list_terms(const struct pmu *pmu, struct strings *out)
{
	list(pmu->host, pmu->name, "format", out);
}

void pmu_list_sinks(const struct pmu *pmu, struct strings *out)
{
	list(pmu->host, pmu->name, "sinks", out);
}

/* NAME.scale, NAME.unit and their like describe an alias. */
static bool is_alias_name(const char *name)
{
	return !strchr(name, '.');
}

void pmu_list_aliases(const struct pmu *pmu, struct strings *out)
{
	AUTO_CLEAR(strings_clear) struct strings names = {0};

	list(pmu->host, pmu->name, "events", &names);
	VECTOR_EACH(name, &names)
		if (is_alias_name(*name))
			strings_add(out, *name);
}

char *pmu_alias(const struct pmu *pmu, const char *name)
{
	return is_alias_name(name) ? pmu_read(pmu, "events", name) : NULL;
}

/* A format reads like "config1:0-7,32-35", or is a bare word for all 64 bits. */
struct pmu_field pmu_field_find(const struct pmu *pmu, const char *term)
{
	static const struct {
		const char *name;
		size_t offset;
	} words[] = {
		{"config", offsetof(struct perf_event_attr, config)},
		{"config1", offsetof(struct perf_event_attr, config1)},
		{"config2", offsetof(struct perf_event_attr, config2)},
	};
	AUTO_FREE char *format = pmu ? pmu_read(pmu, "format", term) : NULL;
	struct cpu_set bits = {.words = {UINT64_MAX}};
	char *colon = format ? strchr(format, ':') : NULL;

	if (colon) {
		AUTO(error_free) struct error *error = cpu_set_parse(colon + 1, &bits);

		if (error)
			return (struct pmu_field){0};
		*colon = '\0';
	}
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (text_equal(format ?: term, words[i].name))
			return (struct pmu_field){words[i].offset, bits.words[0]};
	return (struct pmu_field){0};
}

uint64_t pmu_field_get(struct pmu_field field, const struct perf_event_attr *attr)
{
	uint64_t word = *(const uint64_t *)((const char *)attr + field.offset), value = 0;

	for (int bit = 63; bit >= 0; bit--)
		if (field.mask >> bit & 1)
			value = value << 1 | (word >> bit & 1);
	return value;
}

bool pmu_field_set(struct pmu_field field, struct perf_event_attr *attr, uint64_t value)
{
	uint64_t *word = (uint64_t *)((char *)attr + field.offset);

	*word &= ~field.mask;
	for (int bit = 0; bit < 64; bit++)
		if (field.mask >> bit & 1) {
			*word |= (value & 1) << bit;
			value >>= 1;
		}
	return value == 0;
}

uint64_t pmu_term_get(const struct pmu *pmu, const struct perf_event_attr *attr, const char *term)
{
	return pmu_field_get(pmu_field_find(pmu, term), attr);
}

void pmu_term_set(const struct pmu *pmu, struct perf_event_attr *attr, const char *term,
		  uint64_t value)
{
	pmu_field_set(pmu_field_find(pmu, term), attr, value);
}
