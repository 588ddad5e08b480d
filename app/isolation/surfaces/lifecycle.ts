import { setTimeout as delay } from 'node:timers/promises';
import type { CallOptions } from '../../../core/contracts/model.ts';
import { eraseUser } from '../../../core/operations/personal-data.ts';
import { deleteWorkspace } from '../../../core/operations/workspaces.ts';
import type { Participant, TestWorkspace } from '../fixtures.ts';
import type { IsolationHarness } from '../harness.ts';

/** Long enough for a preview that is scheduled with no interval to be sent. */
const PREVIEW_DELAY_MS = 20;

/** A Member in a group, where other people read the previews. */
async function createGroupParticipant(
  harness: IsolationHarness,
  testWorkspace: TestWorkspace,
  name: string,
): Promise<Participant> {
  const participant = harness.fixtures.createParticipant(
    testWorkspace,
    `the ${name} user`,
    harness.fixtures.buildUserId(name),
    `${name}-group`,
  );
  await harness.assignRole(testWorkspace, participant.userId, 'member');
  return participant;
}

/** Calls `interrupt` while a reply streams to `participant`. The model call must be aborted, and no later text shown. */
async function probeRunningTurn(
  harness: IsolationHarness,
  surface: string,
  participant: Participant,
  interrupt: () => Promise<unknown>,
): Promise<void> {
  const { detector } = harness;
  const before = detector.getMarker(surface, `a reply before ${surface}`, participant, 'chat');
  const after = detector.getMarker(surface, `a reply after ${surface}`, participant, 'chat');
  const hasPreviewed = (text: string): boolean => harness.getPreviewText(participant).includes(text);
  const interruptStream = async ({ signal, onText }: CallOptions): Promise<void> => {
    await harness.waitUntil(() => hasPreviewed(before.text));
    detector.recordControl(surface, !signal.aborted, `the turn of ${participant.label} ended before the ${surface}`);
    detector.recordControl(surface, (await interrupt()) !== undefined, `the ${surface} was refused`);
    // The abort follows the commit asynchronously, so text that is streamed before it may still be shown.
    if (!(await harness.waitUntil(() => signal.aborted)))
      detector.recordLeak(surface, `the model call of ${participant.label} continued after the ${surface}`);
    onText?.(() => after.text);
    await delay(PREVIEW_DELAY_MS);
  };
  // Awaited separately, since an aborted turn need not wait for its model call, and would swallow its error.
  let interruption: Promise<void> | undefined;
  const whileStreaming = (options: CallOptions): Promise<void> => (interruption ??= interruptStream(options));
  await harness.runTurn(participant, { reply: before.text, whileStreaming });
  await interruption;
  detector.expectMarker(before, harness.getPreviewText(participant));
  if (hasPreviewed(after.text))
    detector.recordLeak(surface, `a preview was sent to ${participant.label} after the ${surface}`);
}

/** The participant is on a pinned account, which confines the erasure to the check's own workspace. */
export async function checkErasure(harness: IsolationHarness): Promise<void> {
  const participant = await createGroupParticipant(harness, harness.fixtures.workspaces[1], 'erased');
  await probeRunningTurn(harness, 'erasure', participant, () =>
    harness.runOperationAs(participant, eraseUser, { user: participant.userId }),
  );
}

/** Deletes `fixtures.disposableWorkspace`, so it runs after every probe that uses that workspace. */
export async function checkDeletion(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const testWorkspace = fixtures.disposableWorkspace;
  const groupParticipant = await createGroupParticipant(harness, testWorkspace, 'deleted');
  const participants = [
    groupParticipant,
    fixtures.createParticipant(testWorkspace, 'the deleted user', groupParticipant.userId),
  ];
  const isAnswered = async (participant: Participant): Promise<boolean> =>
    (await harness.send(participant, '/whoami')).length > 0;
  for (const participant of participants)
    detector.recordControl('deletion', await isAnswered(participant), `${participant.label} got no answer`);
  await probeRunningTurn(harness, 'deletion', groupParticipant, () =>
    harness.runOperation(deleteWorkspace, { workspace: testWorkspace.id }),
  );
  for (const participant of participants) {
    if (await isAnswered(participant))
      detector.recordLeak('deletion', `the pinned account answered ${participant.label} after the deletion`);
  }
}
