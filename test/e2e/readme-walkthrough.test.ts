import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { runBuiltCli } from '../helpers/built-cli.ts';
import { createTelegramDeployment } from '../helpers/telegram-deployment.ts';

const README = readFileSync(new URL('../../README.md', import.meta.url), 'utf8');
const SHELL = [...README.matchAll(/^```sh\n(.*?)^```/gms)].map(([, code]) => code).join('');
const [OPERATOR, OWNER, STAFF, STRANGER] = [501, 502, 503, 504];
const [OFFICE, LOBBY] = [-100, -200];

/** The chat command, which the README must show in just this form. */
function requireInReadme(command) {
  expect(README).toContain(`\`${command}\``);
  return command;
}

const joinLineIn = (text) => text.match(/\/join \w+/)[0];

test("the README's commands take a client from set-up to invoice and removal", async () => {
  const { at, bot, model, ask, start } = await createTelegramDeployment();
  const unused = new Set([...SHELL.matchAll(/npx foyer ([^#\n]*)/g)].map(([, command]) => command));
  /** Runs the README's command that starts with these words, for the current month. */
  async function run(opening) {
    const command = [...unused].find((each) => each.startsWith(opening));
    expect(command, `npx foyer ${opening} in the README`).toBeDefined();
    unused.delete(command);
    const words = command
      .replace(/(?<=--month )\S+/, new Date().toISOString().slice(0, 7))
      .match(/"[^"]*"|\S+/g)
      .map((word) => word.replaceAll('"', ''));
    const result = await runBuiltCli(at, words);
    expect(result.code, result.stderr).toBe(0);
    return result.stdout;
  }

  const server = await start();
  await expect.poll(() => server.stdout).toContain('/join');
  expect(await ask(OPERATOR, joinLineIn(server.stdout))).toContain('default, as Owner');
  expect(await ask(OPERATOR, requireInReadme('/help'))).toContain('/bind');

  await run('workspace create');
  await run('workspace config');
  expect(await ask(OWNER, joinLineIn(await run('workspace invite')))).toContain('acme (ACME Corp), as Owner');
  expect(await ask(STAFF, joinLineIn(await ask(OWNER, requireInReadme('/invite'))))).toContain('as Member');
  await ask(OWNER, requireInReadme('/assign USER admin').replace('USER', `telegram:${STAFF}`));
  expect(await ask(OWNER, requireInReadme('/users'))).toContain(`telegram:${STAFF} – Admin`);
  expect(await ask(STAFF, requireInReadme('/tools'))).toContain('memory_store: allow');
  expect(await ask(STAFF, requireInReadme('/audit'))).toContain('member -> admin');

  bot.admins.set(OFFICE, [OWNER]).set(LOBBY, [OWNER]);
  await ask(OWNER, requireInReadme('/bind acme'), { chat: OFFICE });
  await ask(OWNER, requireInReadme('/bind acme invite'), { chat: LOBBY });
  expect(await ask(STAFF, '/whoami', { chat: OFFICE })).toContain('Workspace: acme');
  expect(await ask(STRANGER, '@foyer_bot hello', { chat: LOBBY })).toContain('invitation only');
  expect(await ask(STRANGER, '/whoami')).toContain('Workspace: default');

  model.queue({ text: 'Done.', usage: { inputTokens: 1200, outputTokens: 34 } });
  await ask(STAFF, 'Draft the offer');
  expect(await ask(STAFF, requireInReadme('/usage all'))).toContain('1,234 / 1,000,000 tokens');
  expect(await run('isolation check')).toContain('No leak was found');

  await run('backup');
  await ask(STAFF, '/remember something after the backup');
  expect(await ask(STAFF, '/memories')).toContain('after the backup');
  await server.sendSignal('SIGTERM');
  await run('restore');
  await start();
  expect(await ask(STAFF, '/memories')).toBe('There is nothing to show.');

  expect(await run('usage')).toContain(`\nacme,telegram:${STAFF},1,1200,34,`);
  await run('workspace delete');
  expect(await ask(STAFF, 'Anyone there?')).toContain('Choose another');
  expect([...unused]).toEqual([]);
});
