// scripts/check-package.js compiles and runs this in a project that has installed Foyer, and nothing of the checkout.
import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { test } from 'node:test';
import { createFoyer, defineTool, type Platform, z } from 'foyer';
import { discord } from 'foyer/discord';
import { onebot } from 'foyer/onebot';
import { qq } from 'foyer/qq';
import { slack } from 'foyer/slack';
import { telegram } from 'foyer/telegram';
import { eventually, ModelServer, TelegramServer, TestBot } from 'foyer/testing';
import { wechat } from 'foyer/wechat';
import { wechaty } from 'foyer/wechaty';

const FOYER = 'node_modules/.bin/foyer';
const env = { PATH: process.env.PATH, HOME: process.cwd() };
const inMemory = { identity: { profiles: { backend: 'memory' } }, gateway: { port: 0 } };

async function assertServesConsole(url: string | undefined): Promise<void> {
  const page = await fetch(`${url}/console/`);
  const script = /<script[^>]* src="([^"]+)"/.exec(await page.text())?.[1];
  assert.ok(script, 'The console has no script');
  assert.match((await fetch(new URL(script, page.url))).headers.get('content-type') ?? '', /javascript/);
}

test('the command reads a PDF, answers from it on Telegram, and serves the console', async (t) => {
  const [platform, model] = [await TelegramServer.start(), await ModelServer.start()];
  t.after(() => Promise.all([platform.close(), model.close()]));
  const bot = platform.bot();
  writeFileSync(
    'config.toml',
    `default_model = "m1"
    gateway.port = 0
    providers.local = { type = "compatible", api_url = "${model.url}" }
    channels.telegram = { bot_token = "${bot.token}", api_url = "${platform.url}" }`,
  );
  execFileSync(FOYER, ['knowledge', 'add', 'default', 'hours.pdf', '--public'], { env });

  const foyer = spawn(FOYER, ['start'], { env });
  t.after(() => foyer.kill('SIGKILL'));
  let log = '';
  foyer.stderr.on('data', (text) => {
    log += text;
  });
  model.queue({ toolCalls: [{ name: 'knowledge_search', arguments: { query: 'shop' } }] });
  model.respond = ({ messages }) => messages.at(-1)?.content ?? '';
  bot.say(501, 'When do you open?');
  await eventually(() => assert.match(bot.textsIn(501).join(), /The shop opens at nine/, log));
  await assertServesConsole(await eventually(() => /"gateway":"([^"]+)"/.exec(log)?.[1] ?? assert.fail(log)));
  foyer.kill('SIGTERM');
  assert.deepEqual(await once(foyer, 'exit'), [0, null]);
});

test('the library serves the console, and each platform has its subpath', async (t) => {
  const platforms: Record<string, Platform> = { telegram, discord, slack, qq, onebot, wechat, wechaty };
  const foyer = await createFoyer({ config: inMemory, env, platforms, log() {} });
  t.after(foyer.stop);
  await assertServesConsole((await foyer.start()).url);
});

test('the test kit runs a tool', async (t) => {
  const double = defineTool({
    name: 'double',
    description: 'Doubles a number',
    input: z.object({ n: z.number() }),
    run: ({ n }, { context }) => `${2 * n} for ${context.workspaceId}`,
  });
  const bot = await TestBot.start({ tools: [double] });
  t.after(() => bot.close());
  bot.model.queue({ toolCalls: [{ name: 'double', arguments: { n: 21 } }] });
  bot.model.respond = ({ messages }) => messages.at(-1)?.content ?? '';
  assert.equal(await (await bot.user('ana', { workspace: 'acme' })).say('Double it'), '42 for acme');
});
