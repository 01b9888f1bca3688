// Prints its port, and answers each request with some JSON. It ends when its input does.
'use strict';
const crypto = require('crypto');
const http = require('http');

function listItems(count) {
  return Array.from({length: count}, (_, id) => ({id, name: `item ${id}`, price: id * 7 % 13}))
      .sort((a, b) => a.price - b.price);
}

function respond(request, response) {
  const query = new URL(request.url, 'http://localhost').searchParams;
  const body = JSON.stringify(listItems(Number(query.get('count'))));
  response.setHeader('ETag', crypto.createHash('sha1').update(body).digest('hex'));
  response.end(body.replace(/item (\d+)/g, (_, id) => `#${id}`));
}

const server = http.createServer((request, response) => {
  request.on('end', async () => respond(await request, response)).resume();
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
process.stdin.on('end', () => process.exit()).resume();
