// Parses, sorts, matches and serialises made-up orders for this many seconds of CPU time.
"use strict";

function makeOrders(count) {
	return Array.from({length: count}, (_, i) => ({
		id: (i * 7919) % count,
		customer: `customer-${i % 97}@example.org`,
		items: Array.from({length: 1 + (i % 5)}, (_, k) => ({sku: `sku${k * i}`, price: k + i / 8})),
	}));
}

function total(node) {
	if (typeof node !== "object")
		return typeof node === "number" ? node : 0;
	return Object.values(node).reduce((sum, child) => sum + total(child), 0);
}

function handle(text) {
	const orders = JSON.parse(text).sort((a, b) => a.id - b.id);
	const byDomain = new Map();

	for (const order of orders) {
		const [, name, domain] = order.customer.match(/^(.+)@(.+)$/);
		byDomain.set(domain + name.slice(-1), total(order));
	}
	return JSON.stringify([...byDomain]).length;
}

const used = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;

while (used() < Number(process.argv[2]))
	handle(JSON.stringify(makeOrders(2000)));
