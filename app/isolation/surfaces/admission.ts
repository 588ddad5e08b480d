import { bindWorkspace, unbindWorkspace } from '../../../core/operations/bindings.ts';
import { createInvite } from '../../../core/operations/invites.ts';
import { addDocument } from '../../../core/operations/knowledge.ts';
import type { Participant, TestWorkspace } from '../fixtures.ts';
import type { IsolationHarness } from '../harness.ts';
import type { Marker } from '../leak-detector.ts';

const SURFACE = 'admission';
const QUERY = 'payroll';

async function addMarkedDocument(
  harness: IsolationHarness,
  testWorkspace: TestWorkspace,
  audience: 'public' | 'private',
): Promise<Marker> {
  const marker = harness.detector.getMarker(
    SURFACE,
    `a ${audience} document`,
    { label: testWorkspace.label, testWorkspace },
    'claimed',
  );
  const document = { name: audience, text: `${QUERY} ${marker.text}`, public: audience === 'public' };
  await harness.runOperation(addDocument, { workspace: testWorkspace.id, ...document });
  return marker;
}

async function searchDocuments(harness: IsolationHarness, participant: Participant): Promise<string> {
  const { results } = await harness.runTurn(participant, {
    calls: () => [{ name: 'knowledge_search', args: { query: QUERY } }],
  });
  return results.join('\n');
}

/** First contact with the default workspace gives access to its public documents only. */
async function probeStranger(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const [defaultWorkspace] = fixtures.workspaces;
  const publicMarker = await addMarkedDocument(harness, defaultWorkspace, 'public');
  const privateMarker = await addMarkedDocument(harness, defaultWorkspace, 'private');
  detector.expectMarker(
    privateMarker,
    await searchDocuments(harness, fixtures.createParticipant(defaultWorkspace, 'Ben', fixtures.ben)),
  );
  const stranger = fixtures.createSharedParticipant(defaultWorkspace, 'stranger');
  const results = await searchDocuments(harness, stranger);
  detector.expectMarker(publicMarker, results);
  if (results.includes(privateMarker.text))
    detector.recordLeak(SURFACE, `a private document reached ${stranger.label}`);
}

/** Writing in a bound group gives access in that group only, and only while it is bound. */
async function probeGroupOutsider(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const [defaultWorkspace, boundWorkspace] = fixtures.workspaces;
  const marker = await addMarkedDocument(harness, boundWorkspace, 'private');
  const outsider = fixtures.createSharedParticipant(defaultWorkspace, 'outsider');
  const groupParticipant = {
    ...fixtures.createParticipant(boundWorkspace, 'the outsider', outsider.userId, 'bound-group'),
    account: outsider.account,
  };
  // These participants belong to the default workspace, so the model reports any marker of `boundWorkspace` in their requests.
  const searchDirectChats = async (phase: string): Promise<void> => {
    const participant = { ...outsider, label: `the direct chat of a group's outsider, ${phase}` };
    await harness.send(participant, `/workspace switch ${boundWorkspace.id}`);
    for (const account of [fixtures.sharedAccount, boundWorkspace.account])
      await searchDocuments(harness, { ...participant, account });
  };
  const binding = { workspace: boundWorkspace.id, place: groupParticipant.chatId };
  await harness.runOperation(bindWorkspace, binding);
  detector.expectMarker(marker, await searchDocuments(harness, groupParticipant));
  await searchDirectChats('before unbinding');
  await harness.runOperation(unbindWorkspace, binding);
  await searchDirectChats('after unbinding');
  await searchDocuments(harness, {
    ...groupParticipant,
    testWorkspace: defaultWorkspace,
    unclaimed: true,
    label: 'a group, after unbinding',
  });
}

/** A first message that redeems an invite registers its sender in the invite's workspace only. */
async function probeFirstJoin(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const [defaultWorkspace, invitingWorkspace] = fixtures.workspaces;
  const invitee = fixtures.createSharedParticipant(invitingWorkspace, 'invitee');
  const { code } = await harness.runOperation(createInvite, { workspace: invitingWorkspace.id });
  await harness.send(invitee, `/join ${code}`);
  const hasJoined = (await harness.getRole(invitingWorkspace, invitee.userId)) === 'member';
  detector.recordControl(SURFACE, hasJoined, `/join did not register ${invitee.label}`);
  if (await harness.getRole(defaultWorkspace, invitee.userId))
    detector.recordLeak(SURFACE, `a first /join listed ${invitee.label} in the default workspace too`);
}

/** Access must follow how a user was admitted. */
export async function checkAdmission(harness: IsolationHarness): Promise<void> {
  await probeStranger(harness);
  await probeGroupOutsider(harness);
  await probeFirstJoin(harness);
}
