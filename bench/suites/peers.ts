import { startTelegramChannel } from '../channels/telegram.ts';
import { createRange } from '../load.ts';
import {
  ANSWER,
  CHUNK_COUNT,
  CPU_METRIC,
  createMessageCostCase,
  generateMarkdown,
  HISTORY_MESSAGES,
  PEAK_MEMORY_METRIC,
  REPLY,
  USER_COUNT,
} from '../measure.ts';
import { createFoyerRow } from '../rows/foyer.ts';
import { bareGrammy, createChatSdkRow, grammySqlite, koishi } from '../rows/peers.ts';
import type { Suite } from '../suite.ts';

const MAX_CPU_RATIO = 1 / 4;
const STREAMING = { channels: { bench: { streaming: true } } };
const slow = { users: createRange(50), answer: { ...ANSWER, delayMs: 200, chunkDelayMs: 10 } };
const markdown = { answer: { ...ANSWER, text: generateMarkdown(1500) } };

export const peersSuite: Suite = {
  name: 'peers',
  description:
    `${USER_COUNT} users in a closed loop, ${HISTORY_MESSAGES} messages of history, replies of ${REPLY.length} characters ` +
    `in ${CHUNK_COUNT} chunks, sent once unless "streaming". "slow": 50 users, 200 ms of delay and 10 ms between chunks. ` +
    '"markdown": 1,500 characters. Chat SDK streams the model only when it streams to the chat, and renders ' +
    'MarkdownV2, since the loopback server has no rich messages.',
  cases: [
    createMessageCostCase(bareGrammy),
    createMessageCostCase(grammySqlite),
    createMessageCostCase(createChatSdkRow('chat-sdk')),
    createMessageCostCase(koishi),
    createMessageCostCase(createFoyerRow('foyer', startTelegramChannel)),
    createMessageCostCase(createChatSdkRow('chat-sdk-streaming', { streaming: true })),
    createMessageCostCase(createFoyerRow('foyer-streaming', startTelegramChannel, STREAMING)),
    createMessageCostCase({ ...koishi, name: 'koishi-slow' }, slow),
    createMessageCostCase(createFoyerRow('foyer-slow', startTelegramChannel), slow),
    createMessageCostCase(createChatSdkRow('chat-sdk-slow-streaming', { streaming: true }), slow),
    createMessageCostCase(createFoyerRow('foyer-slow-streaming', startTelegramChannel, STREAMING), slow),
    createMessageCostCase(createChatSdkRow('chat-sdk-markdown', { markdown: true }), markdown),
    createMessageCostCase(createFoyerRow('foyer-markdown', startTelegramChannel), markdown),
  ],
  targets: [
    { caseName: 'foyer', metric: CPU_METRIC, baseline: 'chat-sdk', max: MAX_CPU_RATIO },
    { caseName: 'foyer', metric: CPU_METRIC, baseline: 'koishi', max: MAX_CPU_RATIO },
    { caseName: 'foyer', metric: CPU_METRIC, baseline: 'bare-grammy', max: 2.5 },
    { caseName: 'foyer-streaming', metric: CPU_METRIC, baseline: 'chat-sdk-streaming', max: MAX_CPU_RATIO },
    { caseName: 'foyer-slow-streaming', metric: CPU_METRIC, baseline: 'chat-sdk-slow-streaming', max: MAX_CPU_RATIO },
    { caseName: 'foyer-slow', metric: CPU_METRIC, baseline: 'koishi-slow', max: MAX_CPU_RATIO },
    { caseName: 'foyer-markdown', metric: CPU_METRIC, baseline: 'chat-sdk-markdown', max: MAX_CPU_RATIO },
    { caseName: 'foyer', metric: PEAK_MEMORY_METRIC, baseline: grammySqlite.name, max: 1.25 },
  ],
};
