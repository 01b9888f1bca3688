// For each line, a count: does that much work under 20 frames, and prints the nanoseconds taken.
'use strict';

function step(value) {
  return Math.imul(value, 1103515245) + 12345 | 0;
}

function work(depth, count) {
  if (depth) return [count].map((each) => work(depth - 1, each))[0];
  let value = 1;
  for (let i = 0; i < count; i++) value = step(value);
  return value;
}

require('readline').createInterface({input: process.stdin}).on('line', (line) => {
  const start = process.hrtime.bigint();
  work(9, Number(line));
  console.log(`${process.hrtime.bigint() - start}`);
});
console.log('ready');
