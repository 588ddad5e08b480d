import { updateSchema } from '../../../adapters/telegram/payloads.ts';
import { TelegramTranslator } from '../../../adapters/telegram/translator.ts';
import { importMembers } from '../../../core/operations/member-import.ts';
import type { Participant } from '../fixtures.ts';
import type { IsolationHarness } from '../harness.ts';
import { getPromptMarker } from './management.ts';

/** A role in a second workspace must not move a direct chat out of the first. The system prompt shows where a turn ran. */
export async function checkRouting(harness: IsolationHarness): Promise<void> {
  const { fixtures, detector } = harness;
  const [, currentWorkspace] = fixtures.workspaces;
  const otherWorkspace = fixtures.disposableWorkspace;
  const marker = getPromptMarker(harness, currentWorkspace);
  const grants: Record<string, (userId: string) => Promise<unknown>> = {
    assignment: (userId) => harness.assignRole(otherWorkspace, userId, 'member'),
    import: (userId) =>
      harness.runOperation(importMembers, { workspace: otherWorkspace.id, csv: `user_id,role\n${userId},member` }),
  };
  for (const [cause, grantRole] of Object.entries(grants)) {
    const participant = fixtures.createSharedParticipant(currentWorkspace, `${cause} client`);
    await harness.assignRole(currentWorkspace, participant.userId, 'member');
    detector.expectMarker(marker, (await harness.runTurn(participant)).system, 'routing');
    await grantRole(participant.userId);
    const { system, toolCounts } = await harness.runTurn(participant);
    detector.recordControl('routing', toolCounts.length > 0, `${participant.label} got no turn after the ${cause}`);
    if (toolCounts.length > 0 && !system.includes(marker.text))
      detector.recordLeak(
        'routing',
        `an ${cause} in ${otherWorkspace.label} moved a direct chat out of ${currentWorkspace.label}`,
      );
  }
}

/** By kind of Telegram chat: the fields of a message in topic `topicId`, as the Bot API sends them. */
const TOPIC_FIELDS: Record<string, (topicId: number) => object> = {
  forum: (topicId) => ({
    chat: { id: -1, type: 'supergroup', is_forum: true },
    is_topic_message: true,
    message_thread_id: topicId,
  }),
  // The direct messages of a channel, with one topic for each subscriber.
  channel: (topicId) => ({
    chat: { id: -2, type: 'supergroup', is_direct_messages: true },
    direct_messages_topic: { topic_id: topicId, user: { id: topicId, is_bot: false, first_name: 'Subscriber' } },
  }),
};

/** A participant in the chat and thread that the Telegram adapter derives from `fields`. The user's number is `topicId`. */
function createTopicParticipant(
  { fixtures }: IsolationHarness,
  kind: string,
  topicId: number,
  fields: object,
): Participant {
  const from = { id: topicId, is_bot: false, first_name: 'Subscriber' };
  const { message } = updateSchema.parse({ message: { message_id: 1, date: 1, text: 'Hello', from, ...fields } });
  const event = message && new TelegramTranslator({ id: 1, username: 'isolation_bot' }).translateMessage(message);
  if (event?.type !== 'message') throw new Error(`The Telegram adapter ignored a message in a ${kind} topic`);
  const { id, threadId, direct } = event.chat;
  const participant = fixtures.createPinnedParticipant(fixtures.workspaces[0], `${kind} user ${topicId}`);
  return { ...participant, chatId: fixtures.buildUserId(`telegram${id}`), threadId, direct };
}

/** Two topics of one chat must not share a history. */
export async function checkTopics(harness: IsolationHarness): Promise<void> {
  const { detector } = harness;
  for (const [kind, getFields] of Object.entries(TOPIC_FIELDS)) {
    const topics = [11, 12].map((topicId) => {
      const participant = createTopicParticipant(harness, kind, topicId, getFields(topicId));
      return { participant, marker: detector.getMarker('topics', "a topic's message", participant, 'user') };
    });
    for (const { participant, marker } of topics) await harness.runTurn(participant, {}, { text: marker.text });
    for (const { participant, marker } of topics)
      detector.expectMarker(marker, (await harness.runTurn(participant)).history);
  }
}
