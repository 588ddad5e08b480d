import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { ToolError } from '../../../../core/contracts/tool.ts';
import { isPublicAddress } from '../../../../core/tools/http-fetch/network.ts';
import { createHttpFetchTool } from '../../../../core/tools/http-fetch/tool.ts';
import { type LoopbackHandler, listenOnLoopback } from '../../../../testing/shared/loopback.ts';
import { mockTimeout } from '../../../adapters/shared/mock-timeout.ts';
import { registerCleanup } from '../../../helpers/fixtures.ts';
import { buildPage, buildPdf } from '../../text/documents/sample-files.ts';
import { runTool } from './run-tool.ts';

test('isPublicAddress accepts only public addresses', () => {
  const privateAddresses =
    `0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.1 169.254.169.254 168.63.129.16 172.31.0.1 192.0.0.192
    192.168.1.1 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 ::7f00:1 ::ffff:10.0.0.1 ::ffff:a9fe:a9fe ::ffff:0:a00:1
    64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1 fd00:ec2::254 fe80::1%eth0 fec0::1 ff02::1
    010.0.0.1 localhost`.split(/\s+/);
  expect(privateAddresses.filter(isPublicAddress)).toEqual([]);
  const publicAddresses = ['8.8.8.8', '172.32.0.1', '2606:4700::1111', '::ffff:8.8.8.8', '64:ff9b::808:808'];
  expect(publicAddresses.filter(isPublicAddress)).toEqual(publicAddresses);
});

describe('with the default address policy and a recording connector', () => {
  function createRecordingTool(...answers: string[][]) {
    const connections: string[][] = [];
    const tool = createHttpFetchTool({
      resolveHostname: async () => answers.shift() ?? [],
      createConnector: (addresses) => (_, done) => {
        connections.push(addresses);
        done(new Error('recorded'), null);
      },
    });
    return { connections, fetch: (url: string) => runTool(tool, { url }) };
  }

  test.each([
    ...['2130706433', '0x7f.1', '0177.0.0.1', '127.1', '①②⑦.0.0.1', '169.254.169.254.', '0'],
    ...['[::1]', '[::ffff:169.254.169.254]', '[64:ff9b::10.0.0.1]', '[2002:7f00:1::]'],
  ])('%s is refused without a connection', async (host) => {
    const { fetch, connections } = createRecordingTool(['8.8.8.8']);
    await expect(fetch(`http://${host}/`)).rejects.toThrow(/not a public address/);
    expect(connections).toEqual([]);
  });

  test('a hostname with any private address gets the same error as an unknown hostname', async () => {
    const { fetch, connections } = createRecordingTool(['8.8.8.8', 'fd00::1'], []);
    const expectedMessage = await fetch('https://site.test/').catch((error) => error.message);
    await expect(fetch('https://site.test/')).rejects.toThrow(new ToolError(expectedMessage));
    expect(connections).toEqual([]);
  });

  test('a name that rebinds is connected only to the addresses that were checked', async () => {
    const { fetch, connections } = createRecordingTool(['8.8.8.8'], ['10.0.0.1']);
    await expect(fetch('http://site.test/')).rejects.toThrow(/could not be reached/);
    await expect(fetch('http://site.test/')).rejects.toThrow(/not a public address/);
    expect(connections).toEqual([['8.8.8.8']]);
  });

  test.each([
    ['ftp://site.test/', /http:\/\/ or https/],
    ['data:text/plain,hi', /http:\/\/ or https/],
    ['site.test', /full URL/],
    ['http://me:pw@site.test/', /user name or password/],
  ])('%s is refused', async (url, message) => {
    await expect(createRecordingTool().fetch(url)).rejects.toThrow(message);
  });
});

