import { isCommand } from '../../core/commands/syntax.ts';
import type { Clock } from '../../core/common/clock.ts';
import { FoyerError } from '../../core/common/errors.ts';
import type { Chat, ChatMovedEvent, InboundMessage, Person } from '../../core/contracts/inbound.ts';
import { describeBotNotInConversation, describeCommandRequiresThread } from '../../core/i18n/adapters.ts';
import type { SlackDirectory } from './directory.ts';
import { ignoreApiError } from './errors.ts';
import { EPHEMERAL_TOKEN, fromTimestamp, isDirectChannel, toFoyerId } from './ids.ts';
import { createBotMentionPattern, decodeText, findMentionedUserIds } from './incoming-text.ts';
import type { Installation } from './installation.ts';
import { extractContent, isEmptyContent, listSharedMessages } from './message-content.ts';
import { type EnricherDependencies, SlackMessageEnricher } from './message-enricher.ts';
import {
  type BlockActions,
  type ChannelIdChanged,
  type EventCallback,
  isSystemNotice,
  type Message,
  type SlashCommand,
} from './payloads.ts';
import { formatHint } from './render.ts';

/** An event to store, a hint to include in the acknowledgement, or neither. */
export interface Translation {
  event?: InboundMessage;
  hint?: string;
}

/** Slack's clients split a longer text at a word boundary before 4,000 characters. */
const MIN_SPLIT_TEXT_LENGTH = 3900;
/** These commands apply to one thread, and a slash command never carries a thread id. */
const THREAD_COMMANDS = ['new', 'stop'];
const MAX_COMMAND_MENTIONS = 10;

/** Translates one installation's payloads into inbound events. Rejects if the sender or chat cannot be determined. */
export class SlackTranslator {
  readonly #installation: Installation;
  readonly #directory: SlackDirectory;
  readonly #clock: Clock;
  readonly #enricher: SlackMessageEnricher;
  readonly #botMentionPattern: RegExp;

  constructor(installation: Installation, dependencies: EnricherDependencies) {
    this.#installation = installation;
    this.#directory = dependencies.directory;
    this.#clock = dependencies.clock;
    this.#enricher = new SlackMessageEnricher(installation, dependencies);
    this.#botMentionPattern = createBotMentionPattern(installation);
  }

  /** False for the bot's own messages and for Slack's notices. */
  isFromPerson(message: Message): boolean {
    return message.user !== this.#installation.botId && !isSystemNotice(message);
  }

