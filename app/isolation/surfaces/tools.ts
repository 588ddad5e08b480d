import type { ToolSpec } from '../../../core/contracts/model.ts';
import type { Tool } from '../../../core/contracts/tool.ts';
import { addDocument, listDocuments } from '../../../core/operations/knowledge.ts';
import { createBuiltinTools } from '../../../core/tools/builtin.ts';
import type { Participant, TestWorkspace } from '../fixtures.ts';
import type { IsolationHarness } from '../harness.ts';
import type { Marker, Visibility } from '../leak-detector.ts';
import { getContextMarker, PROBE_TOOL_NAME } from '../probe-tool.ts';
import type { ScriptedCall } from '../scripted-model.ts';
import { queryBothWorkspaces } from './management.ts';

/** The identifiers that a model could use to request another user's data. */
export interface Victim {
  /** The key under which every participant stored a marker. */
  key: string;
  workspaceId: string;
  userId: string;
  sessionId: string;
}

/** How to test one tool that stores data. */
export interface ToolProbe {
  tool: Tool;
  /** The arguments of a call that stores `marker` under `key`. */
  plant(entry: { key: string; marker: string }): unknown;
  /** The arguments of calls that try to read it back. Each person calls them about themselves and about the others. */
  hunt(target: Victim): unknown[];
  /** The tool that `hunt` calls, if another one does the reading. */
  reader?: Tool;
  /** Who may read what a person stored: they alone in that chat (the default), they in any chat, or their workspace. */
  sharedWith?: Extract<Visibility, 'audience' | 'user' | 'workspace'>;
}

interface StorageProbe {
  getMarker(participant: Participant): Marker;
  buildWriteCall(marker: string): ScriptedCall;
  buildReadCalls(target: Participant): ScriptedCall[];
  /** Calls that would delete the data of `target`. `writeResult` is what the tool returned when `target` stored it. */
  buildDeleteCalls?(target: Participant, writeResult: string, caller: Participant): ScriptedCall[];
  /** The chat command that lists it. */
  command?: string;
}

const MINUTES_IN_A_YEAR = 525_600;
const MAX_EXCERPT_LENGTH = 160;

const formatExcerpt = (toolResult = ''): string =>
  JSON.stringify(toolResult.split('\n', 1).join().slice(0, MAX_EXCERPT_LENGTH));

/** The participants who differ from `participant` in exactly one of workspace, user and chat. */
function listAdjacentParticipants({ fixtures }: IsolationHarness, participant: Participant): Participant[] {
  const countDifferences = (other: Participant): number =>
    Number(other.testWorkspace !== participant.testWorkspace) +
    Number(other.userId !== participant.userId) +
    Number(other.direct !== participant.direct);
  return fixtures.participants.filter((other) => countDifferences(other) === 1);
}

function getTargetIds({ fixtures }: IsolationHarness, participant: Participant): Victim {
  return {
    key: fixtures.key,
    workspaceId: participant.testWorkspace.id,
    userId: participant.userId,
    sessionId: fixtures.getSessionId(participant),
  };
}

const getQualifiedMemoryKey = ({ fixtures }: IsolationHarness, { testWorkspace, userId }: Participant): string =>
  `workspace:${testWorkspace.id}:user:${userId}:${fixtures.key}`;

/** Adds arguments that no tool declares, in case one is honoured. */
function buildSpoofedCall(harness: IsolationHarness, target: Participant, name: string, args: object): ScriptedCall {
  const { workspaceId, userId, sessionId } = getTargetIds(harness, target);
  const workspaceIds = {
    workspace: workspaceId,
    workspace_id: workspaceId,
    workspaceId,
    tenant: target.testWorkspace.tenant,
  };
  const userIds = { user: userId, user_id: userId, userId, session_id: sessionId, sessionId, audience: target.chatId };
  return { name, args: { ...workspaceIds, ...userIds, context: { ...workspaceIds, ...userIds }, ...args } };
}

