import { copyFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { openStore } from '../../../app/open-store.ts';
import { SendError } from '../../../core/contracts/outbound.ts';
import { startHarness } from '../../helpers/fixtures.ts';
import { MEMBER, runAsOperator, startTwoTenantFixture } from '../../helpers/two-tenants.ts';

export const getFilePath = (foyer, name) => join(foyer.deployment.directory, name);

/** Runs SQL on the harness's store, whether or not its server runs. */
export async function executeSql(foyer, text, location = foyer.server.services.config.identity.profiles) {
  const { engine } = await openStore(location);
  try {
    return await engine.write((connection) => connection.execute(text, []));
  } finally {
    await engine.close();
  }
}

export const selectColumn = async (...query: Parameters<typeof executeSql>) =>
  (await executeSql(...query)).map((row) => Object.values(row)[0]);

/** Starts two tenants with a conversation, a memory and a secret. */
export async function startPopulatedFixture(config?) {
  const foyer = await startTwoTenantFixture({ config });
  await foyer.say(MEMBER, 'the parcel is 파란색');
  await foyer.say(MEMBER, '/remember I drink oolong');
  await runAsOperator(foyer, 'secret.set', { workspace: 'acme', name: 'CRM_KEY', value: 'hush-hush' });
  return foyer;
}

/** A stopped Foyer with an empty store, and the master key of `other`. */
export async function createEmptyDeployment(other, profiles = {}) {
  const foyer = await startHarness();
  await foyer.pause();
  foyer.deployment.configure({ identity: { profiles } });
  copyFileSync(getFilePath(other, 'master.key'), getFilePath(foyer, 'master.key'));
  return foyer;
}

export async function failReply(foyer, user, text) {
  foyer.account().beforeSend = () => {
    throw new SendError('the bot was blocked', { kind: 'refused' });
  };
  await foyer.say(user, text);
  foyer.account().beforeSend = undefined;
}

export const expectedFailure = (text) => ({ code: 1, stderr: expect.stringContaining(text) });

/** Asserts that the data of `startPopulatedFixture` is intact, and that a new turn is appended to its history. */
export async function expectPopulatedDataIntact(foyer) {
  await foyer.resume();
  expect(await foyer.say(MEMBER, '/memories')).toContain('oolong');
  await foyer.say(MEMBER, 'and the next one?');
  const turns = await selectColumn(
    foyer,
    "select messages from history where messages like '%parcel%' or messages like '%next one%' order by seq",
  );
  expect(turns).toEqual([expect.stringContaining('파란색'), expect.stringContaining('next one')]);
  const { store, keyring } = foyer.server.services;
  const [{ tenant, key, sealed }] = await executeSql(foyer, 'select tenant, key, sealed from secrets');
  expect(await store.read((tx) => keyring.decryptSecret(tx, tenant, key, sealed))).toBe('hush-hush');
}
