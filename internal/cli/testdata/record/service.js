// A service that calls $DEPENDENCY over HTTPS, and holds a connection to $DATABASE.
const zlib = require('node:zlib');

const [host, port] = process.env.DATABASE.split(':');
if (process.env.CONNECT) require('node:net').connect(port, host);

require('node:http').createServer(async (request, response) => {
  for await (const _ of request);
  const body = { path: request.url, access_token: 'hunter2-issued' };
  if (request.url === '/rate') {
    body.rate = await (await fetch(process.env.DEPENDENCY, { headers: { 'X-Api-Key': 'hunter2-key' } })).text();
  }
  response.writeHead(200, { 'Content-Type': 'application/json', 'Content-Encoding': 'gzip', 'Set-Cookie': 'session=hunter2-cookie' });
  response.end(zlib.gzipSync(JSON.stringify(body)));
}).listen(0, '127.0.0.1');
