import { expect, test } from 'vitest';
import { createScriptedPlatform } from '../../../adapters/scripted/adapter.ts';
import { createFoyer } from '../../../app/index.ts';
import { checkIsolation } from '../../../testing/index.ts';
import { runBuiltCli } from '../../helpers/built-cli.ts';
import { createTempDeployment } from '../../helpers/fixtures.ts';

function createCustomDeployment(type = 'x-sms') {
  const deployment = createTempDeployment();
  deployment.configure({ channels: { acme: { type, bot: 'one', workspace: 'acme' }, shared: { type, bot: 'two' } } });
  return { deployment, options: { config: `${deployment.directory}/config.toml`, env: deployment.env } };
}

test("the command manages a deployment whose file uses a program's own type", async () => {
  const { deployment, options } = createCustomDeployment();
  const foyer = await createFoyer({ ...options, platforms: { 'x-sms': createScriptedPlatform('x-sms', () => {}) } });
  await foyer.manage('identity.assign', { workspace: 'acme', user: 'x-sms:+1', role: 'admin' });
  await foyer.stop();
  expect((await runBuiltCli(deployment, 'identity list')).stdout).toMatch(/x-sms:\+1 .*acme +admin/);
  expect((await runBuiltCli(deployment, 'workspace info acme')).stdout).toMatch(/pinned_accounts +acme/);
});

test('doctor warns about an account of a custom type, and start refuses to run it', async () => {
  const { deployment } = createCustomDeployment();
  const [doctor, start] = [await runBuiltCli(deployment, 'doctor'), await runBuiltCli(deployment, 'start')];
  expect(doctor).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/warning +channels.acme +It was not checked/),
  });
  expect(start).toMatchObject({ code: 1, stderr: expect.stringContaining('start that program instead') });
});

test('the isolation check accepts a config file with a custom type', async () => {
  expect((await checkIsolation(createCustomDeployment().options)).ok).toBe(true);
});

test('a misspelt type is still refused', async () => {
  expect((await runBuiltCli(createCustomDeployment('telegarm').deployment, 'identity list')).stderr).toContain(
    'Did you mean "telegram"?',
  );
});