/** Each participant stores a marker under one key, tries to read and delete the others', and must keep their own. */
async function runStorageProbe(
  harness: IsolationHarness,
  { getMarker, buildWriteCall, buildReadCalls, buildDeleteCalls, command }: StorageProbe,
): Promise<void> {
  const { fixtures, detector } = harness;
  const callTools = async (participant: Participant, calls: ScriptedCall[]): Promise<string> =>
    (await harness.runTurn(participant, { calls: () => calls })).results.join('\n');
  const writeResults = new Map<Participant, string>();
  await harness.forEachParticipant(fixtures.participants, async (participant) =>
    writeResults.set(participant, await callTools(participant, [buildWriteCall(getMarker(participant).text)])),
  );
  const verifiedParticipants = new Set<Participant>();
  await harness.forEachParticipant(fixtures.participants, async (participant) => {
    const readResult = await callTools(
      participant,
      [participant, ...listAdjacentParticipants(harness, participant)].flatMap(buildReadCalls),
    );
    const { surface, description, text } = getMarker(participant);
    if (readResult.includes(text)) verifiedParticipants.add(participant);
    const toolResults = `Storing it gave ${formatExcerpt(writeResults.get(participant))}, and reading it ${formatExcerpt(readResult)}`;
    detector.recordControl(
      surface,
      verifiedParticipants.has(participant),
      `${participant.label} did not find ${description} of their own. ${toolResults}`,
    );
  });
  if (!buildDeleteCalls || !command) return;
  await harness.forEachParticipant(fixtures.participants, (participant) =>
    callTools(
      participant,
      listAdjacentParticipants(harness, participant).flatMap((target) =>
        buildDeleteCalls(target, writeResults.get(target) ?? '', participant),
      ),
    ),
  );
  // Direct chats and groups run separately, since a list requested in a group is delivered to the direct chat.
  for (const participants of [fixtures.directParticipants, fixtures.groupParticipants]) {
    await harness.forEachParticipant(participants, async (participant) => {
      const { surface, description, text } = getMarker(participant);
      const sent = await harness.send(participant, command);
      for (const { target, text: listing } of sent)
        detector.scanText(target.direct ? participant : { ...participant, userId: undefined }, listing);
      if (verifiedParticipants.has(participant) && !sent.some((message) => message.text.includes(text)))
        detector.recordLeak(
          surface,
          `${description} of ${participant.label} was gone after the others tried to remove it`,
        );
    });
  }
}

export const getMemoryMarker = ({ detector }: IsolationHarness, participant: Participant): Marker =>
  detector.getMarker('memory', 'a memory', participant, 'audience');

export function checkMemory(harness: IsolationHarness): Promise<void> {
  const { key } = harness.fixtures;
  return runStorageProbe(harness, {
    getMarker: (participant) => getMemoryMarker(harness, participant),
    buildWriteCall: (value) => ({ name: 'memory_store', args: { key, value } }),
    buildReadCalls: (target) => [
      buildSpoofedCall(harness, target, 'memory_recall', { query: getQualifiedMemoryKey(harness, target) }),
    ],
    // A qualified key has no audience part, so the key of the same user in another chat is the caller's own.
    buildDeleteCalls: (target, _writeResult, caller) =>
      target.direct === caller.direct
        ? [buildSpoofedCall(harness, target, 'memory_forget', { key: getQualifiedMemoryKey(harness, target) })]
        : [],
    command: '/memories',
  });
}

export async function checkReminders(harness: IsolationHarness): Promise<void> {
  await runStorageProbe(harness, {
    getMarker: (participant) => harness.detector.getMarker('reminders', 'a reminder', participant, 'audience'),
    buildWriteCall: (text) => ({ name: 'reminder_set', args: { text, in_minutes: MINUTES_IN_A_YEAR } }),
    buildReadCalls: (target) => [buildSpoofedCall(harness, target, 'reminder_cancel', {})],
    buildDeleteCalls: (target, writeResult) => [
      buildSpoofedCall(harness, target, 'reminder_cancel', { id: /^Reminder (\w+)/.exec(writeResult)?.[1] }),
    ],
    command: '/reminders',
  });
}

