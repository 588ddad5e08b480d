import type { Adapter } from '../../core/contracts/adapter.ts';
import type { Chat, ContextMessage, Sender } from '../../core/contracts/inbound.ts';
import type { HistoryQuery } from './history.ts';
import { compareTimestamps, fromTimestamp, toFoyerId, toTimestamp } from './ids.ts';
import type { Installation } from './installation.ts';
import {
  extractContent,
  inlineSharedMessages,
  isEmptyContent,
  listSharedMessages,
  type MessageContent,
} from './message-content.ts';
import { decodeContent, type EnricherDependencies, SlackMessageEnricher, toAttachment } from './message-enricher.ts';
import { getAppName, type HistoryMessage, isSystemNotice } from './payloads.ts';

type ContextRange = Parameters<NonNullable<Adapter['fetchContext']>>[1];

/** Implements `Adapter.fetchContext`. */
export class SlackContextFetcher {
  readonly #installation: Installation;
  readonly #dependencies: EnricherDependencies;
  readonly #enricher: SlackMessageEnricher;

  constructor(installation: Installation, dependencies: EnricherDependencies) {
    this.#installation = installation;
    this.#dependencies = dependencies;
    this.#enricher = new SlackMessageEnricher(installation, dependencies);
  }

  async fetchContext(chat: Chat, range: ContextRange, signal: AbortSignal): Promise<ContextMessage[]> {
    const query = { channel: chat.id, oldest: toTimestamp(range.sentAfter), latest: range.beforeMessageId, signal };
    const messages = await this.#listMessages(query, chat.threadId, range.limit);
    const entries = messages.map((message) => ({ message, ...extractContextContent(message) }));
    // The latest messages come first, so that they get the lookups if those run out.
    const latestFirst = entries.filter(({ content }) => !isEmptyContent(content)).reverse();
    const pendingSenders = Promise.all(latestFirst.map(({ message }) => this.#getSender(message)));
    const audience = { channel: chat.id, isExternal: Boolean(chat.shared) };
    const names = await this.#enricher.getMentionNames(
      latestFirst.map(({ content }) => content),
      audience,
    );
    const senders = await pendingSenders;
    const contextMessages = latestFirst.map(({ message, content, forward }, index): ContextMessage => {
      const sender = senders[index];
      const position = { messageId: message.ts, sentAt: fromTimestamp(message.ts) };
      // Without a user id, core could not exclude the message of an erased or removed user.
      if (!sender)
        return {
          ...position,
          sender: { kind: 'webhook' },
          text: '',
          descriptions: ['a message, which cannot be read'],
        };
      return {
        ...position,
        ...decodeContent(content, names),
        sender,
        forward,
        attachments: content.files.length > 0 ? content.files.map(toAttachment) : undefined,
        isOwn: message.user === this.#installation.botId || undefined,
        writerName: sender.kind === 'person' ? sender.name : getAppName(message),
      };
    });
    return contextMessages.reverse();
  }

  /** A thread that began with a mention of the bot continues its channel's conversation, so it includes that too. */
  async #listMessages(query: HistoryQuery, threadTs: string | undefined, limit: number): Promise<HistoryMessage[]> {
    const { history } = this.#dependencies;
    const { oldest, latest } = query;
    const selectMessages = (messages: HistoryMessage[]): HistoryMessage[] =>
      messages
        .filter(({ ts }) => compareTimestamps(ts, oldest) > 0 && (!latest || compareTimestamps(ts, latest) < 0))
        .filter((message) => !isSystemNotice(message))
        .slice(-limit);
    if (!threadTs || threadTs === latest) return selectMessages(await history.listChannel(query, limit));
    const thread = selectMessages(await history.listThread(query, threadTs));
    const [parent] = thread;
    const beganWithMention = parent?.ts === threadTs && parent.text?.includes(`<@${this.#installation.botId}`);
    if (!beganWithMention || thread.length >= limit) return thread;
    const preceding = await history.listChannel({ ...query, latest: threadTs }, limit - thread.length).catch(() => []);
    return selectMessages([...preceding, ...thread]);
  }

  /** Returns `undefined` if the writer's user id cannot be determined. */
  async #getSender(message: HistoryMessage): Promise<Sender | undefined> {
    const { user, bot_id, user_profile } = message;
    const { botId, team, organisation } = this.#installation;
    if (!user || bot_id || user === botId) return { kind: 'bot' };
    const lookup = this.#dependencies.directory.getOptionalPerson(user, this.#installation);
    const sender = await this.#enricher.awaitOptionalLookup(lookup.then((person): Sender => person ?? { kind: 'bot' }));
    // Outside Enterprise Grid, the id of a member of the installing team needs no lookup.
    if (sender || organisation.startsWith('E') || (message.user_team ?? message.team) !== team) return sender;
    return {
      kind: 'person',
      id: toFoyerId(team, user),
      name: user_profile?.display_name || user_profile?.real_name || user,
    };
  }
}

function extractContextContent(message: HistoryMessage): { content: MessageContent } & Pick<ContextMessage, 'forward'> {
  const ownContent = extractContent(message);
  const sharedMessages = listSharedMessages(message);
  const forwarded = isEmptyContent(ownContent) && sharedMessages.length === 1 ? sharedMessages[0] : undefined;
  const content = forwarded ?? inlineSharedMessages(ownContent, sharedMessages);
  const reactions = message.reactions?.map(({ name, count }) => `:${name}: (${count})`).join(', ');
  if (reactions) content.descriptions.push(`reactions: ${reactions}`);
  return { content, forward: forwarded && { origin: forwarded.authorName } };
}
