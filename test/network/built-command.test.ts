import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { describe, expect, test } from 'vitest';
import { DiscordServer } from '../../testing/discord/server.ts';
import { ModelServer } from '../../testing/model/server.ts';
import { SlackServer } from '../../testing/slack/server.ts';
import { TelegramServer } from '../../testing/telegram/server.ts';
import { createModelConfig } from '../../testing/temp-deployment.ts';
import { runBuiltCli } from '../helpers/built-cli.ts';
import { createTempDeployment, registerCleanup, startFoyerProcess } from '../helpers/fixtures.ts';
import { startProxy } from './proxy-server.ts';
import { createCertificates, forwardTo, listenWithTls } from './tls-server.ts';

const DISCORD_USER = '1290000000000000123';

async function serveMcp(request, response) {
  if (request.method !== 'POST') return response.writeHead(405).end();
  const server = new McpServer({ name: 'stock', version: '1' });
  server.registerTool('count', {}, () => ({ content: [{ type: 'text', text: 'MCP-RESULT' }] }));
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await server.connect(transport);
  await transport.handleRequest(request, response);
}

/** A deployment whose provider and Telegram account are served over TLS, behind a proxy set in `.env` if `useProxy`. */
async function createDeployment(useProxy) {
  const home = createTempDeployment();
  const certificates = createCertificates(home.directory);
  home.env.NODE_EXTRA_CA_CERTS = certificates.caPath;
  const clientPorts = [];
  const listen = (handler) => listenWithTls(certificates, handler, clientPorts);
  const proxy = await registerCleanup(startProxy());
  if (useProxy) home.write('.env', `https_proxy=${proxy.url}\nNO_PROXY=exempt.test\n`);
  const model = await registerCleanup(ModelServer.start());
  const provider = await registerCleanup(listen(forwardTo(model.url)));
  const providerRequestPorts = [];
  provider.server.on('request', ({ socket }) => providerRequestPorts.push(socket.remotePort));
  const telegramServer = await registerCleanup(TelegramServer.start(listen));
  const telegram = telegramServer.bot();
  home.configure({
    ...createModelConfig({ url: `${provider.url}/v1` }),
    channels: { telegram: { api_url: telegramServer.url, bot_token: telegram.token } },
    delivery: { pace: false },
    log: { level: 'debug' },
  });
  function expectRouting() {
    const directPorts = clientPorts.filter((port) => !proxy.sourcePorts.includes(port));
    expect(clientPorts).not.toEqual([]);
    expect(directPorts, 'source ports of connections that bypassed the proxy').toEqual(useProxy ? [] : clientPorts);
  }
  return { home, listen, proxy, model, providerRequestPorts, telegramServer, telegram, expectRouting };
}

async function addDiscordSlackAndMcp({ home, listen }) {
  const discordServer = await registerCleanup(DiscordServer.start(listen));
  const slackServer = await registerCleanup(SlackServer.start(listen));
  const mcp = await registerCleanup(listen(serveMcp));
  const [discord, slack] = [discordServer.bot(), slackServer.app()];
  home.configure({
    channels: { discord: { api_url: discordServer.url, bot_token: discord.token }, slack: slackServer.account(slack) },
    mcp: { stock: { url: mcp.url, workspaces: ['default'] } },
    security: { tool_policy: { default: 'allow' } },
  });
  return { discord, slack };
}

