import { readFileSync } from 'node:fs';
import { getCACertificates, setDefaultCACertificates } from 'node:tls';
import { getGlobalDispatcher } from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { qq } from '../../adapters/qq/platform.ts';
import { HttpClient } from '../../adapters/shared/http-client.ts';
import { JsonSocket } from '../../adapters/shared/json-socket.ts';
import { wechat } from '../../adapters/wechat/platform.ts';
import { createFoyer } from '../../app/index.ts';
import { systemClock } from '../../core/common/clock.ts';
import { describeError } from '../../core/common/errors.ts';
import { readProxySettings } from '../../core/common/proxy.ts';
import { loadConfig } from '../../core/config/config.ts';
import { createHttpFetchTool } from '../../core/tools/http-fetch/tool.ts';
import { ModelServer } from '../../testing/model/server.ts';
import { OneBotServer } from '../../testing/onebot/server.ts';
import { QqServer } from '../../testing/qq/server.ts';
import { listenOnLoopback } from '../../testing/shared/loopback.ts';
import { createModelConfig } from '../../testing/temp-deployment.ts';
import { createStandaloneAdapter } from '../adapters/standalone-adapter.ts';
import { wechatDriver } from '../contracts/wechat-driver.ts';
import { runTool } from '../core/tools/http-fetch/run-tool.ts';
import { createTempDeployment, registerCleanup } from '../helpers/fixtures.ts';
import { PROXY_PASSWORD, startProxy } from './proxy-server.ts';
import { createCertificates, listenWithTls } from './tls-server.ts';

const loadWithEnv = (env) => loadConfig({ directory: '.', data: {}, env }, {});
const parseProxy = (env) => readProxySettings(env, []);
const getHost = (url) => new URL(url).host;

describe('settings', () => {
  test.each([
    [{ HTTPS_PROXY: ' ', NO_PROXY: 'a' }, undefined],
    [{ HTTPS_PROXY: 'a:3128' }, { httpProxy: '', httpsProxy: 'http://a:3128/' }],
    [{ HTTP_PROXY: 'http://a' }, { httpProxy: 'http://a/', httpsProxy: 'http://a/' }],
    [
      { https_proxy: 'https://a', HTTPS_PROXY: 'http://b', no_proxy: 'c' },
      { httpProxy: '', httpsProxy: 'https://a/', noProxy: 'c' },
    ],
  ])('%j is parsed', (env, expected) => {
    expect(loadWithEnv(env).proxy).toEqual(expected && { noProxy: 'localhost,127.0.0.1,[::1]', ...expected });
  });

  test.each(['http://u:CANARY@', 'socks5://u:CANARY@a:1', 'http://u:CANARY%@a', 'http://u:12/CANARY@a'])(
    '%s is rejected by variable name, without its value',
    (value) => {
      expect(() => loadWithEnv({ https_proxy: value })).toThrow(/https_proxy: must be an http:\/\/ or https:/);
      expect(() => loadWithEnv({ https_proxy: value })).not.toThrow(/CANARY/);
    },
  );

  test('the password is a secret in its encoded, decoded and header forms', () => {
    expect(loadWithEnv({ HTTPS_PROXY: 'http://u:pass%40word@a' }).secrets).toEqual(
      expect.arrayContaining(['pass%40word', 'pass@word', btoa('u:pass@word')]),
    );
  });
});

describe('routing', () => {
  test.each([
    ['an unset NO_PROXY exempts loopback', (url) => ({ HTTP_PROXY: url }), 0],
    ['NO_PROXY replaces the default', (url) => ({ HTTP_PROXY: url, NO_PROXY: 'exempt.test' }), 1],
    ['process.env is ignored when another env is given', (url) => ({ HTTPS_PROXY: url, NO_PROXY: 'exempt.test' }), 0],
  ])('%s', async (_, createEnv, proxiedCount) => {
    const proxy = await registerCleanup(startProxy());
    const { url } = await registerCleanup(listenOnLoopback((_, response) => void response.end('1')));
    vi.stubEnv('http_proxy', proxy.url);
    const answer = await new HttpClient('Peer', parseProxy(createEnv(proxy.url))).call(url, { purpose: 'ask' });
    expect(answer.body).toBe(1);
    expect(proxy.targets).toHaveLength(proxiedCount);
  });

  test('the library proxies OneBot and its provider, and leaves the global dispatcher alone', async () => {
    const [proxy, model, onebot] = await Promise.all(
      [startProxy(), ModelServer.start(), OneBotServer.start()].map(registerCleanup),
    );
    const globalDispatcher = getGlobalDispatcher();
    const config = {
      ...createModelConfig(model),
      identity: { profiles: { backend: 'memory' } },
      gateway: { port: 0 },
      log: { level: 'silent' },
      channels: { onebot: onebot.account },
    };
    const foyer = await createFoyer({ config, env: proxy.env });
    onTestFinished(() => foyer.stop());
    await foyer.start();
    await expect.poll(() => onebot.connections).toBe(1);
    onebot.say(20001, 'hello');
    await expect.poll(() => model.requests).toHaveLength(1);
    expect(proxy.targets).toEqual([getHost(onebot.account.url), getHost(model.url)]);
    expect(getGlobalDispatcher()).toBe(globalDispatcher);
  });

  test("QQ's API calls and gateway use the proxy", async () => {
    const [proxy, server] = [await registerCleanup(startProxy()), await registerCleanup(QqServer.start())];
    const { adapter, host } = await createStandaloneAdapter(qq, server.account(server.bot()), {
      proxy: parseProxy(proxy.env),
    });
    await adapter.start(host);
    // The token request, two API calls and the tunnel.
    expect(proxy.targets).toEqual(Array(4).fill(getHost(server.url)));
    expect(proxy.sourcePorts).toHaveLength(1);
  });

  test("WeChat's API calls use the proxy", async () => {
    const [proxy, server] = [await registerCleanup(startProxy()), await registerCleanup(wechatDriver.start())];
    const { type: _, api_url: apiUrl, ...keys } = (await server.addBot()).account;
    const environment = { apiUrl, proxy: parseProxy(proxy.env), clock: systemClock };
    await Array.fromAsync(wechat.diagnose(wechat.keys.parse(keys), environment));
    // The token request and the permission probe.
    expect(proxy.targets).toEqual(Array(2).fill(getHost(apiUrl)));
  });

  test('a WebSocket reports a wrong proxy password as status 407', async () => {
    const proxy = await registerCleanup(startProxy());
    const { url } = await registerCleanup(listenOnLoopback((_, response) => void response.end()));
    const settings = parseProxy({ ...proxy.env, HTTP_PROXY: proxy.url.replace('operator', 'other') });
    const socket = new JsonSocket(url.replace('http', 'ws'), { peer: 'Peer', proxy: settings, onFrame() {} });
    const message = describeError(await socket.ended);
    expect(message).toContain('407');
    expect(message).not.toContain(PROXY_PASSWORD);
  });

  test("a WebSocket reports the status of the server's refusal through a proxy", async () => {
    const proxy = await registerCleanup(startProxy());
    const { url } = await registerCleanup(listenOnLoopback((_, response) => void response.writeHead(401).end('no')));
    const options = { peer: 'Peer', proxy: parseProxy(proxy.env), onFrame() {} };
    expect(await new JsonSocket(url.replace('http', 'ws'), options).ended).toMatchObject({ httpStatus: 401 });
  });
});

