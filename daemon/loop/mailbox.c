#include "daemon/loop/mailbox.h"

#include <event2/event.h>
#include <pthread.h>
#include <sys/eventfd.h>

struct letter {
	void (*deliver)(void *context);
	void *context;
};

struct letters {
	struct letter *items;
	size_t count, capacity;
};

struct mailbox {
	int fd;
	struct event *ready;
	pthread_mutex_t lock;
	struct letters letters; /* under the lock */
};

static void on_ready(int fd, short what, void *context)
{
	struct mailbox *mailbox = context;
	eventfd_t count;

	(void)what;
	pthread_mutex_lock(&mailbox->lock);
	eventfd_read(fd, &count);

	struct letters letters = mailbox->letters;

	mailbox->letters = (struct letters){0};
	pthread_mutex_unlock(&mailbox->lock);
	VECTOR_EACH(letter, &letters)
		letter->deliver(letter->context);
	VECTOR_CLEAR(&letters);
}

struct error *mailbox_new(struct event_base *base, struct mailbox **ret)
{
	int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (fd < 0)
		return error_errno("Can't create an event descriptor");

	struct mailbox *mailbox = NEW(struct mailbox);

	mailbox->fd = fd;
	pthread_mutex_init(&mailbox->lock, NULL);
	mailbox->ready = event_new(base, fd, EV_READ | EV_PERSIST, on_ready, mailbox);
	event_add(mailbox->ready, NULL);
	*ret = mailbox;
	return NULL;
}

void mailbox_destroy(struct mailbox *mailbox)
{
	event_free(mailbox->ready);
	fd_close(&mailbox->fd);
	pthread_mutex_destroy(&mailbox->lock);
	VECTOR_CLEAR(&mailbox->letters);
	free(mailbox);
}

void mailbox_post(struct mailbox *mailbox, void (*deliver)(void *context), void *context)
{
	pthread_mutex_lock(&mailbox->lock);
	if (!mailbox->letters.count)
		eventfd_write(mailbox->fd, 1);
	VECTOR_PUSH(&mailbox->letters, (struct letter){deliver, context});
	pthread_mutex_unlock(&mailbox->lock);
}
