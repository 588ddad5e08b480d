import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startHarness } from '../../helpers/fixtures.ts';
import {
  findFilesContaining,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  OWNER,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

const KEY = 'sk-ACME_CANARY';
const MASTER_KEY = 'a master key of some length';
const listAuthorizationHeaders = (foyer) => foyer.model.requests.map(({ headers }) => headers.authorization);

test("a workspace's own key is used for its calls alone, from the next message until it is removed", async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.runCliJson('secret set acme local_api_key', `${KEY}\n`);
  for (const user of [MEMBER, OTHER_TENANT_OWNER, OWNER]) await foyer.say(user, 'hi');
  await foyer.runCliJson('secret remove acme LOCAL_API_KEY');
  await foyer.say(MEMBER, 'hi');
  expect(listAuthorizationHeaders(foyer)).toEqual(
    [KEY, 'operator-key', KEY, 'operator-key'].map((key) => `Bearer ${key}`),
  );
});

test('a value reaches no file, listing, export, chat or log, even when the provider echoes it', async () => {
  const foyer = await startTwoTenantFixture();
  const outputs = [
    await foyer.runCli('secret set acme LOCAL_API_KEY', KEY),
    await foyer.runCli(`secret set acme K ${KEY}`),
  ];
  foyer.model.requiredKey = 'another';
  await foyer.say(MEMBER, 'hi');
  await foyer.say(OWNER, '/config');
  for (const command of ['secret list acme', 'workspace export acme', 'workspace info acme', 'audit']) {
    outputs.push(await foyer.runCli(command));
  }
  expect(listAuthorizationHeaders(foyer)).toContain(`Bearer ${KEY}`);
  expect(JSON.stringify([outputs, foyer.logs, foyer.account().delivered])).not.toContain('ACME_CANARY');
  expect(findFilesContaining(foyer.deployment, KEY)).toEqual([]);
});

test('a ciphertext copied to another workspace fails to decrypt', async () => {
  const foyer = await startTwoTenantFixture();
  await foyer.runCliJson('secret set acme LOCAL_API_KEY', KEY);
  inspectDatabase(foyer).exec(
    "update secrets set tenant = (select tenant from workspaces where workspace_id = 'beta')",
  );
  expect(await foyer.say(OTHER_TENANT_OWNER, 'hi')).not.toContain('You said');
  expect(foyer.model.requests).toEqual([]);
});

test('a key typed in chat is refused, and reaches neither the model nor the vault', async () => {
  const foyer = await startTwoTenantFixture();
  for (const command of ['/secret set OPENAI_API_KEY', '/config providers.openai.api_key', '/set api_key']) {
    expect(await foyer.say(OWNER, `${command} ${KEY}`)).toContain('Secrets are never typed in chat');
  }
  expect(foyer.model.requests).toEqual([]);
  expect(JSON.stringify(await foyer.runCliJson('workspace export acme'))).not.toContain(KEY);
});

test('the master key is made on first use with mode 0600, and a wrong or missing one stops start-up', async () => {
  const foyer = await startHarness();
  const file = join(foyer.deployment.directory, 'master.key');
  // Nodes on Postgres must agree on one key, so there the first use is the first start.
  expect(statSync(file, { throwIfNoEntry: false }) !== undefined).toBe(foyer.deployment.postgres !== undefined);
  await foyer.runCliJson('secret set default K', KEY);
  expect(statSync(file).mode & 0o777).toBe(0o600);
  await foyer.pause();
  foyer.deployment.env.FOYER_MASTER_KEY = MASTER_KEY;
  await expect(foyer.resume()).rejects.toThrow('is not the one that this store was written with');
  foyer.deployment.env.FOYER_MASTER_KEY = undefined;
  rmSync(file);
  await expect(foyer.resume()).rejects.toThrow('master key is missing');
});

test("a command run without the server's FOYER_MASTER_KEY is refused, and makes no second key", async () => {
  const foyer = await startHarness({ env: { FOYER_MASTER_KEY: MASTER_KEY } });
  foyer.deployment.env.FOYER_MASTER_KEY = undefined;
  expect((await foyer.runCli('secret set default K', KEY)).stderr).toContain('Set FOYER_MASTER_KEY');
  expect(await foyer.say(MEMBER, 'hi')).toBe('You said: hi');
  expect(findFilesContaining(foyer.deployment, MASTER_KEY)).toEqual([]);
});
