import { startTelegramChannel } from '../channels/telegram.ts';
import { createRange } from '../load.ts';
import { getCpuMs } from '../process-tree.ts';
import { createFoyerRow } from '../rows/foyer.ts';
import { type RunningBot, withRunningBot } from '../running-bot.ts';
import type { Case, Suite } from '../suite.ts';

const MESSAGES_PER_CHAT = 4;
const MIN_MEASURED_MESSAGES = 4000;
const CPU_METRIC = 'CPU ms/message';

/** Sends `MESSAGES_PER_CHAT` messages in each chat. Resolves when the replies have echoed every one, in order. */
function runRound({ channel }: RunningBot, chats: number[]): Promise<number> {
  const texts = createRange(MESSAGES_PER_CHAT).map((index) => `Point ${index}`);
  const unansweredByChat = new Map(chats.map((chat) => [chat, [...texts]]));
  let replyCount = 0;
  return new Promise((resolve, reject) => {
    channel.onText((chat, reply) => {
      const unanswered = unansweredByChat.get(chat) ?? [];
      if (reply !== unanswered.splice(0, reply.split('\n').length).join('\n'))
        return reject(new Error(`Unexpected reply: ${reply}`));
      replyCount++;
      if (unanswered.length === 0) unansweredByChat.delete(chat);
      if (unansweredByChat.size === 0) resolve(replyCount);
    });
    for (const chat of chats) for (const text of texts) channel.sendMessage(chat, text);
  });
}

function createBatchingCase(fullChatCount: number, batch_messages: boolean): Case {
  const name = `${batch_messages ? 'batched' : 'unbatched'}-${fullChatCount}-chats`;
  return {
    name,
    run: ({ shrink, nodeOptions }) =>
      withRunningBot(
        createFoyerRow(name, startTelegramChannel, { agent: { batch_messages } }),
        nodeOptions,
        async (bot) => {
          const chats = createRange(Math.ceil(fullChatCount / shrink));
          const messagesPerRound = chats.length * MESSAGES_PER_CHAT;
          const roundCount = Math.ceil(MIN_MEASURED_MESSAGES / shrink / messagesPerRound);
          bot.model.respond = ({ lastUserText }) => lastUserText;
          await runRound(bot, chats);
          const cpuBeforeMs = getCpuMs(bot.pid);
          let replyCount = 0;
          for (const _ of createRange(roundCount)) replyCount += await runRound(bot, chats);
          const messageCount = roundCount * messagesPerRound;
          return {
            [CPU_METRIC]: (getCpuMs(bot.pid) - cpuBeforeMs) / messageCount,
            'messages/turn': messageCount / replyCount,
          };
        },
      ),
  };
}

const CHAT_COUNTS = [10, 10_000];

export const batchingSuite: Suite = {
  name: 'batching',
  description: 'Each Telegram user sends four messages at once, with `agent.batch_messages` on and off.',
  cases: CHAT_COUNTS.flatMap((chatCount) => [true, false].map((isBatched) => createBatchingCase(chatCount, isBatched))),
  targets: CHAT_COUNTS.map((chatCount) => ({
    caseName: `batched-${chatCount}-chats`,
    metric: CPU_METRIC,
    baseline: `unbatched-${chatCount}-chats`,
    max: 1,
  })),
};
