import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { DiscordServer } from '../../../testing/discord/server.ts';
import { OneBotServer } from '../../../testing/onebot/server.ts';
import { QqServer } from '../../../testing/qq/server.ts';
import { SlackServer } from '../../../testing/slack/server.ts';
import { TelegramServer } from '../../../testing/telegram/server.ts';
import { WechatServer } from '../../../testing/wechat/server.ts';
import { createTempDeployment, registerCleanup } from '../../helpers/fixtures.ts';
import { runDoctor } from '../cli/helpers.ts';

function diagnoseAccounts(channels, flags = []) {
  const deployment = createTempDeployment();
  deployment.configure({ channels });
  return runDoctor(deployment, ...flags);
}

test('Telegram: a bad token, privacy mode, and a foreign or failing webhook are named, and no update is taken', async () => {
  const server = await registerCleanup(TelegramServer.start());
  const [validBot, privacyBot, foreignWebhookBot, failingBot] = [1, 2, 3, 4].map((id) =>
    server.bot(`${id}:SECRET_${id}`, { privacyMode: id === 2 }),
  );
  const webhook_url = `${server.url}/channels/failing`;
  foreignWebhookBot.updates.webhook = { url: 'https://other.example/SECRET_path' };
  failingBot.updates.webhook = { url: webhook_url, lastError: { date: 1, message: 'Connection refused' } };
  for (const bot of [validBot, failingBot]) bot.say(501, 'waiting');
  const buildAccount = (bot_token, overrides = {}) => ({
    type: 'telegram',
    api_url: server.url,
    bot_token,
    ...overrides,
  });
  const report = await diagnoseAccounts({
    bad: buildAccount('9:SECRET_wrong'),
    good: buildAccount(validBot.token, { mention_only: false }),
    restricted: buildAccount(privacyBot.token, { mention_only: false }),
    taken: buildAccount(foreignWebhookBot.token),
    failing: buildAccount(failingBot.token, { webhook_url }),
  });
  expect(report.code).toBe(1);
  expect(report.getFindings('channels.bad')).toMatch(/^failed .*@BotFather/);
  expect(report.getFindings('channels.good')).toMatch(/^ok .*@foyer_bot\nok [^\n]*$/);
  expect(report.getFindings('channels.restricted')).toMatch(/warning Privacy mode.*setprivacy/);
  expect(report.getFindings('channels.taken')).toMatch(/failed .*other\.example.*deleteWebhook/);
  expect(report.getFindings('channels.failing')).toMatch(/failed .*Connection refused; 1 waiting/);
  expect(report.output).not.toContain('SECRET');
  for (const bot of [validBot, foreignWebhookBot, failingBot]) {
    expect(bot.calls.map(({ method }) => method)).toEqual(['getMe', 'getWebhookInfo']);
  }
});

test('a check that hangs times out, and the other checks still run', async () => {
  const server = await registerCleanup(TelegramServer.start());
  const bot = server.bot();
  bot.fail('getWebhookInfo', 'hang');
  const report = await diagnoseAccounts({ telegram: { api_url: server.url, bot_token: bot.token } }, [
    '--timeout',
    '1',
  ]);
  expect(report.getFindings('channels.telegram')).toMatch(/failed No response within 1 s\. Check the network/);
  expect(report.getFindings('config')).toMatch(/^ok/);
});

test('Discord: the intent is needed only without mention_only, and no session is opened', async () => {
  const server = await registerCleanup(DiscordServer.start());
  const buildAccount = (bot_token, mention_only) => ({ type: 'discord', api_url: server.url, bot_token, mention_only });
  for (const name of ['mentions', 'restricted', 'all']) server.bot(`${name}.token`).messageContent = name === 'all';
  const report = await diagnoseAccounts({
    bad: buildAccount('wrong.token', true),
    mentions: buildAccount('mentions.token', true),
    restricted: buildAccount('restricted.token', false),
    all: buildAccount('all.token', false),
  });
  expect(report.failures).toEqual(['channels.bad', 'channels.restricted']);
  expect(report.getFindings('channels.bad')).toContain('Reset Token');
  expect(report.getFindings('channels.restricted')).toContain('Privileged Gateway Intents');
  expect(server.bot('all.token').logins).toBe(0);
});

test("Slack: each of the manifest's scopes is required, and both tokens are tried", async () => {
  const manifest = readFileSync(new URL('../../../docs/slack-manifest.yaml', import.meta.url), 'utf8');
  const scopes = /bot:\n(.*)\nsettings:/s.exec(manifest)[1].match(/[a-z_:]+/g);
  const server = await registerCleanup(SlackServer.start());
  const report = await diagnoseAccounts({
    good: server.account(server.app({ scopes })),
    bare: server.account(server.app({ scopes: ['pins:read'] }), 'http'),
    bad: { ...server.account(server.app()), bot_token: 'xoxb-wrong', app_token: 'xapp-wrong' },
  });
  expect(report.getFindings('channels.good')).toMatch(/^ok .*\nok .*\nok .*Socket Mode$/);
  expect(report.getFindings('channels.bare')).toContain(`failed It lacks the scopes ${scopes.join(', ')}.`);
  expect(report.getFindings('channels.bare')).toContain(
    'Without channels:history and the bot event message.channels, group context and follow-ups in public channels are hidden.',
  );
  expect(report.getFindings('channels.bad')).toMatch(/^failed .*bot_token is wrong.*\nfailed .*app_token is wrong/);
});

test('QQ, OneBot, WeChat and Wechaty: each failure names its fix', async () => {
  const qq = await registerCleanup(QqServer.start());
  const [online, offline] = [await registerCleanup(OneBotServer.start()), await registerCleanup(OneBotServer.start())];
  const [wechat, ipRestricted] = [
    await registerCleanup(WechatServer.start()),
    await registerCleanup(WechatServer.start()),
  ];
  offline.online = false;
  ipRestricted.callerAllowed = false;
  const report = await diagnoseAccounts({
    qq: qq.account(qq.bot()),
    'qq-bad': { ...qq.account(qq.bot()), app_secret: 'wrong-secret' },
    onebot: online.account,
    'onebot-bad': { ...online.account, access_token: 'wrong-token' },
    'onebot-out': offline.account,
    wechat: wechat.account().config,
    unverified: wechat.account({ verified: false }).config,
    'ip-restricted': ipRestricted.account().config,
    wechaty: { puppet: 'wechaty-puppet-absent' },
  });
  for (const name of ['qq', 'onebot', 'wechat'])
    expect(report.getFindings(`channels.${name}`)).toMatch(/^(ok .*\n?)+$/);
  expect(report.getFindings('channels.qq-bad')).toMatch(/^failed .*Check app_id and app_secret/);
  expect(report.getFindings('channels.onebot-bad')).toMatch(/^failed .*access_token/);
  expect(report.getFindings('channels.onebot-out')).toMatch(/^failed .*Log it in again/);
  expect(report.getFindings('channels.unverified')).toMatch(/warning .*one reply/);
  expect(report.getFindings('channels.ip-restricted')).toMatch(/^failed .*allow-list: 127\.0\.0\.1\. Add the address/);
  expect(report.getFindings('channels.wechaty')).toMatch(/^failed .*npm install .*wechaty-puppet-absent/);
  await expect.poll(() => online.connections).toBe(0);
});
