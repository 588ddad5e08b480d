import { readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { createTempDeployment, registerCleanup, startFoyerProcess, startHarness } from '../../helpers/fixtures.ts';
import { MockWechatyClient } from '../../wechaty/mock-client.ts';

const ROOT = join(import.meta.dirname, '../../..');

test('a default install lacks Wechaty, and configuring it gives the command', async () => {
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  expect(Object.keys(packages).filter((path) => path.includes('wechaty'))).toEqual([]);
  const deployment = createTempDeployment();
  deployment.configure({ channels: { wechaty: { puppet: 'wechaty-puppet-mock' } } });
  const { code, stderr } = await startFoyerProcess(deployment).ended;
  expect(code).not.toBe(0);
  expect(stderr).toContain('npm install wechaty wechaty-puppet-mock');
});

test('Wechaty is found in the working directory, and Foyer still ends on SIGTERM', async () => {
  const deployment = createTempDeployment();
  symlinkSync(join(ROOT, 'test/wechaty/node_modules'), join(deployment.directory, 'node_modules'));
  const client = await registerCleanup(MockWechatyClient.start());
  deployment.configure({ channels: { wechaty: { puppet: 'wechaty-puppet-mock' }, remote: client.getAccountConfig() } });
  const foyer = startFoyerProcess(deployment);
  await foyer.waitForLog('the account is healthy');
  expect(await foyer.sendSignal('SIGTERM')).toMatchObject({ code: 0 });
});

test("Wechaty's debugging handlers cannot swallow a crash", async () => {
  const deployment = createTempDeployment();
  deployment.env.WECHATY_LOG = 'verbose';
  deployment.configure({
    channels: { wechaty: (await registerCleanup(MockWechatyClient.start())).getAccountConfig() },
  });
  const crash = deployment.write('crash.cjs', "process.on('SIGUSR2', () => { throw new Error('planted crash'); });");
  const foyer = startFoyerProcess(deployment, ['--require', crash]);
  await foyer.waitForLog('the account is healthy');
  const { code, stdout, stderr } = await foyer.sendSignal('SIGUSR2');
  expect(stdout + stderr).toContain('registering process.on');
  expect(code).toBe(1);
  expect(stderr).toEqual(expect.stringContaining('planted crash'));
});

test('the Official Account puppet is rejected with the reason and the alternative', async () => {
  const channels = { wechaty: { puppet: 'wechaty-puppet-official-account' } };
  await expect(startHarness({ config: { channels } })).rejects.toThrow(/checks no signature.*type = "wechat"/);
});
