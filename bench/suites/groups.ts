import { setTimeout as delay } from 'node:timers/promises';
import { TelegramServer } from '../../testing/telegram/server.ts';
import { bufferUntilConnected } from '../channels/buffer-until-connected.ts';
import { FIRST_USER_ID } from '../channels/telegram.ts';
import { createRange, createReplyMatcher, runLoad } from '../load.ts';
import { ANSWER, HISTORY_MESSAGES, REPLY, USER_COUNT } from '../measure.ts';
import { getCpuMs } from '../process-tree.ts';
import type { Channel } from '../row.ts';
import { createFoyerRow } from '../rows/foyer.ts';
import { withRunningBot } from '../running-bot.ts';
import type { Case, Suite } from '../suite.ts';

const RATIO_METRIC = 'unaddressed ÷ answered';
const MAX_MESSAGE_COUNT = 20_000;
const MESSAGES_PER_CHAT = 400;
const ANSWERED_MESSAGE_COUNT = 1500;
const WRITERS_PER_CHAT = 3;
const CHATTER = 'I think we should move the meeting to Thursday, if that works for everybody else.';
const isCompleteReply = createReplyMatcher(REPLY);

/** Each of the load generator's users is one group. `sendMessage` mentions the bot. */
interface GroupChannel extends Channel {
  /** Posts `messageCount` unaddressed messages, round-robin over `chats`, and waits until they are acknowledged. */
  postChatter(chats: number[], messageCount: number, batchSize: number): Promise<void>;
}

async function startGroupChannel(): Promise<GroupChannel> {
  const server = await TelegramServer.start();
  const bot = server.bot();
  const postMessage = (chat: number, writer: number, text: string): void =>
    void bot.say(FIRST_USER_ID + chat * WRITERS_PER_CHAT + writer, text, { chat: -FIRST_USER_ID - chat });
  return {
    account: { type: 'telegram', api_url: server.url, bot_token: bot.token },
    sendMessage: bufferUntilConnected(
      () => bot.updates.polling,
      (chat, text) => postMessage(chat, 0, `@${bot.user.username} ${text}`),
    ),
    onText(listener) {
      bot.onMessage = ({ chatId, text }) => listener(-chatId - FIRST_USER_ID, text);
    },
    async postChatter(chats, messageCount, batchSize) {
      for (const index of createRange(messageCount)) {
        postMessage(Number(chats[index % chats.length]), index % WRITERS_PER_CHAT, CHATTER);
        if ((index + 1) % batchSize !== 0 && index + 1 < messageCount) continue;
        while (bot.updates.pending.length > 0) await delay(1);
        bot.calls.length = 0;
      }
    },
    close: () => server.close(),
  };
}

function createChatterCase(fullChatCount: number): Case {
  const name = `chatter-${fullChatCount}-chats`;
  return {
    name,
    async run({ shrink, nodeOptions }) {
      const channel = await startGroupChannel();
      const row = createFoyerRow(name, async () => channel);
      return withRunningBot(row, nodeOptions, async ({ model, pid }) => {
        const chats = createRange(Math.ceil(fullChatCount / shrink));
        const users = chats.slice(0, Math.ceil(USER_COUNT / shrink));
        // Both kinds of message arrive with the same concurrency, so that they share commits equally.
        const batchSize = users.length;
        const messageCount = Math.ceil(Math.min(MAX_MESSAGE_COUNT, MESSAGES_PER_CHAT * fullChatCount) / shrink);
        let requestsWithoutContext = 0;
        model.respond = ({ messages }) => {
          if (!JSON.stringify(messages.at(-1)).includes(CHATTER)) requestsWithoutContext++;
          return ANSWER;
        };
        await runLoad(channel, { users, turns: HISTORY_MESSAGES / 2, isCompleteReply });
        await channel.postChatter(chats, messageCount, batchSize);

        const cpuBeforeChatter = getCpuMs(pid);
        await channel.postChatter(chats, messageCount, batchSize);
        const cpuBeforeAnswers = getCpuMs(pid);
        requestsWithoutContext = 0;
        const turns = Math.ceil(ANSWERED_MESSAGE_COUNT / shrink / users.length);
        const { length: answerCount } = await runLoad(channel, { users, turns, isCompleteReply });
        if (requestsWithoutContext > 0)
          throw new Error(`${requestsWithoutContext} model requests had no group context`);
        const unaddressedMs = (cpuBeforeAnswers - cpuBeforeChatter) / messageCount;
        const answeredMs = (getCpuMs(pid) - cpuBeforeAnswers) / answerCount;
        return {
          'CPU ms/unaddressed message': unaddressedMs,
          'CPU ms/answered message': answeredMs,
          [RATIO_METRIC]: unaddressedMs / answeredMs,
        };
      });
    },
  };
}

const cases = [10, 10_000].map(createChatterCase);

export const groupsSuite: Suite = {
  name: 'groups',
  description:
    'Telegram groups with three writers each. 400 unaddressed messages for each, and at most 20,000, are kept as ' +
    'group context, after as many unmeasured ones. Up to 300 of the groups then address the bot.',
  cases,
  targets: cases.map(({ name }) => ({ caseName: name, metric: RATIO_METRIC, max: 1 / 3 })),
};
