import { type OutboundFile, SendError, type SendOptions, type Target } from '../../core/contracts/outbound.ts';
import { FILE_SENT_TO_DIRECT_CHAT_TEXT } from '../../core/i18n/adapters.ts';
import { getNativeId } from '../shared/translation.ts';
import type { SlackApiClient } from './api-client.ts';
import type { SlackDirectory } from './directory.ts';
import type { SlackFileTransfer } from './files.ts';
import { getThreadTs, isEphemeral, userIdSchema } from './ids.ts';
import type { SlackPreviewer } from './previewer.ts';
import { buildMentionFields, buildMessageFields, formatHint, type SlackPart } from './render.ts';
import type { SlackStatusIndicator } from './status.ts';

interface SenderDependencies {
  api: SlackApiClient;
  directory: SlackDirectory;
  files: SlackFileTransfer;
  previewer: SlackPreviewer;
  status: SlackStatusIndicator;
}

/** Sends final messages. An ephemeral message never falls back to a public one. */
export class SlackSender {
  readonly #dependencies: SenderDependencies;

  constructor(dependencies: SenderDependencies) {
    this.#dependencies = dependencies;
  }

  async send(target: Target, part: SlackPart, options: Omit<SendOptions, 'key'>): Promise<void> {
    const { api, previewer, status } = this.#dependencies;
    const { index, buttons, replaces } = options;
    const destination = { channel: target.chatId, thread_ts: getThreadTs(target) };
    if (isEphemeral(target)) {
      await api.chat.postEphemeral({
        ...destination,
        user: getRecipientId(target),
        ...buildMessageFields(part, 'other', buttons),
      });
    } else if (!replaces || !(await previewer.replace(replaces, part, buttons))) {
      const mentionedId =
        index === 0 && target.mention && userIdSchema.safeParse(getNativeId(target.mention.userId)).data;
      const fields = mentionedId
        ? buildMentionFields(part, mentionedId, buttons)
        : buildMessageFields(part, 'post', buttons);
      await api.chat.postMessage({ ...destination, ...fields });
      if (replaces) void previewer.remove(replaces);
    }
    status.clearStatus(target);
  }

  /** A file cannot be ephemeral, so a file requested in a channel is sent to the user's direct chat. */
  async sendFile(target: Target, file: OutboundFile): Promise<void> {
    const { api, directory, files } = this.#dependencies;
    if (target.direct) return files.upload(file, target.chatId, getThreadTs(target));
    const user = getRecipientId(target);
    const { channel } = await api.conversations.open({ users: user });
    if (!channel?.id) throw new SendError('Slack opened no direct chat for the file', { kind: 'refused' });
    await files.upload(file, channel.id, undefined);
    const text = formatHint(FILE_SENT_TO_DIRECT_CHAT_TEXT, await directory.getCachedLocale(user));
    // A failure here is ignored, because a retry would upload the file again.
    await this.send({ ...target, ephemeral: true }, { text, plain: true }, { index: 0 }).catch(() => {});
  }
}

function getRecipientId({ userId }: Target): string {
  if (!userId) throw new SendError('A private message requires target.userId', { kind: 'refused' });
  return getNativeId(userId);
}
