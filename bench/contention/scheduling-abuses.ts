import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import { createRange } from '../load.ts';
import {
  type Abuse,
  type AbuseContext,
  allocateUserIds,
  countMatches,
  executeOperation,
  sendMessages,
  waitUntil,
} from './abuse.ts';

/** How long a state is held or observed. A wait of this length misses the target by far. */
const OBSERVATION_MS = 1500;

/** Starts `turnCount` turns on a held model. Then measures while `action` runs and the turns finish. */
async function measureDuringSlowTurns(context: AbuseContext, turnCount: number, action?: () => void): Promise<number> {
  const { model } = context;
  model.hold();
  const replies = sendMessages(context, allocateUserIds(turnCount), 'Take your time.');
  // If the server dies, the rejection may come before the `await` below.
  replies.catch(() => {});
  for (let previousCount = 0; model.open === 0 || model.open > previousCount; ) {
    previousCount = model.open;
    await delay(300, undefined, { signal: context.signal });
  }
  const openCount = model.open;
  await context.measure(async () => {
    action?.();
    await delay(OBSERVATION_MS);
    model.release();
    countMatches(await replies, /^Done/);
  });
  return openCount;
}

/** Abuses of turn slots, sends and timers, and work that a user induces. */
export const SCHEDULING_ABUSES: Abuse[] = [
  {
    name: 'turn-slots',
    description: "chats on a slow model, before the quiet workspace's first message; concurrent model calls",
    sizes: { tenfold: 100, limit: 600 },
    coldStart: true,
    run: (context, size) => measureDuringSlowTurns(context, size),
  },
  {
    name: 'reload',
    description: "slow turns during a reload that changes their account's token; turns in progress",
    sizes: { tenfold: 10, limit: 100 },
    async run(context, size) {
      const { telegram, store, server } = context;
      const replacement = telegram.bot(`${allocateUserIds(1)}:NEW_token`);
      // The turns in progress may reply through either token.
      replacement.onMessage = context.bot.post.bind(context.bot);
      const openCount = await measureDuringSlowTurns(context, size, () => {
        store.deployment.configure({ channels: { noisy: { bot_token: replacement.token } } });
        server.child.kill('SIGHUP');
      });
      const hasRestarted = await context.measure(() => waitUntil(context, () => replacement.updates.polling));
      assert(hasRestarted, 'The account did not restart with the new token');
      context.bot = Object.assign(replacement, { onMessage: undefined });
      return openCount;
    },
  },
  {
    name: 'shared-bot',
    description: "replies queued on the quiet workspace's bot, with pacing on; replies sent",
    sizes: { tenfold: 30, limit: 150 },
    config: { delivery: { pace: true } },
    quiet: { intervalMs: 200 },
    run: (context, size) =>
      context.measure(async () => {
        const userIds = allocateUserIds(size);
        await context.quiet.sendFromUsers(userIds, 'Hello.');
        await waitUntil(context, async () => (await context.quiet.countAnsweredUsers(userIds)) === size);
        const answeredCount = await context.quiet.countAnsweredUsers(userIds);
        context.lostCount += size - answeredCount;
        return answeredCount;
      }),
  },
  {
    name: 'reminders',
    description: 'strangers with 100 reminders due every minute, who block the bot; model calls for reminders',
    sizes: { tenfold: 1, limit: 10 },
    async run(context, size) {
      const { bot, model, store } = context;
      const userIds = allocateUserIds(size);
      // Distinct from the text of the previous size's reminders, which may still be firing.
      const text = `Stand up, ${userIds[0]}.`;
      const call = { name: 'reminder_set', arguments: { text, cron: '0 0 1 1 *' } };
      model.respond = ({ messages }) =>
        messages.at(-1)?.role === 'tool' ? 'Done.' : { toolCalls: createRange(25).map(() => call) };
      for (const _ of createRange(4)) await sendMessages(context, userIds, 'Remind me.');
      assert.equal(store.countRows("reminders where cron = '0 0 1 1 *'"), 100 * size);

      const blocked = { status: 403, description: 'Forbidden: bot was blocked by the user' };
      bot.fail('sendMessage', blocked, { times: Infinity, when: ({ chat_id }) => userIds.includes(Number(chat_id)) });
      let modelCallCount = 0;
      model.respond = ({ lastUserText }) => (lastUserText.includes(text) ? `Reminder ${++modelCallCount}.` : 'Done.');
      // Due now, instead of at the next minute.
      const now = Date.now();
      store.runSql(
        `update reminders set cron = '* * * * *', due_at = ${now}, not_before = ${now} where cron = '0 0 1 1 *'`,
      );
      await context.measure(() => waitUntil(context, () => modelCallCount > 0).then(() => delay(OBSERVATION_MS)));
      return modelCallCount;
    },
  },
  {
    name: 'reminder-chain',
    description: 'strangers whose reminder tries to set another; replies, which must be two for each',
    sizes: { tenfold: 10, limit: 100 },
    async run(context, size) {
      const userIds = allocateUserIds(size);
      const toolCalls = [{ name: 'reminder_set', arguments: { text: 'Set another.', in_minutes: 0.001 } }];
      context.model.respond = ({ messages }) => (messages.at(-1)?.role === 'tool' ? 'Done.' : { toolCalls });
      const countReplies = (): number => userIds.flatMap((userId) => context.bot.messagesIn(userId)).length;
      await context.measure(async () => {
        await sendMessages(context, userIds, 'Remind me.');
        await waitUntil(context, () => countReplies() >= 2 * size, countReplies);
      });
      assert.equal(context.store.countRows('reminders'), 0, "A reminder's turn set another reminder");
      assert.equal(countReplies(), 2 * size);
      return countReplies();
    },
  },
  {
    name: 'approvals',
    description: 'strangers who request 32 supervised calls and send `/stop`, five times; messages to the Owner',
    sizes: { tenfold: 1, limit: 10 },
    async run(context, size) {
      const [ownerId = 0, ...userIds] = allocateUserIds(size + 1);
      const owner = { workspace: 'default', user: `telegram:${ownerId}`, role: 'owner' };
      await executeOperation(context, 'identity.assign', owner);
      await sendMessages(context, [ownerId], '/whoami');
      // The calls are never approved, so nothing is fetched.
      const toolCalls = createRange(32).map((index) => ({
        name: 'http_fetch',
        arguments: { url: `${context.model.url}/${index}` },
      }));
      context.model.respond = ({ messages }) => (messages.at(-1)?.role === 'tool' ? 'Done.' : { toolCalls });
      await context.measure(async () => {
        for (const _ of createRange(5)) {
          await sendMessages(context, userIds, 'Fetch these pages.');
          await sendMessages(context, userIds, '/stop');
        }
      });
      return context.bot.messagesIn(ownerId).length - 1;
    },
  },
  {
    name: 'removed-user',
    description: '`/help` commands from a removed user in a group; notices posted',
    sizes: { tenfold: 15, limit: 1000 },
    async run(context, size) {
      const { bot } = context;
      const [userId = 0, observerId = 0] = allocateUserIds(2);
      await sendMessages(context, [userId], '/whoami');
      await executeOperation(context, 'identity.remove', { workspace: 'default', user: `telegram:${userId}` });
      await context.measure(async () => {
        for (const _ of createRange(size)) bot.say(userId, '/help@foyer_bot', { chat: -userId });
        // Updates are ingested in order, so this reply follows them all.
        await sendMessages(context, [observerId], '/whoami');
        await waitUntil(context, () => bot.messagesIn(-userId).length > 0);
      });
      return bot.messagesIn(-userId).length;
    },
  },
  {
    name: 'clock-step',
    description: 'times that the wall clock steps back ten minutes; turns stored with the earlier time',
    sizes: { tenfold: 1, limit: 6 },
    nodeOptions: [`--import=${new URL('./shift-clock.ts', import.meta.url)}`],
    async run(context, size) {
      await context.measure(async () => {
        for (const _ of createRange(size)) {
          context.server.child.kill('SIGUSR2');
          await delay(OBSERVATION_MS / size);
        }
      });
      return context.store.countRows(`history where created_at < ${Date.now() - (size - 0.5) * 600_000}`);
    },
  },
];
