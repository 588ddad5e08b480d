import { hash } from 'node:crypto';
import type { Transaction } from '../../store/store.ts';
import type { InboundMessage } from '../contracts/inbound.ts';
import { describeSwitchOffer, describeWorkspaceChange, TRUNCATED_REPLY_TEXT } from '../i18n/conversation.ts';
import { joinLines, localizeText } from '../i18n/localized-text.ts';
import type { Envelope } from '../queue/inbox.ts';
import { buildSystemContent } from '../queue/outbox.ts';
import { type Account, getCommandFormatter } from './account.ts';
import type { Answer, Reply, ReplyPolicy, ReplySink } from './reply-sink.ts';

const OUTBOX_POLICY: ReplyPolicy = {
  supportsStreaming: true,
  supportsDeferredMessages: true,
  supportsApprovals: true,
  requiresReply: false,
  isWorkspaceFixed: false,
  commandParsing: 'all',
};

/** Replies to a chat through its account's outbox. A chat displays no status, so the `report` methods do nothing. */
export class OutboxSink implements ReplySink {
  readonly policy = OUTBOX_POLICY;
  readonly #account: Account;

  constructor(account: Account) {
    this.#account = account;
  }

  async claimMessage(tx: Transaction, message: InboundMessage, now: number): Promise<boolean> {
    const { settings, dispatcher } = this.#account;
    const keyHash = hash('sha256', `${settings.name} ${message.key}`, 'base64url').slice(0, 22);
    if (!(await tx.inbox.claimDedupKey(keyHash, now))) return false;
    await dispatcher.grantReplyQuota(tx, message);
    return true;
  }

  supportsCommand(): boolean {
    return true;
  }

  /** Prepends the envelope's workspace notices to the text. */
  sendReply(tx: Transaction, envelope: Envelope, language: string, reply: Reply): Promise<void> {
    const { origin, target, workspaceChangeNotice, switchOffer } = envelope;
    const { content } = reply;
    const formatCode = (text: string): string => (content.format === 'markdown' ? `\`${text}\`` : text);
    const notices = [];
    if (workspaceChangeNotice !== undefined) notices.push(describeWorkspaceChange(formatCode(workspaceChangeNotice)));
    if (switchOffer !== undefined) {
      const command = `${getCommandFormatter(this.#account, true)('workspace')} switch ${switchOffer}`;
      notices.push(describeSwitchOffer(formatCode(switchOffer), formatCode(command)));
    }
    const text = [...notices.map((notice) => localizeText(notice, language)), content.text].join('\n\n');
    return this.#account.dispatcher.enqueueMessage(tx, origin, {
      language,
      ...reply,
      target: reply.target ?? target,
      content: { ...content, text },
    });
  }

  /** Warnings follow the answer in a message of their own. */
  async sendAnswer(tx: Transaction, envelope: Envelope, language: string, answer: Answer): Promise<void> {
    const { text, replaces, truncated } = answer;
    await this.sendReply(tx, envelope, language, { content: { text, format: 'markdown' }, replaces });
    const warnings = truncated ? [...answer.warnings, TRUNCATED_REPLY_TEXT] : answer.warnings;
    if (warnings.length === 0) return;
    await this.#account.dispatcher.enqueueMessage(tx, envelope.origin, {
      target: envelope.target,
      content: buildSystemContent(joinLines(...warnings), language),
    });
  }

  sendNotice(tx: Transaction, envelope: Envelope, language: string, notice: Reply): Promise<void> {
    return this.sendReply(tx, envelope, language, notice);
  }

  async reportQueued(): Promise<void> {}

  async reportSuspended(): Promise<void> {}

  reportDropped(): void {}
}
