/*
 * Has USDT probes, and functions with known arguments. Each line of its input is a request:
 *   order ITEM COUNT MS   an order that takes that long
 *   abandon               an order that starts and never ends
 *   many N                N orders, each for another item
 *   bad                   pointers that lead nowhere
 *   long N                an item whose name has N bytes
 *   enabled               whether order__start's semaphore is raised
 */
#define _SDT_HAS_SEMAPHORES 1

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

#define SEMAPHORE(name)                                                                            \
	volatile unsigned short shop_##name##_semaphore __attribute__((section(".probes")))

SEMAPHORE(order__start);
SEMAPHORE(order__done);
SEMAPHORE(price);

struct item {
	const char *name;
	int count;
};

long orders;
volatile int weight;

__attribute__((noipa)) static int pack(const struct item *item, const char *label, int count)
{
	return item && label ? -count : 0;
}

static inline __attribute__((always_inline)) void weigh(int grams)
{
	weight = grams; /* the weighing line */
}

__attribute__((noipa)) static void order(const char *name, int count, int ms)
{
	orders++;
	if (shop_order__start_semaphore)
		DTRACE_PROBE4(shop, order__start, name, -count, orders, 42);
	weigh(count);
	pack(&(struct item){name, count}, "box", count);
	usleep((unsigned)ms * 1000);
	DTRACE_PROBE2(shop, price, count * 1.5, count);
	DTRACE_PROBE(shop, order__done);
}

__attribute__((noipa)) static void abandon(const char *name, int count)
{
	weigh(count);
	DTRACE_PROBE4(shop, order__start, name, count, orders, 43);
}

int main(void)
{
	char line[256], name[128];
	int count, ms;

	setlinebuf(stdout);
	puts("ready");
	while (fgets(line, sizeof(line), stdin)) {
		if (sscanf(line, "order %127s %d %d", name, &count, &ms) == 3) {
			order(name, count, ms);
		} else if (sscanf(line, "many %d", &count) == 1) {
			for (int i = 0; i < count; i++) {
				snprintf(name, sizeof(name), "item%d", i);
				abandon(name, i);
			}
		} else if (sscanf(line, "long %d", &count) == 1) {
			char *text = calloc((size_t)count + 1, 1);

			pack(&(struct item){memset(text, 'x', (size_t)count), 1}, "box", 1);
			free(text);
		} else if (strcmp(line, "abandon\n") == 0) {
			abandon("", 7);
		} else if (strcmp(line, "bad\n") == 0) {
			pack(NULL, NULL, 0);
		}
		printf("%d\n", shop_order__start_semaphore);
	}
	return 0;
}