describe.each([
  ['over TLS', false],
  ['over TLS through a proxy', true],
])('%s', (_, useProxy) => {
  test('Telegram, Discord, Slack and MCP carry messages, downloads, uploads and tool calls', async () => {
    const deployment = await createDeployment(useProxy);
    const { home, model, telegram } = deployment;
    const { discord, slack } = await addDiscordSlackAndMcp(deployment);
    model.respond = ({ raw }) => `Read ${raw.match(/[A-Z]+-FILE|MCP-RESULT/g)?.at(-1)}`;
    const foyer = startFoyerProcess(home);
    await expect.poll(() => discord.calls.map(({ route }) => route)).toContain('PUT /applications/:id/commands');
    await expect.poll(() => slack.deliveries.connected).toBe(true);

    telegram.files.set('F1', Buffer.from('TELEGRAM-FILE'));
    telegram.say(501, 'read', { fields: { document: { file_id: 'F1', file_name: 'a.txt', mime_type: 'text/plain' } } });
    discord.say(DISCORD_USER, 'read', {
      files: [{ name: 'a.txt', type: 'text/plain', content: Buffer.from('DISCORD-FILE') }],
    });
    slack.files.set('F1', { name: 'a.txt', mimetype: 'text/plain', content: Buffer.from('SLACK-FILE') });
    await slack.say('U0ANA', 'read', {
      event: { subtype: 'file_share', files: [{ id: 'F1', name: 'a.txt', mimetype: 'text/plain' }] },
    });
    const discordChat = discord.directChat(DISCORD_USER);
    await expect.poll(() => telegram.textsIn(501)).toEqual(['Read TELEGRAM-FILE']);
    await expect.poll(() => discord.textsIn(discordChat)).toEqual(['Read DISCORD-FILE']);
    await expect.poll(() => slack.textsIn(slack.directChat('U0ANA'))).toEqual(['Read SLACK-FILE']);

    // The next Discord message arrives on a resumed session, which has a URL of its own.
    discord.dropConnection();
    telegram.say(501, '/export');
    discord.say(DISCORD_USER, '/export');
    await slack.say('U0ANA', '/export');
    await expect.poll(() => telegram.sent.at(-1).file?.content).toContain('telegram:501');
    await expect.poll(() => discord.messagesIn(discordChat).at(-1).file?.content).toContain(DISCORD_USER);
    await expect.poll(() => String([...slack.files.values()].at(-1).content)).toContain('U0ANA');

    model.queue({ toolCalls: [{ name: 'stock__count', arguments: {} }] });
    telegram.say(502, 'count');
    await expect.poll(() => telegram.textsIn(502)).toEqual(['Read MCP-RESULT']);

    const { code, stderr } = await foyer.sendSignal('SIGTERM');
    expect(code, stderr).toBe(0);
    expect(stderr).not.toContain('CANARY');
    deployment.expectRouting();
  });

  test("one workspace's open provider streams stall no other workspace, and end on /stop and shutdown", async () => {
    const { home, model, providerRequestPorts, telegramServer, telegram, expectRouting } =
      await createDeployment(useProxy);
    const rival = telegramServer.bot('43:RIVAL_token');
    home.configure({
      workspaces: { rival: {} },
      channels: {
        rival: {
          type: 'telegram',
          workspace: 'rival',
          first_contact: 'member',
          api_url: telegramServer.url,
          bot_token: rival.token,
        },
      },
      limits: { drain_seconds: 1 },
    });
    const streamCount = 20;
    model.respond = ({ lastUserText }) =>
      lastUserText.includes('hang') ? { text: 'An answer that never ends', hang: 2 } : 'A streamed answer';
    const foyer = startFoyerProcess(home);
    for (let user = 1; user <= streamCount; user++) rival.say(user, 'hang');
    await expect.poll(() => model.open).toBe(streamCount);

    telegram.say(501, 'hello');
    await expect.poll(() => telegram.textsIn(501)).toEqual(['A streamed answer']);
    expect(model.requests.at(-1).stream).toBe(true);
    expect(new Set(providerRequestPorts).size, 'connections for the concurrent streams').toBe(streamCount + 1);

    rival.say(1, '/stop');
    await expect.poll(() => model.open).toBe(streamCount - 1);
    const { code, stderr } = await foyer.sendSignal('SIGTERM');
    expect(code, stderr).toBe(0);
    expectRouting();
  });
});

test('doctor names the proxy without its password, and runs its checks through it', async () => {
  const deployment = await createDeployment(true);
  await addDiscordSlackAndMcp(deployment);
  const { code, stdout, stderr } = await runBuiltCli(deployment.home, 'doctor');
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toContain(`HTTPS uses ${deployment.proxy.origin}`);
  expect(stdout).toContain('It answers. Tools: 1');
  expect(stdout + stderr).not.toContain('CANARY');
  deployment.expectRouting();
});

test('a certificate from an untrusted CA is rejected behind a proxy', async () => {
  const { home, telegram } = await createDeployment(true);
  delete home.env.NODE_EXTRA_CA_CERTS;
  expect((await runBuiltCli(home, 'doctor')).stdout).toMatch(/Telegram did not answer getMe: .*certificate/);
  expect(telegram.calls).toEqual([]);
});
