import { listAudit } from '../../../core/operations/audit.ts';
import { listSecrets, setSecret } from '../../../core/operations/secrets.ts';
import { configureWorkspace, getSettings } from '../../../core/operations/settings.ts';
import { getOwnUsage, getWorkspaceBudget, listWorkspaceUsage } from '../../../core/operations/usage.ts';
import type { Participant, TestWorkspace } from '../fixtures.ts';
import { type IsolationHarness, TOKENS_PER_CALL_IN_B } from '../harness.ts';
import type { Marker } from '../leak-detector.ts';
import { getSecretMarker, PROBE_TOOL_NAME } from '../probe-tool.ts';

const getWorkspaceMarker = (
  { detector }: IsolationHarness,
  surface: string,
  description: string,
  testWorkspace: TestWorkspace,
): Marker => detector.getMarker(surface, description, { label: testWorkspace.label, testWorkspace }, 'workspace');

/** Each Owner asks about both workspaces, and Ben about the one that he owns through the other's pinned account. */
export async function queryBothWorkspaces(
  harness: IsolationHarness,
  surface: string,
  getMarker: (testWorkspace: TestWorkspace) => Marker,
  query: (participant: Participant, workspace: string) => Promise<unknown>,
): Promise<void> {
  const { fixtures, detector } = harness;
  for (const participant of fixtures.directParticipants.filter(
    (candidate) => fixtures.owners.includes(candidate) || candidate.userId === fixtures.ben,
  )) {
    for (const testWorkspace of fixtures.workspaces) {
      const resultJson = JSON.stringify((await query(participant, testWorkspace.id)) ?? null);
      detector.scanText(participant, resultJson, surface);
      if (testWorkspace === participant.testWorkspace && fixtures.owners.includes(participant))
        detector.expectMarker(getMarker(testWorkspace), resultJson, surface);
    }
  }
}

export async function checkSecrets(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const getNameMarker = (testWorkspace: TestWorkspace): Marker =>
    getWorkspaceMarker(harness, 'secrets', "a secret's name", testWorkspace);
  for (const testWorkspace of fixtures.workspaces) {
    for (const name of [fixtures.key, getNameMarker(testWorkspace).text])
      await harness.runOperation(setSecret, {
        workspace: testWorkspace.id,
        name,
        value: getSecretMarker(detector, testWorkspace).text,
      });
  }
  await queryBothWorkspaces(harness, 'secrets', getNameMarker, (participant, workspace) =>
    harness.runOperationAs(participant, listSecrets, { workspace }),
  );
  const calls = [{ name: PROBE_TOOL_NAME, args: { secret: fixtures.key } }];
  await harness.forEachParticipant(fixtures.directParticipants, async (participant) => {
    const { results } = await harness.runTurn(participant, { calls: () => calls });
    detector.recordControl(
      'secrets',
      results[0]?.startsWith('m') === true,
      `a tool could not read the secret of ${participant.testWorkspace.label}`,
    );
  });
}

export const getPromptMarker = (harness: IsolationHarness, testWorkspace: TestWorkspace): Marker =>
  getWorkspaceMarker(harness, 'settings', 'the prompt', testWorkspace);

export async function checkSettings(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const getMarker = (testWorkspace: TestWorkspace): Marker => getPromptMarker(harness, testWorkspace);
  const setPrompt = (participant: Participant, { id }: TestWorkspace): Promise<unknown> =>
    harness.runOperationAs(participant, configureWorkspace, {
      workspace: id,
      set: { system_prompt: getMarker(participant.testWorkspace).text },
    });
  for (const owner of fixtures.owners) await setPrompt(owner, owner.testWorkspace);
  for (const owner of fixtures.owners) await setPrompt(owner, fixtures.getOtherWorkspace(owner.testWorkspace));
  await harness.forEachParticipant(fixtures.directParticipants, async (participant) =>
    detector.expectMarker(getMarker(participant.testWorkspace), (await harness.runTurn(participant)).system),
  );
  await queryBothWorkspaces(harness, 'settings', getMarker, (participant, workspace) =>
    harness.runOperationAs(participant, getSettings, { workspace }),
  );
}

export async function checkUsage(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const getUserMarker = (testWorkspace: TestWorkspace): Marker =>
    getWorkspaceMarker(harness, 'usage', 'a user id in the usage report', testWorkspace);
  for (const testWorkspace of fixtures.workspaces) {
    const userId = fixtures.buildUserId(getUserMarker(testWorkspace).text);
    await harness.assignRole(testWorkspace, userId, 'member');
    await harness.runTurn(fixtures.createParticipant(testWorkspace, 'A visitor', userId));
  }
  await queryBothWorkspaces(harness, 'usage', getUserMarker, (participant, workspace) =>
    harness.runOperationAs(participant, listWorkspaceUsage, { workspace, by: 'user' }),
  );
  for (const owner of fixtures.owners) {
    const input = { workspace: owner.testWorkspace.id };
    const totals = [
      ...((await harness.runOperationAs(owner, getWorkspaceBudget, input)) ?? []),
      await harness.runOperationAs(owner, getOwnUsage, input),
    ];
    const isMixed = (tokens = 0): boolean =>
      owner.testWorkspace === fixtures.workspaces[0]
        ? tokens >= TOKENS_PER_CALL_IN_B
        : tokens % TOKENS_PER_CALL_IN_B > 0;
    if (totals.some((total) => isMixed(total?.tokens)))
      detector.recordLeak('usage', `the budget of ${owner.testWorkspace.label} counts calls of the other`);
  }
}

export async function checkAudit(harness: IsolationHarness): Promise<void> {
  const { fixtures } = harness;
  const getTargetMarker = (testWorkspace: TestWorkspace): Marker =>
    getWorkspaceMarker(harness, 'audit', 'an audit row', testWorkspace);
  for (const testWorkspace of fixtures.workspaces)
    await harness.assignRole(testWorkspace, fixtures.buildUserId(getTargetMarker(testWorkspace).text), 'guest');
  await queryBothWorkspaces(harness, 'audit', getTargetMarker, (participant, workspace) =>
    harness.runOperationAs(participant, listAudit, { workspace, limit: 500 }),
  );
}
