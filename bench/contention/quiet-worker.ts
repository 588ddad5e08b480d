/**
 * The quiet workspace's users, platform and model. They run on a thread of their own, so that building or serving an
 * abuse cannot delay them.
 */
import { setTimeout as delay } from 'node:timers/promises';
import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { ModelServer } from '../../testing/model/server.ts';
import { TelegramServer } from '../../testing/telegram/server.ts';
import { QUIET_USER_IDS, type QuietEndpoints, type QuietOptions, type QuietRequest } from './quiet-workspace.ts';
import { attachFile, createHtmlFile, REPLY_TIMEOUT_MS } from './traffic.ts';

/** Keeps the quiet workspace from building a backlog of its own, during a stall or on a slow machine. */
const MAX_PENDING_MESSAGES = 3;

const { intervalMs, attachFiles } = workerData as QuietOptions;
const [telegram, model] = [await TelegramServer.start(), await ModelServer.start()];
const bot = telegram.bot();
const file = createHtmlFile(2000);
/** The send time of each unanswered message, by sequence number. */
const pendingMessages = new Map<number, number>();
let waitsMs: number[] = [];
let sequenceNumber = 0;
let sendTimer: NodeJS.Timeout | undefined;

model.recording = false;
model.respond = ({ lastUserText }) =>
  attachFiles && !lastUserText.includes('Paragraph')
    ? 'The file was not read.'
    : `Answer ${/Question (\d+)/.exec(lastUserText)?.[1]}.`;
bot.onMessage = ({ text }) => {
  const answeredNumber = Number(/Answer (\d+)\./.exec(text)?.[1]);
  const sentAt = pendingMessages.get(answeredNumber);
  if (sentAt !== undefined) waitsMs.push(performance.now() - sentAt);
  pendingMessages.delete(answeredNumber);
};

function sendQuestion(): void {
  if (pendingMessages.size >= MAX_PENDING_MESSAGES) return;
  const userId = Number(QUIET_USER_IDS[++sequenceNumber % QUIET_USER_IDS.length]);
  const text = `Question ${sequenceNumber}`;
  pendingMessages.set(sequenceNumber, performance.now());
  if (attachFiles) bot.say(userId, '', attachFile(bot, file, text));
  else bot.say(userId, text);
}

async function handleRequest(request: QuietRequest): Promise<unknown> {
  switch (request.type) {
    case 'start':
      waitsMs = [];
      sendQuestion();
      sendTimer = setInterval(sendQuestion, intervalMs);
      return undefined;
    case 'stop': {
      clearInterval(sendTimer);
      const deadline = performance.now() + (request.awaitReplies ? REPLY_TIMEOUT_MS : 0);
      while (pendingMessages.size > 0 && performance.now() < deadline) await delay(10);
      const unansweredWaitsMs = [...pendingMessages.values()].map((sentAt) => performance.now() - sentAt);
      pendingMessages.clear();
      return { waitsMs: [...waitsMs, ...unansweredWaitsMs], lostCount: unansweredWaitsMs.length };
    }
    case 'send':
      for (const userId of request.userIds) bot.say(userId, request.text);
      return undefined;
    case 'count':
      return request.userIds.filter((userId) => bot.messagesIn(userId).length > 0).length;
  }
}

parentPort?.on('message', async ({ request, port }: { request: QuietRequest; port: MessagePort }) =>
  port.postMessage(await handleRequest(request)),
);
parentPort?.postMessage({
  telegramUrl: telegram.url,
  botToken: bot.token,
  modelUrl: model.url,
} satisfies QuietEndpoints);
