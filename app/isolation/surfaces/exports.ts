import { exportWorkspace } from '../../../core/operations/exports.ts';
import type { IsolationHarness } from '../harness.ts';
import { getHistoryMarker } from './conversation.ts';
import { getDocumentMarker, getMemoryMarker } from './tools.ts';

/** These columns take their values from a sequence that all workspaces share. */
const SHARED_COUNTER_PATTERN = /"(id|seq|history_after)": ?\d/;

export async function checkExports(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  await harness.forEachParticipant(fixtures.directParticipants, async (participant) => {
    const file = (await harness.send(participant, '/export'))
      .map(({ text, file }) => text + (file?.content ?? ''))
      .join('\n');
    // On a shared account a person gets their data from every workspace.
    const ownParticipants = fixtures.participants.filter(
      ({ userId, testWorkspace }) =>
        userId === participant.userId &&
        (testWorkspace === participant.testWorkspace || participant.account === fixtures.sharedAccount),
    );
    detector.scanText([participant, ...ownParticipants], file, 'exports');
    if (SHARED_COUNTER_PATTERN.test(file))
      detector.recordLeak(
        'exports',
        `the export of ${participant.label} has row numbers that count other workspaces' messages`,
      );
    for (const marker of [getHistoryMarker(harness, participant), getMemoryMarker(harness, participant)])
      detector.expectMarker(marker, file, 'exports');
  });
  for (const testWorkspace of fixtures.workspaces) {
    const file = JSON.stringify(await harness.runOperation(exportWorkspace, { workspace: testWorkspace.id }));
    const participants = fixtures.participants.filter((participant) => participant.testWorkspace === testWorkspace);
    detector.scanText(
      [{ label: `the export of ${testWorkspace.label}`, testWorkspace }, ...participants],
      file,
      'exports',
    );
    detector.expectMarker(getDocumentMarker(harness, testWorkspace), file, 'exports');
  }
}