  isAddressed({ channel, text }: Message): boolean {
    return isDirectChannel(channel) || (text ?? '').search(this.#botMentionPattern) >= 0;
  }

  async translateInteraction(payload: BlockActions | SlashCommand): Promise<Translation> {
    return payload.type ? { event: await this.#translateBlockActions(payload) } : this.#translateSlashCommand(payload);
  }

  translateChannelMove(event: ChannelIdChanged): ChatMovedEvent {
    const toChatReference = (chatId: string) => ({ chatId, place: toFoyerId(this.#installation.team, chatId) });
    return { type: 'moved', from: toChatReference(event.old_channel_id), to: toChatReference(event.new_channel_id) };
  }

  /** Reads only the fields shared by `message` and `app_mention`, so that both produce the same event. */
  async translateMessage(message: Message, callback: EventCallback | undefined): Promise<InboundMessage | undefined> {
    const { user, channel, ts, thread_ts } = message;
    const [sender, shared] = await Promise.all([
      this.#directory.getPerson(user, this.#installation),
      this.#isSharedChannel(channel, callback),
    ]);
    if (!sender) return undefined;
    const direct = isDirectChannel(channel);
    const addressed = this.isAddressed(message);
    const content = extractContent(message);
    if (direct && isEmptyContent(content) && listSharedMessages(message).length === 0)
      content.descriptions.push('a message of an unknown kind, which cannot be read');
    const text = content.text.replace(this.#botMentionPattern, '').trim();
    const resolved = await this.#enricher.resolveMessage(
      message,
      { ...content, text },
      {
        channel,
        isExternal: shared || Boolean(sender.outsider),
        // A command targets the author of its quote, so the thread's parent message is not quoted for commands.
        quotesParent: addressed && !isCommand(text),
      },
    );
    return {
      type: 'message',
      key: `${this.#installation.team}:${channel}:${ts}`,
      sender,
      chat: this.#createChat(channel, thread_ts ?? ts, sender, shared),
      messageId: ts,
      ...resolved,
      text: isCommand(text) ? await this.#decodeCommand(text) : resolved.text,
      sentAt: fromTimestamp(ts),
      addressed: addressed || (thread_ts ? 'in-known-thread' : false),
      // At a channel's top level, the rest would start another thread.
      mayContinue: (Boolean(direct || thread_ts) && content.text.length >= MIN_SPLIT_TEXT_LENGTH) || undefined,
      token: (direct && thread_ts) || undefined,
    };
  }

  async #translateSlashCommand({ text, user_id, channel_id, trigger_id }: SlashCommand): Promise<Translation> {
    const [sender, conversation] = await this.#getSenderAndConversation(user_id, channel_id);
    if (!sender) return {};
    const { botName } = this.#installation;
    // A slash command can be sent from any conversation, including a DM between two users.
    if (!conversation) return { hint: formatHint(describeBotNotInConversation(botName), sender.language) };
    const chat = this.#createChat(channel_id, undefined, sender, conversation.shared);
    const commandText = `/${text.trim().replace(/^\//, '')}`;
    const name = /^\/(\w+)/.exec(commandText)?.[1]?.toLowerCase() ?? '';
    if (!chat.direct && THREAD_COMMANDS.includes(name)) {
      return { hint: formatHint(describeCommandRequiresThread(`@${botName} /${name}`), sender.language) };
    }
    const command = isCommand(commandText) ? await this.#decodeCommand(commandText) : '/help';
    return {
      event: this.#createCommandMessage(
        `command:${trigger_id}`,
        sender,
        chat,
        command,
        chat.direct ? undefined : EPHEMERAL_TOKEN,
      ),
    };
  }

  async #translateBlockActions({
    user,
    channel,
    container,
    message,
    actions: [action],
  }: BlockActions): Promise<InboundMessage | undefined> {
    const [sender, conversation] = await this.#getSenderAndConversation(user.id, channel.id);
    if (!sender || !conversation) return undefined;
    const thread = container?.thread_ts ?? message?.thread_ts ?? undefined;
    const chat = this.#createChat(channel.id, thread, sender, conversation.shared);
    const token = chat.direct ? thread : container?.is_ephemeral ? EPHEMERAL_TOKEN : undefined;
    return this.#createCommandMessage(
      `press:${channel.id}:${user.id}:${action.action_ts}`,
      sender,
      chat,
      action.value,
      token,
    );
  }

  #getSenderAndConversation(
    user: string,
    channel: string,
  ): Promise<[Person | undefined, { shared: boolean } | undefined]> {
    return Promise.all([this.#directory.getPerson(user, this.#installation), this.#directory.getConversation(channel)]);
  }

  #createCommandMessage(
    key: string,
    sender: Person,
    chat: Chat,
    text: string,
    token: string | undefined,
  ): InboundMessage {
    return { type: 'message', key, sender, chat, text, sentAt: this.#clock.now(), addressed: true, token };
  }

  #createChat(id: string, threadId: string | undefined, sender: Person, shared: boolean): Chat {
    const { team } = this.#installation;
    const home = toFoyerId(team);
    if (isDirectChannel(id)) return { id, direct: true, places: [], home };
    return {
      id,
      threadId,
      direct: false,
      places: [toFoyerId(team, id), home],
      home,
      shared: shared || !!sender.outsider,
    };
  }

  async #isSharedChannel(channel: string, callback: EventCallback | undefined): Promise<boolean> {
    const { authorizations, is_ext_shared_channel: shared } = callback ?? {};
    const { team } = this.#installation;
    // Slack names one installation only, even when the app has several in a shared channel.
    const authorization = authorizations?.[0];
    const isOwnInstallation = !authorization || authorization.team_id === team || authorization.enterprise_id === team;
    if (isOwnInstallation && (typeof shared === 'boolean' || isDirectChannel(channel))) return shared ?? false;
    const conversation = await this.#directory.getConversation(channel);
    if (conversation) return conversation.shared;
    if (isOwnInstallation) return true;
    throw new FoyerError(
      'slack_other_installation',
      'The event is for another installation of the app than that of bot_token. Give each account its own Slack app',
    );
  }

  /** In a command, a mention becomes a user id and its lookup is mandatory. */
  async #decodeCommand(text: string): Promise<string> {
    const ids = findMentionedUserIds(text);
    const entries = ids.slice(0, MAX_COMMAND_MENTIONS).map(async (id) => {
      const person = await this.#directory.getPerson(id, this.#installation).catch(ignoreApiError(/^user_not_/));
      return [id, person?.id] as const;
    });
    return decodeText(text, new Map(await Promise.all(entries)));
  }
}
