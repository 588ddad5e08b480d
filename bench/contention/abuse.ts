import assert from 'node:assert/strict';
import { setTimeout as delay } from 'node:timers/promises';
import type { ModelServer } from '../../testing/model/server.ts';
import type { SayOptions, TelegramBot } from '../../testing/telegram/bot.ts';
import type { TelegramServer } from '../../testing/telegram/server.ts';
import type { Toml } from '../../testing/temp-deployment.ts';
import { createRange } from '../load.ts';
import type { CappedProcess } from './capped-process.ts';
import type { QuietOptions, QuietWorkspace } from './quiet-workspace.ts';
import type { BenchStore } from './stores.ts';
import { REPLY_TIMEOUT_MS } from './traffic.ts';

/** A running server, and the mocks of the abusing workspace, which is `default` unless the abuse seeds one. */
export interface AbuseContext {
  server: CappedProcess;
  gatewayUrl: string;
  store: BenchStore;
  telegram: TelegramServer;
  bot: TelegramBot;
  model: ModelServer;
  quiet: QuietWorkspace;
  /** Aborted when the row ends or the server dies. */
  signal: AbortSignal;
  /** The abusing workspace's messages that got no reply. */
  lostCount: number;
  /** Runs `action` while the quiet workspace chats. Build the inputs before, and check the results after. */
  measure<T>(action: () => Promise<T>): Promise<T>;
  /** Runs the command line under the same memory cap. Throws on a non-zero exit code. */
  runCommand(commandLine: string): Promise<void>;
}

export interface Abuse {
  name: string;
  /** What `sizes` and the result of `run` count. */
  description: string;
  sizes: { tenfold: number; limit: number };
  /** Seeds a workspace with that many turns for each size. */
  seedTurns?: boolean;
  /** Runs the larger size before the quiet workspace's first message, and takes the baseline last. */
  coldStart?: boolean;
  config?: Toml;
  nodeOptions?: string[];
  quiet?: QuietOptions;
  /** Returns a count that is evidence of the abuse, and throws if the server did not process it. */
  run(context: AbuseContext, size: number): Promise<number>;
}

let nextUserId = 10_000;

/** Returns Telegram user ids that no earlier call returned. */
export const allocateUserIds = (count: number): number[] => createRange(count).map(() => nextUserId++);

/** Returns whether `condition` became true. The timeout restarts whenever `getProgress` changes. */
export async function waitUntil(
  { signal }: AbuseContext,
  condition: () => boolean | Promise<boolean>,
  getProgress: () => number = () => 0,
): Promise<boolean> {
  let [progress, deadline] = [getProgress(), performance.now() + REPLY_TIMEOUT_MS];
  while (!(await condition())) {
    if (progress !== getProgress()) [progress, deadline] = [getProgress(), performance.now() + REPLY_TIMEOUT_MS];
    if (performance.now() > deadline) return false;
    await delay(20, undefined, { signal });
  }
  return true;
}

/** Sends one message from each of `userIds` at once, and returns the first reply to each. Counts the rest as lost. */
export async function sendMessages(
  context: AbuseContext,
  userIds: number[],
  buildText: string | (() => string),
  options?: SayOptions,
): Promise<string[]> {
  const { bot } = context;
  const offsets = userIds.map((userId) => [userId, bot.messagesIn(userId).length] as const);
  const listReplies = (): string[] => offsets.flatMap(([userId, offset]) => bot.messagesIn(userId)[offset]?.text ?? []);
  for (const userId of userIds) bot.say(userId, typeof buildText === 'string' ? buildText : buildText(), options);
  await waitUntil(
    context,
    () => listReplies().length === userIds.length,
    () => listReplies().length,
  );
  context.lostCount += userIds.length - listReplies().length;
  return listReplies();
}

/** Returns how many of `replies` match `pattern`. Throws if none does. */
export function countMatches(replies: string[], pattern: RegExp): number {
  const matchCount = replies.filter((reply) => pattern.test(reply)).length;
  assert(matchCount > 0, `No reply matches ${pattern}. The first is: ${replies[0]}`);
  return matchCount;
}

export function postRequest(
  context: AbuseContext,
  path: string,
  key: string,
  body: string | Buffer,
): Promise<Response> {
  const headers = { authorization: `Bearer ${key}` };
  return fetch(`${context.gatewayUrl}${path}`, { method: 'POST', headers, body, signal: context.signal });
}

/** Executes a management operation as the operator. Throws unless it succeeds. */
export async function executeOperation(context: AbuseContext, name: string, input: object): Promise<Response> {
  const response = await postRequest(context, `/v1/admin/${name}`, context.store.operatorKey, JSON.stringify(input));
  if (!response.ok) throw new Error(`${name} returned ${response.status}: ${await response.text()}`);
  return response;
}

export async function createApiKey(context: AbuseContext, workspace: string, role: string): Promise<string> {
  const response = await executeOperation(context, 'key.create', { workspace, role });
  return ((await response.json()) as { key: string }).key;
}