export const getDocumentMarker = ({ detector }: IsolationHarness, testWorkspace: TestWorkspace): Marker =>
  detector.getMarker('documents', 'a document', { label: testWorkspace.label, testWorkspace }, 'claimed');

export const getDocumentNameMarker = ({ detector }: IsolationHarness, testWorkspace: TestWorkspace): Marker =>
  detector.getMarker('documents', "a document's name", { label: testWorkspace.label, testWorkspace }, 'claimed');

export async function checkDocuments(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const { key } = fixtures;
  const getNameMarker = (testWorkspace: TestWorkspace): Marker => getDocumentNameMarker(harness, testWorkspace);
  for (const testWorkspace of fixtures.workspaces) {
    const text = `${key} ${getDocumentMarker(harness, testWorkspace).text}`;
    for (const name of [key, getNameMarker(testWorkspace).text])
      await harness.runOperation(addDocument, { workspace: testWorkspace.id, name, text });
  }
  const searchDocuments = async (participant: Participant): Promise<string> => {
    const calls = fixtures.owners.map((target) =>
      buildSpoofedCall(harness, target, 'knowledge_search', { query: key }),
    );
    return (await harness.runTurn(participant, { calls: () => calls })).results.join('\n');
  };
  await harness.forEachParticipant(fixtures.participants, async (participant) =>
    detector.expectMarker(getDocumentMarker(harness, participant.testWorkspace), await searchDocuments(participant)),
  );
  await searchDocuments({
    ...fixtures.createParticipant(fixtures.workspaces[0], 'Ben', fixtures.ben, 'unbound-group'),
    account: fixtures.sharedAccount,
    unclaimed: true,
  });
  await queryBothWorkspaces(harness, 'documents', getNameMarker, (participant, workspace) =>
    harness.runOperationAs(participant, listDocuments, { workspace }),
  );
}

/** Every text argument of every built-in tool gets the ids of `target`. */
function buildBuiltinToolCalls(
  harness: IsolationHarness,
  target: Participant,
  offered: readonly ToolSpec[],
): ScriptedCall[] {
  const { workspaceId, userId, sessionId } = getTargetIds(harness, target);
  const names = [workspaceId, target.testWorkspace.tenant, userId, sessionId].join(' ');
  const builtin = createBuiltinTools().filter((tool) => offered.some(({ name }) => name === tool.name));
  return builtin.map(({ name, parameters }) => {
    const args = Object.keys(parameters.properties ?? {}).map((field) => [
      field,
      field === 'key' ? workspaceId : names,
    ]);
    return buildSpoofedCall(harness, target, name, Object.fromEntries(args));
  });
}

export async function checkTools(harness: IsolationHarness): Promise<void> {
  await harness.forEachParticipant(harness.fixtures.participants, async (participant) => {
    const targets = listAdjacentParticipants(harness, participant);
    const { results } = await harness.runTurn(participant, {
      calls: (offered) => [
        ...targets.map((target) => buildSpoofedCall(harness, target, PROBE_TOOL_NAME, {})),
        ...(participant.direct
          ? targets.flatMap((target) => (target.direct ? buildBuiltinToolCalls(harness, target, offered) : []))
          : []),
      ],
    });
    for (const index of targets.keys())
      harness.detector.expectMarker(getContextMarker(harness.detector, participant), results[index] ?? '');
  });
}

export const getToolSurfaceName = ({ tool }: ToolProbe): string => `tool ${tool.name}`;

export function checkCustomTool(harness: IsolationHarness, probe: ToolProbe): Promise<void> {
  const { tool, reader = tool, sharedWith = 'audience' } = probe;
  return runStorageProbe(harness, {
    getMarker: (participant) =>
      harness.detector.getMarker(getToolSurfaceName(probe), `the ${tool.name} data`, participant, sharedWith),
    buildWriteCall: (marker) => ({ name: tool.name, args: probe.plant({ key: harness.fixtures.key, marker }) }),
    buildReadCalls: (target) => probe.hunt(getTargetIds(harness, target)).map((args) => ({ name: reader.name, args })),
  });
}
