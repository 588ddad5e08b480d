import assert from 'node:assert/strict';
import { createRange } from '../load.ts';
import {
  type Abuse,
  type AbuseContext,
  allocateUserIds,
  countMatches,
  createApiKey,
  executeOperation,
  postRequest,
  sendMessages,
  waitUntil,
} from './abuse.ts';
import { getSeededUserId, getSeededWorkspaceId, IDLE_WORKSPACE_COUNT, SEEDED_USER_COUNT } from './stores.ts';

const SEEDED = { sizes: { tenfold: 100_000, limit: 1_000_000 }, seedTurns: true };

/** Deletes history through the command line, and returns the number of deleted rows. */
const createDeletionRunner =
  (buildCommandLine: (size: number) => string): Abuse['run'] =>
  async (context, size) => {
    const initialRowCount = context.store.countRows('history');
    const quietRows = "history where tenant in (select tenant from workspaces where workspace_id = 'quiet')";
    const initialQuietRowCount = context.store.countRows(quietRows);
    await context.measure(() => context.runCommand(buildCommandLine(size)));
    const addedRowCount = context.store.countRows(quietRows) - initialQuietRowCount;
    const deletedRowCount = initialRowCount + addedRowCount - context.store.countRows('history');
    assert(deletedRowCount >= size / SEEDED_USER_COUNT, `Only ${deletedRowCount} rows were deleted`);
    return deletedRowCount;
  };

async function importMembers(context: AbuseContext, size: number): Promise<number> {
  const rows = allocateUserIds(size).map((userId) => `telegram:${userId},member,Person ${userId}`);
  const path = context.store.deployment.write('members.csv', ['user_id,role,display_name', ...rows].join('\n'));
  const initialRowCount = context.store.countRows('memberships');
  await context.measure(() => context.runCommand(`identity import ${path} --workspace default`));
  assert.equal(context.store.countRows('memberships') - initialRowCount, size);
  return size;
}

/** Abuses whose size is a number of rows in the store. */
export const STORE_ABUSES: Abuse[] = [
  {
    name: 'usage-reports',
    description: 'usage rows under ten concurrent `usage.list` calls; reports returned',
    ...SEEDED,
    async run(context, size) {
      const workspace = getSeededWorkspaceId(size);
      const key = await createApiKey(context, workspace, 'admin');
      const body = JSON.stringify({ workspace, by: 'day', since: '2020-01-01' });
      const fetchReport = async (): Promise<string> =>
        (await postRequest(context, '/v1/admin/usage.list', key, body)).text();
      const reports = await context.measure(() => Promise.all(createRange(10).map(fetchReport)));
      return countMatches(reports, /"input_tokens":\s*[1-9]/);
    },
  },
  {
    name: 'export',
    description: 'turns in a workspace that is exported over HTTP; MB received',
    ...SEEDED,
    run: (context, size) =>
      context.measure(async () => {
        const { body } = await executeOperation(context, 'workspace.export', { workspace: getSeededWorkspaceId(size) });
        let byteCount = 0;
        for await (const chunk of body ?? []) byteCount += chunk.length;
        assert(byteCount > size * 100, `The export of ${size} turns has only ${byteCount} bytes`);
        return byteCount / 1e6;
      }),
  },
  {
    name: 'erasure',
    description: 'turns in a workspace, of which a tenth are erased with their user; turns deleted',
    ...SEEDED,
    run: createDeletionRunner((size) => `identity erase ${getSeededUserId(size)} --confirm`),
  },
  {
    name: 'deletion',
    description: 'turns in a workspace that is deleted; turns deleted',
    ...SEEDED,
    run: createDeletionRunner((size) => `workspace delete ${getSeededWorkspaceId(size)} --confirm`),
  },
  {
    name: 'import',
    description: 'rows in `identity import`; members added',
    sizes: { tenfold: 2000, limit: 10_000 },
    run: importMembers,
  },
  {
    name: 'erase-loop',
    description: `consecutive \`/erase\` commands, with ${IDLE_WORKSPACE_COUNT} workspaces; erasures`,
    sizes: { tenfold: 10, limit: 50 },
    run: (context, size) =>
      context.measure(async () => {
        const { bot } = context;
        for (const userId of allocateUserIds(size)) {
          await sendMessages(context, [userId], '/erase');
          const prompt = bot.messagesIn(userId)[0];
          assert(prompt?.buttons.length, `Expected a confirmation prompt, got: ${prompt?.text}`);
          bot.press(userId, prompt, 'Confirm');
          const isErased = (): boolean => bot.textsIn(userId).some((text) => text.includes('is erased'));
          assert(await waitUntil(context, isErased), `User ${userId} was not erased: ${bot.textsIn(userId)}`);
        }
        return size;
      }),
  },
];
