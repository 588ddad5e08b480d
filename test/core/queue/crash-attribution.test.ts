import { expect, test } from 'vitest';
import { attributeCrash, SuspectGate } from '../../../core/queue/crash-attribution.ts';
import {
  ADMIN,
  findTablesContaining,
  inspectDatabase,
  MEMBER,
  OTHER_TENANT_OWNER,
  sendAndConfirm,
  startTwoTenantFixture,
} from '../../helpers/two-tenants.ts';

/** Each of `users` has a running turn, which the model holds. */
async function startWithRunningTurns(...users: string[]) {
  const foyer = await startTwoTenantFixture();
  const db = inspectDatabase(foyer);
  foyer.model.hold();
  for (const user of users) await foyer.send(user, 'MARKER');
  await expect.poll(() => foyer.model.requests).toHaveLength(users.length);
  const selectRows = () => db.prepare('select crash_count, blamed from inbox order by id').all();
  /** Restarts with `assignments` applied to the rows. */
  async function restartWith(assignments: string) {
    await foyer.pause(0);
    db.exec(`update inbox set ${assignments}`);
    await foyer.resume();
  }
  /** Does what another node does when it finds this one's lease expired. */
  const expireLease = () =>
    foyer.server.services.store.write(async (tx) => {
      for (const node of await tx.nodes.listAll()) {
        await tx.nodes.deleteUnlessRenewed(node);
        await attributeCrash(tx, node.node_id);
      }
    });
  return { foyer, db, selectRows, restartWith, expireLease };
}

test.each([
  ['the only running turn is blamed at its third crash', [2], [1]],
  ['the only running turn is not blamed at its second crash', [1], [0]],
  ['a suspect is not blamed at its third crash if another turn was running', [2, 0], [0, 0]],
  ['the only suspect is blamed at its fifth crash, whatever else was running', [4, 0], [1, 0]],
  ['two suspects that ran together are not blamed', [4, 2], [0, 0]],
])('%s', async (_, crashCounts, expectedBlamed) => {
  const { foyer, db, selectRows } = await startWithRunningTurns(...[MEMBER, ADMIN].slice(0, crashCounts.length));
  await foyer.pause(0);
  for (const [index, id] of db.prepare('select id from inbox order by id').pluck().all().entries())
    db.exec(
      `update inbox set node_id = 'dead', started_node_id = 'dead', crash_count = ${crashCounts[index]} where id = ${id}`,
    );
  db.exec("update inbox set account = 'stopped'; insert into nodes values ('dead', 'elsewhere', 1, 0, 0)");
  await foyer.resume();
  expect(selectRows()).toEqual(crashCounts.map((count, i) => ({ crash_count: count + 1, blamed: expectedBlamed[i] })));
});

test('a graceful stop counts no crash', async () => {
  const { selectRows, restartWith } = await startWithRunningTurns(MEMBER);
  await restartWith('crash_count = 0');
  expect(selectRows()).toEqual([{ crash_count: 0, blamed: 0 }]);
});

test('a node that lost its lease reverts the crash that was counted for it', async () => {
  const { foyer, selectRows, expireLease } = await startWithRunningTurns(MEMBER);
  await expireLease();
  await expect.poll(() => foyer.model.requests).toHaveLength(2);
  expect(selectRows()).toEqual([{ crash_count: 0, blamed: 0 }]);
});

test('suspects run one at a time, while other messages run beside them', async () => {
  const { foyer, restartWith } = await startWithRunningTurns(MEMBER, ADMIN);
  await restartWith('crash_count = 2');
  await expect.poll(() => foyer.model.requests).toHaveLength(3);
  await foyer.send(OTHER_TENANT_OWNER, 'ordinary');
  await expect.poll(() => foyer.model.requests.slice(3)).toMatchObject([{ lastUserText: 'ordinary' }]);
  foyer.model.release();
  await foyer.idle();
  expect(foyer.account().delivered).toHaveLength(3);
});

async function startWithDeadLetter(assignments = 'journal = null') {
  const fixture = await startWithRunningTurns(MEMBER);
  await fixture.restartWith(`crash_count = 3, blamed = 1, ${assignments}`);
  fixture.foyer.model.release();
  await fixture.foyer.idle();
  return fixture;
}

test('the notice of a dead letter replaces the preview of its turn', async () => {
  const { foyer } = await startWithDeadLetter("preview = 'preview-1'");
  expect(foyer.account().delivered).toMatchObject([{ replaces: 'preview-1', target: { chatId: MEMBER } }]);
});

test('a dead letter is listed without its text or sender, until it is dropped', async () => {
  const { foyer, db } = await startWithDeadLetter();
  const { stdout } = await foyer.runCli('queue');
  const report = await foyer.runCliJson('queue');
  expect(stdout).toMatch(/\d+ +dead +acme +bot +\d+ s +3 /);
  expect(stdout + JSON.stringify(report)).not.toMatch(/MARKER|telegram:/);
  const command = `queue drop --message ${report.messages[0].id}`;
  await foyer.runCliJson(command);
  expect(findTablesContaining(db, 'MARKER')).toEqual([]);
  expect((await foyer.runCli(command)).stderr).toContain('There is no dead-lettered message with that id');
});

test('a message that is still queued cannot be dropped as a dead letter', async () => {
  const { foyer, db, selectRows } = await startWithRunningTurns(MEMBER);
  const id = db.prepare('select id from inbox').pluck().get();
  expect((await foyer.runCli(`queue drop --message ${id}`)).code).not.toBe(0);
  expect(selectRows()).toHaveLength(1);
});

test("erasure deletes a user's dead letters", async () => {
  const { foyer, db } = await startWithDeadLetter();
  expect(findTablesContaining(db, 'MARKER')).toEqual(['inbox']);
  await sendAndConfirm(foyer, MEMBER, '/erase');
  await expect.poll(() => findTablesContaining(db, 'MARKER')).toEqual([]);
});

function createGate(tenants: string[]) {
  const admittedJobs = [];
  const gate = new SuspectGate((job) => admittedJobs.push(job));
  for (const [id, tenant] of tenants.entries()) gate.tryEnter({ id, tenant, partitionKey: `${id}` }, 2);
  return { gate, admittedJobs };
}

test('the gate admits tenants in round-robin order', () => {
  const { gate, admittedJobs } = createGate([...'aaaabb']);
  for (const job of admittedJobs) gate.leave(job);
  expect(admittedJobs.map(({ tenant }) => tenant).join('')).toBe('ababaa');
});

test('the gate admits an eighth of a large set of suspects at a time', () => {
  expect(createGate(Array(400).fill('a')).admittedJobs).toHaveLength(50);
});
