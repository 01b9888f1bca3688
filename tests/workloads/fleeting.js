// Compiles functions that each run once and are collected, so that their code's and their objects'
// places go to later ones. It prints when each one ran, by CLOCK_MONOTONIC.
'use strict';
const vm = require('vm');

function runJob(number) {
  const job = vm.runInThisContext(`(function job_${number}(end) {
    let sum = 0;
    while (process.cpuUsage().user < end) for (let i = 0; i < 20000; i++) sum = (sum * 31 + i) | 0;
    return sum;
  })`, {filename: `job_${number}.js`});
  const start = process.hrtime.bigint();
  job(process.cpuUsage().user + 8000);
  return `job_${number} ${start} ${process.hrtime.bigint()}`;
}

const lines = [];
for (let number = 0; number < Number(process.argv[2]); number++) {
  lines.push(runJob(number));
  if (number % 10 === 9) globalThis.gc({type: 'major', execution: 'sync', flavor: 'last-resort'});
}
console.log(lines.join('\n'));
setTimeout(() => {}, 500);
