import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { closeSync, existsSync, openSync, readFileSync } from 'node:fs';
import Database from 'better-sqlite3';
import { expect, onTestFinished, test } from 'vitest';
import { runBuiltCli } from '../helpers/built-cli.ts';
import { createTelegramDeployment, startTelegramHarness } from '../helpers/telegram-deployment.ts';

/** From util-linux. It limits the size of a running process's files, and needs no privileges. */
const PRLIMIT = 'prlimit';
const canLimitFiles = spawnSync(PRLIMIT, ['--version']).status === 0;

test.runIf(canLimitFiles)('a full disk leaves messages unacknowledged, and they are answered afterwards', async () => {
  const { bot, model, start, acknowledged } = await createTelegramDeployment();
  const foyer = await start();
  const limitFiles = (bytes) => execFileSync(PRLIMIT, [`--pid=${foyer.child.pid}`, `--fsize=${bytes}:`]);
  model.hold();
  bot.say(501, 'before');
  await acknowledged();
  await expect.poll(() => model.requests.length).toBe(1);

  limitFiles(0);
  model.release();
  bot.say(501, 'during');
  bot.say(502, 'a stranger');
  expect((await foyer.waitForLog('the account is unhealthy')).error).toMatch(/store is unavailable/);
  await foyer.waitForLog('a write is waiting for the store');
  expect(bot.updates.pending).toHaveLength(2);
  expect(bot.sent).toEqual([]);

  limitFiles('unlimited');
  await expect.poll(() => bot.textsIn(501)).toEqual(['You said: before', 'You said: during']);
  await expect.poll(() => bot.textsIn(502)).toEqual(['You said: a stranger']);
  // The answer that was ready when the disk filled was kept, without a second model call.
  expect(model.requests).toHaveLength(3);
});

test.runIf(existsSync('/dev/full'))('a log that cannot be written does not stop the server', async () => {
  const { at, ask } = await createTelegramDeployment();
  const full = openSync('/dev/full', 'w');
  const main = new URL('../../dist/bin/foyer.cjs', import.meta.url).pathname;
  const child = spawn(process.execPath, [main, 'start'], {
    cwd: at.directory,
    env: at.env,
    stdio: ['ignore', 'ignore', full],
  });
  closeSync(full);
  onTestFinished(() => void child.kill('SIGKILL'));
  expect(await ask(501, 'one')).toBe('You said: one');
  expect(await ask(501, 'two')).toBe('You said: two');
});

test('a locked database leaves messages unacknowledged, and they are answered afterwards', async () => {
  const { bot, foyer, ask } = await startTelegramHarness();
  await ask(501, 'before');
  await foyer.idle();
  const other = new Database(foyer.deployment.database);
  onTestFinished(() => void other.close());
  other.exec('begin immediate');
  bot.say(501, 'during');
  bot.say(501, 'and again');
  await expect
    .poll(() => foyer.server.runtime.getHealth().telegram)
    .toMatchObject({ reason: expect.stringContaining('locked') });
  expect(bot.updates.pending).toHaveLength(2);

  other.exec('commit');
  await expect.poll(() => bot.textsIn(501)).toEqual(['You said: before', 'You said: during', 'You said: and again']);
});

test('a database from a newer version is refused untouched', async () => {
  const { at, bot, runCliJson: cli } = await createTelegramDeployment();
  await cli('identity list');
  const database = new Database(at.database);
  database.exec("insert into migrations values ('999-future', 0); pragma journal_mode = delete");
  database.close();
  const before = readFileSync(at.database);

  const { code, stderr } = await runBuiltCli(at, 'start');
  expect(code).toBe(1);
  expect(stderr).toMatch(/newer Foyer.*999-future.*upgrade/);
  expect(readFileSync(at.database).equals(before)).toBe(true);
  expect(bot.calls).toEqual([]);
});
