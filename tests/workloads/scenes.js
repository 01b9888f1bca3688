// Each argument is a scene, as NAME or NAME=SECONDS of CPU time. Before a leaf first works for a
// caller, it prints its stack as V8 itself sees it. "wait" prints "ready" and reads a line.
'use strict';
const fs = require('fs');
const threads = require('worker_threads');

let telling = false;
let kept = 0;

function tell() {
  Error.stackTraceLimit = Infinity;
  Error.prepareStackTrace = (_, sites) => sites.filter((site) => site.getFileName() && !site.isAsync())
      .map((site) => [site.getFunctionName(), site.getFileName(), site.getLineNumber()]);
  const holder = {};
  Error.captureStackTrace(holder, tell);
  fs.writeSync(1, JSON.stringify(holder.stack) + '\n');
}

function total(count) {
  if (telling) tell();
  let sum = kept;
  for (let i = 0; i < count; i++) sum = Math.imul(Math.imul(sum, sum) ^ i, 31) | 0; // hot
  kept = sum & 0xffff;
}

function audit(count) {
  if (telling) tell();
  let sum = kept;
  for (let i = 0; i < count; i++) sum = Math.imul(Math.imul(sum, sum) ^ i, 31) | 0; // hot
  kept = sum & 0xffff;
}

function checkout() {
  total(3000);
}

function review() {
  audit(1000);
}

function visit() {
  checkout();
  review();
}

function spent() {
  return process.cpuUsage().user / 1e6;
}

function repeat(work, seconds) {
  telling = true;
  for (const end = spent() + seconds; telling || spent() < end;) {
    for (let i = 0; i < 20; i++) {
      work();
      telling = false;
    }
  }
}

class Cart {
  constructor() {
    total(4000);
  }

  get größe() {
    return audit(4000);
  }
}

function* items() {
  for (;;) yield total(4000);
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : total(40000);
}

const shop = {};
shop.inferred = function() {
  total(4000);
};

// Each closure is new, so the collector moves it, and its place goes to one of the other kind.
function closures() {
  const garbage = new Array(2000).fill(kept);
  const first = () => total(garbage.length);
  const second = () => audit(garbage.length);
  first();
  second();
}

const scenes = {
  wait() {
    fs.writeSync(1, 'ready\n');
    fs.readSync(0, Buffer.alloc(1));
  },
  split: (seconds) => repeat(visit, seconds),
  classes: (seconds) => repeat(() => new Cart().größe, seconds),
  generator(seconds) {
    const source = items();
    repeat(() => source.next(), seconds);
  },
  callback: (seconds) => repeat(() => JSON.parse('1', () => total(4000)), seconds),
  inferred: (seconds) => repeat(shop.inferred, seconds),
  closures: (seconds) => repeat(closures, seconds),
  deep: (seconds) => repeat(() => descend(200), seconds),
  async task(seconds) {
    await null;
    repeat(checkout, seconds);
  },
  worker: (seconds) => new Promise((resolve) => {
    new threads.Worker(__filename, {argv: [`split=${2 * seconds}`]}).on('exit', resolve);
  }),
  sleep(seconds) {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000 * seconds);
  },
  rest: (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds)),
};

async function main() {
  await null;
  for (const word of process.argv.slice(2)) {
    const [name, seconds] = word.split('=');
    await scenes[name](Number(seconds ?? 0.15));
  }
}

main();
