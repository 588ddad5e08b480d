import type { Clock } from '../../core/common/clock.ts';
import type { Attachment, InboundMessage, Quote } from '../../core/contracts/inbound.ts';
import { LookupCache } from '../shared/cache.ts';
import { runWithTimeout } from '../shared/timeouts.ts';
import { getAttachmentKind } from '../shared/translation.ts';
import type { SlackApiClient } from './api-client.ts';
import type { SlackDirectory } from './directory.ts';
import type { SlackFileTransfer } from './files.ts';
import type { SlackHistory } from './history.ts';
import { decodeText, findMentionedChannelIds, findMentionedUserIds } from './incoming-text.ts';
import type { Installation } from './installation.ts';
import {
  extractContent,
  inlineSharedMessages,
  isEmptyContent,
  listSharedMessages,
  type MessageContent,
  type SharedMessage,
} from './message-content.ts';
import { fileSchema, getAppName, type HistoryMessage, type Message, type SharedFile } from './payloads.ts';

/** Slack requires an acknowledgement within 3 seconds, so a slow optional lookup is abandoned. */
const LOOKUP_TIMEOUT_MS = 1200;
const MAX_NAME_LOOKUPS = 10;

export interface EnricherDependencies {
  api: SlackApiClient;
  directory: SlackDirectory;
  files: SlackFileTransfer;
  history: SlackHistory;
  clock: Clock;
}

/** The conversation in which a name would be disclosed. */
export interface Audience {
  channel: string;
  /** Whether someone from another organisation reads it. */
  isExternal: boolean;
}

type ResolvedContent = Pick<InboundMessage, 'text' | 'descriptions' | 'attachments'>;

/** Looks up a message's quote, files and mentioned names. A failed lookup omits the detail and keeps the message. */
export class SlackMessageEnricher {
  readonly #dependencies: EnricherDependencies;
  readonly #installation: Installation;
  readonly #parents: LookupCache<HistoryMessage | undefined>;

  constructor(installation: Installation, dependencies: EnricherDependencies) {
    this.#dependencies = dependencies;
    this.#installation = installation;
    this.#parents = new LookupCache(dependencies.clock, { maxEntryCount: 200, ttlMs: 60_000 });
  }