describe('against a loopback site', () => {
  /** Only `site.test` resolves, and only loopback is allowed. */
  async function startSite(handler: LoopbackHandler) {
    const { port } = new URL((await registerCleanup(listenOnLoopback(handler))).url);
    const network = {
      resolveHostname: async (name: string) => (name === 'site.test' ? ['127.0.0.1'] : []),
      isAddressAllowed: (address: string) => address === '127.0.0.1',
    };
    const origin = `http://site.test:${port}`;
    const tool = createHttpFetchTool(network);
    return {
      origin,
      fetch: (path = '/', signal?: AbortSignal) => runTool(tool, { url: origin + path }, signal),
    };
  }
  const serveContent = (type: string, body: Buffer | string, headers = {}) =>
    startSite((_, response) => void response.writeHead(200, { 'content-type': type, ...headers }).end(body));

  test('the default address policy refuses a loopback address', async () => {
    let requestCount = 0;
    const { url } = await registerCleanup(listenOnLoopback((_, response) => void response.end(String(++requestCount))));
    await expect(runTool(createHttpFetchTool(), { url })).rejects.toThrow(/not a public address/);
    expect(requestCount).toBe(0);
  });

  test('a page becomes text, in the charset that its markup declares', async () => {
    const html = `<head><meta charset="euc-kr"><title>T</title><style>p{}</style></head><body><h1>\xc7\xd1\xb1\xdb</h1>
      <script>hidden()</script><p>A &amp; <a href="b">B</a></p></body>`;
    const { fetch, origin } = await serveContent('text/html', Buffer.from(html, 'latin1'));
    expect(await fetch('/a/')).toBe(`# 한글\n\nA & B [${origin}/a/b]`);
  });

  test('compressed text is read in the charset of its header', async () => {
    const body = gzipSync(Buffer.from('d6d0cec4', 'hex'));
    const { fetch } = await serveContent('text/plain; charset="GBK"', body, { 'content-encoding': 'gzip' });
    expect(await fetch()).toBe('中文');
  });

  test('windows-1252 keeps its punctuation', async () => {
    const { fetch } = await serveContent('text/plain; charset=windows-1252', Buffer.from('93803594', 'hex'));
    expect(await fetch()).toBe('“€5”');
  });

  test('a PDF is read', async () => {
    expect(await (await serveContent('application/pdf', buildPdf([buildPage('(Report)')]))).fetch()).toBe('Report');
  });

  test.each([
    ['image/png', 'x', {}, /image\/png/],
    ['text/plain; charset=nonsense', 'x', {}, /character set/],
    ['application/octet-stream', Buffer.from([255, 0]), {}, /not UTF-8/],
    ['text/plain', gzipSync(Buffer.alloc(6 * 2 ** 20)), { 'content-encoding': 'gzip' }, /limit of 5 MiB/],
    ['text/html', '<div>'.repeat(20_000), {}, /too much time or memory/],
  ])('unreadable %s fails with a ToolError that names the cause', async (type, body, headers, message) => {
    const error = await (await serveContent(type, body, headers)).fetch().catch((error) => error);
    expect(error).toBeInstanceOf(ToolError);
    expect(error.message).toMatch(message);
  });

  test('a redirect is followed without cookies or ids, and only to a valid target', async () => {
    const receivedHeaders: unknown[] = [];
    const { fetch } = await startSite((request, response) => {
      receivedHeaders.push(request.headers);
      const location = {
        '/': '/end',
        '/loop': '/loop',
        '/away': 'http://inside.test/',
        '/ftp': 'ftp://site.test/',
      }[request.url ?? ''];
      if (location) response.writeHead(302, { location, 'set-cookie': 'a=b' }).end();
      else response.writeHead(request.url === '/end' ? 200 : 404).end('arrived');
    });
    expect(await fetch()).toBe('arrived');
    expect(receivedHeaders).toHaveLength(2);
    expect(JSON.stringify(receivedHeaders)).not.toMatch(/cookie|PRIVATE-ID|referer/);
    await expect(fetch('/away')).rejects.toThrow(/inside.test is unknown or not a public/);
    await expect(fetch('/ftp')).rejects.toThrow(/redirects to must be/);
    await expect(fetch('/loop')).rejects.toThrow(/more than 5 times/);
    await expect(fetch('/missing')).rejects.toThrow(/status 404/);
  });

  test("a body that never ends is aborted by the timeout or by the caller's signal", async () => {
    let openCount = 0;
    const fireTimeout = mockTimeout(20_000);
    const { fetch } = await startSite((_, response) => {
      openCount += 1;
      response.on('close', () => openCount--).write('a');
    });
    const controller = new AbortController();
    const [timedOut, stopped] = [fetch(), fetch('/', controller.signal)].map((call) =>
      call.catch((error) => error.message),
    );
    await expect.poll(() => openCount).toBe(2);
    controller.abort(new Error('stopped'));
    expect(await stopped).toBe('stopped');
    fireTimeout();
    expect(await timedOut).toMatch(/within 20 seconds/);
    await expect.poll(() => openCount).toBe(0);
  });
});
