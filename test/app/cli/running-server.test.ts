import { expect, test } from 'vitest';
import { ModelServer } from '../../../testing/model/server.ts';
import { TelegramServer } from '../../../testing/telegram/server.ts';
import { createModelConfig } from '../../../testing/temp-deployment.ts';
import { runBuiltCli } from '../../helpers/built-cli.ts';
import { createTempDeployment, registerCleanup, startFoyerProcess } from '../../helpers/fixtures.ts';
import { extractInviteCode } from '../../helpers/two-tenants.ts';

test('every management command works beside a running server, and applies from its next message', async () => {
  const [model, telegram] = [await registerCleanup(ModelServer.start()), await registerCleanup(TelegramServer.start())];
  const bot = telegram.bot();
  const deployment = createTempDeployment();
  const channels = { telegram: { bot_token: bot.token, api_url: telegram.url, streaming: false } };
  deployment.configure({ ...createModelConfig(model), channels, delivery: { pace: false } });
  const server = startFoyerProcess(deployment);
  await server.waitForLog('started');

  async function runCommand(command, input?) {
    const { code, stdout, stderr } = await runBuiltCli(deployment, command, input);
    expect({ command, code, stderr }).toEqual({ command, code: 0, stderr: '' });
    return stdout;
  }
  async function sendAndWait(user, text, chat = user) {
    const replyCount = bot.textsIn(chat).length;
    bot.say(user, text, { chat });
    await expect.poll(() => bot.textsIn(chat).length).toBeGreaterThan(replyCount);
    return bot.textsIn(chat).at(-1);
  }

  await expect.poll(() => server.stdout).toContain('has no Owner yet');
  expect(await sendAndWait(1, `/join ${extractInviteCode(server.stdout)}`)).toContain('default, as Owner');

  deployment.write('members.csv', 'user_id,role\ntelegram:3,guest');
  await runCommand('workspace create acme --display-name ACME');
  const [invite] = await Promise.all([
    runCommand('workspace invite acme'),
    runCommand('identity assign telegram:2 --workspace acme --role admin'),
    runCommand('identity set telegram:2 --key name --value Mina'),
    runCommand('identity import members.csv --workspace acme'),
    runCommand('workspace bind acme telegram:-5 --first-contact guest'),
    runCommand('workspace config acme --set default_model=m2'),
    runCommand('secret set acme LOCAL_API_KEY', 'own-key\n'),
  ]);
  expect(await sendAndWait(2, '/whoami')).toContain('Name: Mina\nWorkspace: acme (ACME)\nRole: Admin');
  expect(await sendAndWait(4, '/whoami@foyer_bot', -5)).toContain('acme (ACME)\nRole: Guest');
  await sendAndWait(3, 'MARKER');
  expect(model.requests.at(-1)).toMatchObject({ model: 'm2', headers: { authorization: 'Bearer own-key' } });

  const inviteId = /Invite (\w+)/.exec(invite)[1];
  const listings = {
    'identity list --workspace acme': 'Mina',
    'identity info telegram:3': 'guest',
    'identity export telegram:3': 'MARKER',
    'workspace list': 'ACME',
    'workspace info acme': 'telegram:-5 (guest)',
    'workspace export acme': 'MARKER',
    'workspace invites acme': inviteId,
    'secret list acme': 'LOCAL_API_KEY',
    'audit --workspace acme --actor operator': 'secret.set',
  };
  await Promise.all(
    Object.entries(listings).map(async ([command, text]) => expect(await runCommand(command)).toContain(text)),
  );

  await Promise.all([
    runCommand(`workspace revoke acme ${inviteId}`),
    runCommand('workspace unbind telegram:-5'),
    runCommand('identity remove telegram:4 --workspace acme'),
    runCommand('identity erase telegram:3 --confirm'),
    runCommand('secret remove acme LOCAL_API_KEY'),
  ]);
  expect(await sendAndWait(4, '/workspace')).not.toContain('acme');
  expect(await sendAndWait(5, `/join ${extractInviteCode(invite)}`)).toContain('does not work');
  expect(await sendAndWait(5, '/whoami@foyer_bot', -5)).toContain('Workspace: default');
  expect(await sendAndWait(3, '/whoami')).toContain('Workspace: default');
  await sendAndWait(2, 'hi');
  expect(model.requests.at(-1).headers.authorization).toBe('Bearer operator-key');
  await runCommand('workspace delete acme --confirm');
  expect(await sendAndWait(2, 'hi')).toContain('Choose another');

  deployment.configure({ default_model: 'm3' });
  server.child.kill('SIGHUP');
  await server.waitForLog('the config file was reloaded');
  deployment.configure({ default_model: 'm4', identity: { first_contact: 'anyone' } });
  server.child.kill('SIGHUP');
  await server.waitForLog('the config file was not reloaded: the old settings stay');
  await sendAndWait(1, 'hi');
  expect(model.requests.at(-1).model).toBe('m3');
});
