import { setTimeout as delay } from 'node:timers/promises';

export const MAX_OUTPUT_TOKENS = 1000;
const USAGE = { inputTokens: 10, outputTokens: MAX_OUTPUT_TOKENS };
const CALL_TOKENS = USAGE.inputTokens + USAGE.outputTokens;
/** After this many messages, one more is sent to the workspace whose budget is capped. */
const CAPPED_MESSAGE_INTERVAL = 10;

/** Sends numbered messages from many users, and verifies the model requests and the replies. */
export class TrafficGenerator {
  readonly violations = [];
  readonly capped;
  sentCount = 0;
  duplicateCount = 0;
  readonly #chats;
  readonly #senders;
  /** By reply text: how many duplicates are allowed, one for each fault during which the reply was claimed. */
  readonly #allowedDuplicates = new Map();
  readonly #unansweredCappedChats = new Set();

  /** `senders` maps each account to its send function. Even users write to `polling`, and odd users to `hooked`. */
  constructor(messageCount, model, bots, senders) {
    this.#senders = senders;
    this.#chats = Array.from({ length: Math.ceil(messageCount / 50) * 2 }, () => ({ sentCount: 0, answeredCount: 0 }));
    this.capped = { budget: Math.round((messageCount / CAPPED_MESSAGE_INTERVAL) * CALL_TOKENS * 0.8), spent: 0 };
    model.recording = false;
    model.respond = (request) => this.#respondAsModel(request);
    for (const bot of [bots.polling, bots.hooked])
      bot.onMessage = ({ chatId, text }) => this.#verifyReply(chatId - 1, text);
    bots.capped.onMessage = ({ chatId }) => this.#unansweredCappedChats.delete(chatId);
  }

  async sendMessages(count, durationMs) {
    const startedAt = performance.now();
    for (let sent = 0; sent < count; sent++) {
      const delayMs = startedAt + (durationMs * sent) / count - performance.now();
      if (delayMs > 5) await delay(delayMs);
      // Two in a row from each user, so that one session has rows on two nodes.
      const user = Math.floor(this.sentCount++ / 2) % this.#chats.length;
      this.#senders[user % 2 ? 'hooked' : 'polling'](user + 1, `${user}:${this.#chats[user].sentCount++}`);
      if (this.sentCount % CAPPED_MESSAGE_INTERVAL > 0) continue;
      this.#unansweredCappedChats.add(1e6 + this.sentCount);
      this.#senders.capped(1e6 + this.sentCount, 'capped');
    }
  }

  countUnanswered() {
    return this.#chats.reduce(
      (sum, { sentCount, answeredCount }) => sum + sentCount - answeredCount,
      this.#unansweredCappedChats.size,
    );
  }

  allowDuplicate(text) {
    this.#allowedDuplicates.set(text, (this.#allowedDuplicates.get(text) ?? 0) + 1);
  }

  #respondAsModel({ lastUserText, messages }) {
    if (lastUserText === 'capped') {
      this.capped.spent += CALL_TOKENS;
      return { text: 'ok', usage: USAGE, delayMs: 300 };
    }
    const [user, number] = lastUserText.split(':');
    const earlier = [number - 2, number - 1].filter((each) => each >= 0).map((each) => `${user}:${each}`);
    const expected = [...earlier.flatMap((text) => [text, `re ${text}`]), lastUserText];
    const actual = messages.map(({ content }) => content);
    if (`${actual}` !== `${expected}`) this.violations.push(`wrong history: ${actual}`);
    return { text: `re ${lastUserText}`, delayMs: 20 };
  }

  #verifyReply(user, text) {
    const chat = this.#chats[user];
    if (text === `re ${user}:${chat.answeredCount}`) {
      chat.answeredCount++;
    } else if (this.#allowedDuplicates.get(text) > 0 && Number(text.split(':')[1]) < chat.answeredCount) {
      this.#allowedDuplicates.set(text, this.#allowedDuplicates.get(text) - 1);
      this.duplicateCount++;
    } else {
      this.violations.push(`user ${user} got "${text}" while waiting for answer ${chat.answeredCount}`);
    }
  }
}