describe('http_fetch behind a proxy', () => {
  /** Each lookup takes the next of `dnsAnswers`. Only 127.0.0.1 and 127.0.0.3 count as public. */
  async function createFetcher(...dnsAnswers) {
    const proxy = await registerCleanup(startProxy());
    const tool = createHttpFetchTool({
      proxy: parseProxy(proxy.env),
      resolveHostname: async () => dnsAnswers.shift() ?? [],
      isAddressAllowed: (address) => ['127.0.0.1', '127.0.0.3'].includes(address),
    });
    return { proxy, fetchUrl: (url) => runTool(tool, { url }) };
  }
  const echoHost = (request, response) =>
    void response.setHeader('content-type', 'text/plain').end(request.headers.host);
  const startSite = async (handler = echoHost) => new URL((await registerCleanup(listenOnLoopback(handler))).url).port;

  test('the proxy gets the checked address, so a name that rebinds reaches nothing', async () => {
    const port = await startSite();
    const { proxy, fetchUrl } = await createFetcher(['127.0.0.1'], ['127.0.0.2']);
    expect(await fetchUrl(`http://site.test:${port}/`)).toBe(`site.test:${port}`);
    await expect(fetchUrl(`http://site.test:${port}/`)).rejects.toThrow(/not a public address/);
    expect(proxy.targets).toEqual([`127.0.0.1:${port}`]);
  });

  test.each(['127.0.0.2', '[::1]', 'inside.test', 'exempt.test'])('a redirect to %s is refused', async (host) => {
    const port = await startSite(
      (_, response) => void response.writeHead(302, { location: `http://${host}:${port}/` }).end(),
    );
    const { proxy, fetchUrl } = await createFetcher(['127.0.0.1'], ['127.0.0.2']);
    await expect(fetchUrl(`http://site.test:${port}/`)).rejects.toThrow(/not a public address/);
    expect(proxy.targets).toEqual([`127.0.0.1:${port}`]);
  });

  test('the next address is tried when the proxy cannot reach one', async () => {
    const port = await startSite();
    const { fetchUrl } = await createFetcher(['127.0.0.3', '127.0.0.1']);
    expect(await fetchUrl(`http://site.test:${port}/`)).toBe(`site.test:${port}`);
  });

  test('a name in NO_PROXY is fetched directly', async () => {
    const port = await startSite();
    const { proxy, fetchUrl } = await createFetcher(['127.0.0.1']);
    expect(await fetchUrl(`http://exempt.test:${port}/`)).toBe(`exempt.test:${port}`);
    expect(proxy.targets).toEqual([]);
  });

  test('TLS verifies the hostname, not the address of the tunnel', async () => {
    const certificates = createCertificates(createTempDeployment().directory, 'DNS:site.test,IP:127.0.0.1');
    const defaultCertificates = getCACertificates();
    setDefaultCACertificates([readFileSync(certificates.caPath)]);
    onTestFinished(() => setDefaultCACertificates(defaultCertificates));
    const { port } = new URL((await registerCleanup(listenWithTls(certificates, echoHost))).url);
    const { fetchUrl } = await createFetcher(['127.0.0.1'], ['127.0.0.1']);
    expect(await fetchUrl(`https://site.test:${port}/`)).toBe(`site.test:${port}`);
    await expect(fetchUrl(`https://other.test:${port}/`)).rejects.toThrow(/could not be reached/);
  });
});
