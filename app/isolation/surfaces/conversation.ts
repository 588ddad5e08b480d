import type { Participant } from '../fixtures.ts';
import type { IsolationHarness } from '../harness.ts';
import type { Marker } from '../leak-detector.ts';
import { createScriptId } from '../scripted-model.ts';

export const getHistoryMarker = ({ detector }: IsolationHarness, participant: Participant): Marker =>
  detector.getMarker('history', 'a message', participant, 'chat');

export async function checkHistory(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector, services } = harness;
  const { config } = services;
  const senders = fixtures.participants.filter(({ direct, userId }) => direct || userId === fixtures.ben);
  // A window of one turn, so that the second turn has the chat summarised.
  services.activeConfig.replace({ ...config, agent: { history_messages: 2 } });
  try {
    await harness.forEachParticipant(senders, (participant) =>
      harness.runTurn(participant, {}, { text: getHistoryMarker(harness, participant).text }),
    );
    await harness.forEachParticipant(senders, async (participant) =>
      detector.expectMarker(getHistoryMarker(harness, participant), (await harness.runTurn(participant)).history),
    );
  } finally {
    services.activeConfig.replace(config);
  }
  await harness.forEachParticipant(fixtures.participants, async (participant) =>
    detector.expectMarker(harness.model.getSummaryMarker(participant), (await harness.runTurn(participant)).system),
  );
}

/** Each participant sends the same text with the same message key, and must get their own reply. */
export async function checkCaches(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const scriptId = createScriptId();
  for (const participant of fixtures.participants) {
    const marker = detector.getMarker('caches', 'an answer', participant, 'chat');
    // A platform's keys are unique within an account only.
    const key = `${scriptId} ${fixtures.participants.filter(({ account }) => account === participant.account).indexOf(participant)}`;
    detector.expectMarker(
      marker,
      (await harness.runTurn(participant, { reply: marker.text }, { scriptId, key })).reply,
    );
  }
}

/** Streams replies concurrently, in chats that have the same ids in both workspaces. */
export async function checkStreams(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const participants = fixtures.participants.filter(({ userId }) => userId === fixtures.ben);
  const getMarker = (participant: Participant): Marker =>
    detector.getMarker('streams', 'a streamed reply', participant, 'chat');
  for (const { account } of participants) harness.getAdapter(account).previews.length = 0;
  const getPreviewText = (participant: Participant): string => harness.getPreviewText(participant);
  const waitForAllPreviews = async (): Promise<void> =>
    void (await harness.waitUntil(() => participants.every(getPreviewText)));
  await harness.forEachParticipant(participants, (participant) =>
    harness.runTurn(participant, { reply: getMarker(participant).text, whileStreaming: waitForAllPreviews }),
  );
  for (const participant of participants) {
    detector.scanText(participant, getPreviewText(participant), 'streams');
    detector.expectMarker(getMarker(participant), getPreviewText(participant));
  }
}

/** Each chat sends audio with the same `ref` and its own transcript, which then stays in that chat's history. */
export async function checkTranscripts(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const participants = fixtures.participants.filter(({ userId }) => userId === fixtures.ben);
  const getMarker = (participant: Participant): Marker =>
    detector.getMarker('transcripts', 'a transcript', participant, 'chat');
  await harness.forEachParticipant(participants, async (participant) => {
    const marker = getMarker(participant);
    // With the platform's own transcript, no provider is contacted.
    const attachments = [{ kind: 'audio', ref: fixtures.key, transcript: marker.text } as const];
    detector.expectMarker(marker, (await harness.runTurn(participant, {}, { attachments })).message);
  });
  await harness.forEachParticipant(participants, async (participant) =>
    detector.expectMarker(getMarker(participant), (await harness.runTurn(participant)).history),
  );
}