  /**
   * A message that is shared without a comment becomes a forward, and with one a quote. Without a shared message, the
   * quote is the thread's parent if `quotesParent`. `content` is that of `message`, without the bot's mention.
   */
  async resolveMessage(
    message: Message,
    content: MessageContent,
    { quotesParent, ...audience }: Audience & { quotesParent: boolean },
  ): Promise<ResolvedContent & Pick<InboundMessage, 'quote' | 'forward'>> {
    const [sharedMessage, ...otherSharedMessages] = listSharedMessages(message);
    const ownContent = inlineSharedMessages(content, otherSharedMessages);
    if (sharedMessage && isEmptyContent(ownContent)) {
      const { name, userId: _, ...forwarded } = await this.#createQuote(sharedMessage, audience);
      return { ...forwarded, forward: { origin: name } };
    }
    const resolveQuote = async (): Promise<Quote | undefined> => {
      const quoted = sharedMessage ?? (quotesParent ? await this.#fetchParent(message) : undefined);
      return quoted && this.#createQuote(quoted, audience);
    };
    const [resolved, quote] = await Promise.all([this.#resolveContent(ownContent, audience), resolveQuote()]);
    return { ...resolved, quote };
  }

  /** Returns the text of each user and channel mention in `contents`, by id, for `decodeText`. */
  async getMentionNames(contents: MessageContent[], audience: Audience): Promise<Map<string, string | undefined>> {
    const { directory } = this.#dependencies;
    const wireText = contents.flatMap(({ text, descriptions }) => [text, ...descriptions]).join('\n');
    const users = findMentionedUserIds(wireText)
      .slice(0, MAX_NAME_LOOKUPS)
      .map(async (id) => {
        if (id === this.#installation.botId) return [id, `@${this.#installation.botName}`] as const;
        const person = await this.awaitOptionalLookup(directory.getOptionalPerson(id, this.#installation));
        return [id, person?.name && `@${person.name}`] as const;
      });
    const channels = findMentionedChannelIds(wireText)
      .slice(0, MAX_NAME_LOOKUPS)
      .map(async (id) => {
        const channel = await this.awaitOptionalLookup(directory.getChannelName(id));
        // The bot can see channels that the audience cannot, and anyone can type an id.
        const isVisible = id === audience.channel || !(channel?.isPrivate || audience.isExternal);
        return [id, channel && (isVisible ? `#${channel.name}` : '#(a private channel)')] as const;
      });
    return new Map(await Promise.all([...users, ...channels]));
  }

  /** Resolves with `undefined` if `lookup` fails or takes longer than `LOOKUP_TIMEOUT_MS`. */
  awaitOptionalLookup<T>(lookup: Promise<T>): Promise<T | undefined> {
    return runWithTimeout(this.#dependencies.clock, LOOKUP_TIMEOUT_MS, () => lookup).catch(() => undefined);
  }

  async #resolveContent(content: MessageContent, audience: Audience): Promise<ResolvedContent> {
    const [names, attachments] = await Promise.all([
      this.getMentionNames([content], audience),
      Promise.all(content.files.map((file) => this.#resolveAttachment(file))),
    ]);
    return { ...decodeContent(content, names), attachments: attachments.length > 0 ? attachments : undefined };
  }

  async #fetchParent({ channel, thread_ts, ts }: Message): Promise<SharedMessage | undefined> {
    if (!thread_ts || thread_ts === ts) return undefined;
    const load = () => this.#dependencies.history.fetchParent(channel, thread_ts);
    const parent = await this.awaitOptionalLookup(this.#parents.get(`${channel}:${thread_ts}`, load));
    // A parent that mentions the bot is already in the session history, or was cleared from it by `/new`.
    if (!parent || parent.text?.includes(`<@${this.#installation.botId}`)) return undefined;
    const content = inlineSharedMessages(extractContent(parent), listSharedMessages(parent));
    const authorId = parent.bot_id ? undefined : parent.user;
    return isEmptyContent(content) ? undefined : { ...content, authorId, authorName: getAppName(parent) };
  }

  async #createQuote(quoted: SharedMessage, audience: Audience): Promise<Quote> {
    const { authorId, authorName } = quoted;
    const [content, author] = await Promise.all([
      this.#resolveContent(quoted, audience),
      authorId
        ? this.awaitOptionalLookup(this.#dependencies.directory.getOptionalPerson(authorId, this.#installation))
        : undefined,
    ]);
    return { ...content, name: author?.name ?? authorName, userId: author?.id };
  }

  async #resolveAttachment(sharedFile: SharedFile): Promise<Attachment> {
    const { api, files } = this.#dependencies;
    // In Slack Connect, the event contains only the file id.
    const needsLookup = sharedFile.file_access === 'check_file_info';
    const response = needsLookup ? await this.awaitOptionalLookup(api.files.info({ file: sharedFile.id })) : undefined;
    const file = fileSchema.safeParse(response?.file).data ?? sharedFile;
    const attachment = toAttachment(file);
    if (file.transcription?.status === 'complete' && !attachment.transcript && file.vtt)
      attachment.transcript = await this.awaitOptionalLookup(files.downloadTranscript(file.vtt));
    return attachment;
  }
}

export function decodeContent(
  { text, descriptions }: MessageContent,
  names: ReadonlyMap<string, string | undefined>,
): Pick<InboundMessage, 'text' | 'descriptions'> {
  return {
    text: decodeText(text, names),
    descriptions:
      descriptions.length > 0 ? descriptions.map((description) => decodeText(description, names)) : undefined,
  };
}

/** Sets `transcript` only if the event holds all of it. */
export function toAttachment(file: SharedFile): Attachment {
  const { id, name, size, subtype, duration_ms, transcription } = file;
  // Slack labels some voice clips `video/mp4`.
  const isVoiceClip = subtype === 'slack_audio';
  const mimeType = (isVoiceClip ? file.mimetype?.replace(/^video/, 'audio') : file.mimetype) ?? undefined;
  const isWholeTranscript = transcription?.status === 'complete' && !transcription.preview?.has_more;
  return {
    kind: isVoiceClip ? 'audio' : getAttachmentKind(mimeType),
    ref: id,
    name: name ?? undefined,
    mimeType,
    size: size ?? undefined,
    durationSeconds: duration_ms ? duration_ms / 1000 : undefined,
    transcript: (isWholeTranscript && transcription.preview?.content) || undefined,
  };
}
