#include "daemon/sink/trace_loan.h"

#include "common/base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

struct trace_loan {
	atomic_int holders;
	size_t size;
	const void *lent;

	pthread_mutex_t lock; /* for the rest */
	void *copy;	      /* once it has been recalled */
	bool in_use;	      /* the sink has been given `lent` */
	void *mapping;	      /* to unmap in the end, or NULL */
	size_t mapping_size;
};

struct trace_loan *trace_loan_new(const void *data, size_t size)
{
	struct trace_loan *loan = NEW(struct trace_loan);

	*loan = (struct trace_loan){.holders = 2, .size = size, .lent = data};
	pthread_mutex_init(&loan->lock, NULL);
	return loan;
}

void trace_loan_drop(struct trace_loan *loan)
{
	if (--loan->holders)
		return;
	if (loan->mapping)
		munmap(loan->mapping, loan->mapping_size);
	pthread_mutex_destroy(&loan->lock);
	free(loan->copy);
	free(loan);
}

bool trace_loan_is_returned(const struct trace_loan *loan)
{
	return loan->holders == 1;
}

void trace_loan_recall(struct trace_loan *loan)
{
	if (trace_loan_is_returned(loan) || loan->copy)
		return;

	void *copy = xmemdup(loan->lent, loan->size);

	pthread_mutex_lock(&loan->lock);
	loan->copy = copy;
	pthread_mutex_unlock(&loan->lock);
}

bool trace_loan_keep_mapping(struct trace_loan *loan, void *mapping, size_t size)
{
	pthread_mutex_lock(&loan->lock);

	bool kept = loan->in_use && !trace_loan_is_returned(loan);

	if (kept) {
		/* Should this fail, the kernel's buffer only lasts a little longer. */
		(void)mmap(mapping, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1,
			   0);
		loan->mapping = mapping;
		loan->mapping_size = size;
	}
	pthread_mutex_unlock(&loan->lock);
	return kept;
}

struct cursor trace_loan_lock(struct trace_loan *loan)
{
	pthread_mutex_lock(&loan->lock);
	loan->in_use = !loan->copy;
	return cursor_over(loan->copy ?: loan->lent, loan->size);
}

void trace_loan_unlock(struct trace_loan *loan)
{
	pthread_mutex_unlock(&loan->lock);
}

const void *trace_loan_correction(struct trace_loan *loan)
{
	pthread_mutex_lock(&loan->lock);

	const void *correction = loan->in_use ? loan->copy : NULL;

	pthread_mutex_unlock(&loan->lock);
	return correction;
}
