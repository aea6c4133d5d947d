// Loaded into a Node service through NODE_OPTIONS, since Node ignores proxy variables.
// It sends the connections of http, https and fetch through reprise's proxy, as CONNECT tunnels.
'use strict';
const http = require('node:http');
const https = require('node:https');
const net = require('node:net');
const tls = require('node:tls');

const proxy = { host: PROXY_HOST, port: PROXY_PORT };

function tunnel(host, port, done) {
  const target = `${net.isIPv6(host) ? `[${host}]` : host}:${port}`;
  const socket = net.connect({ ...proxy, noDelay: true });
  let reply = '';
  const finish = (error) => {
    socket.off('readable', read).off('error', finish).off('end', ended);
    if (error) socket.destroy();
    done(error, error ? undefined : socket);
  };
  const ended = () => finish(new Error(`reprise's proxy did not connect to ${target}`));
  const read = () => {
    for (let byte; (byte = socket.read(1)) !== null; ) {
      reply += byte.toString('latin1');
      if (reply.endsWith('\r\n\r\n')) return /^HTTP\/1\.\d 200/.test(reply) ? finish(null) : ended();
    }
  };
  socket.on('readable', read).once('error', finish).once('end', ended);
  socket.write(`CONNECT ${target} HTTP/1.1\r\nHost: ${target}\r\n\r\n`);
}

// Some libraries read the proxy variables themselves.
const isProxy = (host, port) => host === proxy.host && Number(port) === proxy.port;

for (const { Agent } of [http, https]) {
  const direct = Agent.prototype.createConnection;
  Agent.prototype.createConnection = function (options, done, ...rest) {
    const host = options?.host || 'localhost';
    if (typeof done !== 'function' || !options.port || options.socketPath || options.socket || isProxy(host, options.port)) {
      return direct.call(this, options, done, ...rest);
    }
    tunnel(host, options.port, (error, socket) => {
      if (error || Agent === http.Agent) return done(error, socket);
      done(null, direct.call(this, { ...options, socket }));
    });
  };
}

// fetch keeps its connection pool under a symbol, from the first use of any of its classes. Where there are two, the
// older one holds a wrapper of the newer.
function redirectFetch() {
  if (typeof Response !== 'function') return;
  const older = Symbol.for('undici.globalDispatcher.1');
  const newer = Symbol.for('undici.globalDispatcher.2');
  const pool = globalThis[newer] ? newer : older;
  const wrapper = globalThis[older].constructor;
  const { constructor } = globalThis[pool];
  globalThis[pool] = new constructor({
    connect({ hostname, protocol, port, servername }, done) {
      const secure = protocol === 'https:';
      const host = hostname.replace(/^\[|\]$/g, '');
      tunnel(host, port || (secure ? 443 : 80), (error, socket) => {
        if (error || !secure) return done(error, socket);
        const name = servername || (net.isIP(host) ? undefined : host);
        const wrapped = tls.connect({ socket, host, servername: name, ALPNProtocols: ['http/1.1'] });
        const failed = (error) => done(error);
        wrapped.once('error', failed).once('secureConnect', () => done(null, wrapped.off('error', failed)));
      });
    },
  });
  if (pool === newer) globalThis[older] = wrapper === constructor ? globalThis[newer] : new wrapper(globalThis[newer]);
}

try {
  redirectFetch();
} catch (error) {
  // These are Node's internals, and a change to them must not stop the service.
  process.emitWarning(`reprise does not see the calls of fetch: ${error.message}`);
}
