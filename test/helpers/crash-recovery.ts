import { setTimeout as delay, setImmediate } from 'node:timers/promises';
import * as fc from 'fast-check';
import { expect } from 'vitest';
import type { ModelServer } from '../../testing/model/server.ts';
import type { FoyerProcess } from './built-cli.ts';

/** A deployment on any platform and store, with no message limit, pacing or streaming. Users are numbered from 0. */
export interface CrashTestTarget {
  model: ModelServer;
  start(): Promise<FoyerProcess>;
  say(user: number, text: string): void;
  /** The listener must run before the platform answers the send. */
  onReply(listener: (user: number, text: string) => void): void;
}

interface Message {
  text: string;
  /** `saidAt` and `answeredAt` are indexes in the platform's global event order. */
  saidAt: number;
  answeredAt?: number;
  /** Its send was in flight at a kill, so one duplicate is allowed. */
  mayRepeat?: boolean;
}

const USER_COUNT = 40;

/**
 * Keeps `inFlight` messages unanswered and kills Foyer `kills` times, each time in the middle of a send.
 * Fails if a message is lost, answered out of order, or answered twice when its send was not in flight.
 */
export async function runCrashTest(target: CrashTestTarget, { kills = 10, inFlight = 50, seed = 2 } = {}) {
  const randomNumbers = await fc.sample(fc.nat({ max: 9999 }), { seed, numRuns: 5000, unbiased: true });
  const nextRandom = (bound: number) => Number(randomNumbers.pop()) % bound;
  const chats = Array.from({ length: USER_COUNT }, (): Message[] => []);
  const findLastAnswered = (chat: Message[]) => chat.findLast((message) => message.answeredAt !== undefined);
  const listUnanswered = () => chats.flat().filter((message) => message.answeredAt === undefined);
  const faults: string[] = [];
  let eventIndex = 0;
  let duplicateCount = 0;
  let afterAnswer = () => {};

  function say(user = nextRandom(USER_COUNT)) {
    const text = `u${user}m${chats[user].length}`;
    chats[user].push({ text, saidAt: ++eventIndex });
    target.say(user, text);
  }

  target.model.respond = ({ lastUserText, messages }) => {
    // History commits with the reply, so it holds each earlier message once, whatever was interrupted.
    const [user, number] = lastUserText.slice(1).split('m').map(Number);
    const expected = chats[user].slice(0, number + 1).flatMap(({ text }) => [text, `re ${text}`]);
    const actual = messages.map(({ content }) => content);
    const isComplete = actual.length >= Math.min(expected.length - 1, 20);
    if (!isComplete || `${actual}` !== `${expected.slice(-actual.length - 1, -1)}`)
      faults.push(`wrong history: ${actual}`);
    return { text: `re ${lastUserText}`, delayMs: nextRandom(15) };
  };
  target.onReply((user, text) => {
    const last = findLastAnswered(chats[user]);
    const next = chats[user].find((message) => message.answeredAt === undefined);
    if (last?.mayRepeat && text === `re ${last.text}`) {
      Object.assign(last, { mayRepeat: false, answeredAt: ++eventIndex });
      duplicateCount++;
    } else if (next && text === `re ${next.text}`) {
      next.answeredAt = ++eventIndex;
      afterAnswer();
    } else {
      faults.push(`user ${user} got "${text}" while waiting for the answer to ${next?.text}`);
    }
  });

  for (let count = 0; count < inFlight; count++) say();
  for (let kill = 0; kill < kills; kill++) {
    const foyer = await target.start();
    let answersUntilKill = 5 + nextRandom(90);
    afterAnswer = () => {
      say();
      if (--answersUntilKill === 0) foyer.child.kill('SIGKILL');
    };
    while (listUnanswered().length < inFlight) say();
    await expect.poll(() => foyer.child.signalCode ?? foyer.child.exitCode ?? faults[0]).toBe('SIGKILL');
    // Sends that it had written to its sockets still arrive.
    await delay(20);
    await setImmediate();
    afterAnswer = () => {};
    // A reply is committed as sent once a later message has completed its round trip.
    const answered = chats.flat().filter((message) => message.answeredAt !== undefined);
    const settledBefore = Math.max(...answered.map((message) => message.saidAt));
    for (const last of chats.map(findLastAnswered))
      if (last && Number(last.answeredAt) > settledBefore) last.mayRepeat = true;
  }

  const foyer = await target.start();
  await expect.poll(() => faults[0] ?? listUnanswered().map(({ text }) => text)).toEqual([]);
  await foyer.sendSignal('SIGTERM');
  expect(faults).toEqual([]);
  return { messages: chats.flat().length, doubled: duplicateCount };
}
