/*
 * The schemas of the JSON that the store holds. They import nothing, so no change to an in-memory type can reach them.
 * A key or a literal value here is part of the stored format: changing one requires a new version (see versions.ts).
 */

export interface StoredToolCall {
  id: string;
  name: string;
  arguments: string;
  /** JSON: one of the `Stored*Signature` schemas. */
  signature?: string;
}

export type StoredModelMessage =
  | { role: 'user'; content: string; images?: Array<{ mimeType: string; base64: string }> }
  | { role: 'assistant'; content: string; toolCalls?: StoredToolCall[] }
  | { role: 'tool'; callId: string; content: string; isError?: boolean };

export interface StoredChat {
  id: string;
  threadId?: string;
  direct: boolean;
  places: string[];
  home?: string;
  shared?: boolean;
}

export interface StoredTarget {
  chatId: string;
  threadId?: string;
  direct: boolean;
  replyTo?: string;
  userId?: string;
  token?: string;
  ephemeral?: boolean;
  mention?: { userId: string; name: string };
}

export interface StoredAttachment {
  kind: 'image' | 'document' | 'audio' | 'video' | 'other';
  ref: string;
  name?: string;
  mimeType?: string;
  size?: number;
  durationSeconds?: number;
  transcript?: string;
}

export interface StoredPerson {
  kind: 'person';
  id: string;
  name?: string;
  language?: string;
  timezone?: string;
  handle?: string;
  team?: string;
  outsider?: boolean;
}

export interface StoredRequestOrigin {
  tenant: string;
  account: string;
  channel: string;
  userId: string;
  requestId: string;
  audience: { kind: 'direct' } | { kind: 'group'; place: string; trusted: boolean };
  bindingEpoch?: string | null;
  sessionId?: string;
  barrier?: 'inviteOnly' | 'removed' | 'mustChoose';
  confined?: boolean;
  outsider?: boolean;
  language?: string;
  sender?: StoredPerson;
  model?: string;
}

export interface StoredPendingRequest {
  requestId: string;
  tenant: string;
  stream: boolean;
  once?: { keyHash: string; requestHash: string };
  earlier?: StoredModelMessage[];
  model?: string;
  maxOutputTokens?: number;
  storedAt: number;
}

/** `reminders.origin`. */
export interface StoredReminderOrigin {
  stamp: StoredRequestOrigin;
  target: StoredTarget;
  chat: StoredChat;
}

export interface StoredQuote {
  text: string;
  name?: string;
  userId?: string;
  attachments?: StoredAttachment[];
  descriptions?: string[];
}

export interface StoredQueuedMessage {
  text: string;
  quote?: StoredQuote;
  attachments?: StoredAttachment[];
  descriptions?: string[];
  forward?: { origin?: string };
  messageId?: string;
  mayContinue?: boolean;
}

/** `inbox.payload`. */
export interface StoredInboxPayload extends StoredReminderOrigin, StoredQueuedMessage {
  earlierMessages?: StoredQueuedMessage[];
  announce?: string;
  switchOffer?: string;
  reminder?: true;
  sentAt?: number;
  overflowed?: boolean;
  exchange?: StoredPendingRequest;
}

export type StoredCallState =
  | { state: 'new' | 'running' }
  | { state: 'waiting'; approvalId: string; target?: { serverFingerprint?: string; schemaHash?: string } }
  | { state: 'done'; content: string; isError?: boolean };

/** `inbox.journal`. */
export interface StoredJournal {
  messages: StoredModelMessage[];
  calls?: StoredCallState[];
}

export interface StoredFailure {
  code: string;
  kind?: 'forbidden' | 'invalid' | 'not_found' | 'conflict' | 'limit' | 'unavailable';
  retryAfterSeconds?: number;
  final?: boolean;
}

/** `outbox.payload`. */
export interface StoredOutboxPayload {
  key: string;
  requestId?: string;
  target: StoredTarget;
  content: { text: string; format: 'markdown' | 'plain' };
  buttons?: Array<{ label: string; command: string }>;
  file?: { name: string; mimeType: string; content: string };
  replaces?: string;
  language?: string;
  failure?: StoredFailure;
  allotted?: { part: string; length: number; replyTo: string; token?: string; sequence: number };
}

/** `api_replies.reply`. SQL in transfer/restrictions.ts reads `inboxId`. */
export type StoredApiReply =
  | { state: 'queued'; inboxId: number }
  | {
      state: 'waiting';
      inboxId: number;
      sessionId: string;
      approvals: Array<{ id: string; tool: string; arguments: string; approver: string; expires_at: string }>;
    }
  | {
      state: 'answered';
      sessionId?: string;
      text: string;
      remarks?: string[];
      cutOff?: boolean;
      cancelledCalls?: Array<{ id: string; tool: string; state: string; message: string }>;
      usage?: { inputTokens: number; outputTokens: number };
    }
  | ({ state: 'failed'; message: string } & StoredFailure);

/** The input of `api_replies.request_hash` for an OpenAI-style request. The order of its keys affects the hash. */
export interface StoredTranscript {
  earlier: StoredModelMessage[];
  text: string;
  attachments: StoredAttachment[];
}

/** `reservations.terms`. */
export interface StoredReservation {
  id: string;
  tenant: string;
  userId: string;
  sessionId: string;
  at: number;
  cost: number;
  payers: string[];
  provider: string;
  model: string;
  mostInput: number;
  mostOutput: number;
  maxAudioSeconds?: number;
  ownKey: boolean;
}

/** `memberships.seen`, `memberships.profile` and `users.defaults`. SQL in unscoped/reports.ts reads `display_name`. */
export interface StoredProfileLayer {
  /** In `memberships.seen` only, so that comparing the JSON text detects a changed handle. */
  handle?: string;
  display_name?: string;
  language?: string;
  timezone?: string;
  preferences?: Record<string, string>;
  metadata?: Record<string, string>;
}

/** `workspaces.settings`. Each layer maps dotted configuration keys to values. */
export interface StoredSettingsLayers {
  operator?: Record<string, unknown>;
  tenant?: Record<string, unknown>;
}

/** `activity.refusal`. */
export interface StoredLastRefusal {
  at: number;
  action: string;
  code: string;
  phrase: { en: string; ko: string; zh: string };
}

/** `sign_ins.stamp`. */
export interface StoredSignInOrigin {
  outsider?: boolean;
}

/** `meta.value` under the key `sweep <name>`. */
export interface StoredRetentionScan {
  before: number;
  position?: [string, string];
}

/** The only row of a backup's manifest table. */
export interface StoredBackupManifest {
  taken_at: string;
  tables: Record<string, { rows: number; checksum: number }>;
}

/** A tool call's signature from the Anthropic protocol. `content` is in the provider's wire format. */
export interface StoredAnthropicSignature {
  context: string;
  content: unknown[];
}

/** A tool call's signature from the OpenAI protocol. Both optional values are in the provider's wire format. */
export interface StoredOpenAiSignature {
  issuer: string;
  extraContent?: unknown;
  reasoning?: object;
}

/** A tool call's signature from an AI SDK model. Both optional values are in the SDK's format. */
export interface StoredAiSdkSignature {
  issuer: string;
  providerOptions?: unknown;
  reasoning?: object[];
}

/** The schema of each kind of stored JSON. */
export interface StoredFormats {
  'inbox payload': StoredInboxPayload;
  journal: StoredJournal;
  'outbox payload': StoredOutboxPayload;
  'reminder origin': StoredReminderOrigin;
  'reservation terms': StoredReservation;
  /** `history.messages`. Only the first message may have `imageSources`. */
  history: Array<StoredModelMessage & { imageSources?: { account: string; files: StoredAttachment[] } }>;
  'profile layer': StoredProfileLayer;
  settings: StoredSettingsLayers;
  'last refusal': StoredLastRefusal;
  'API reply': StoredApiReply;
  'sign-in origin': StoredSignInOrigin;
  'retention scan': StoredRetentionScan;
  'backup manifest': StoredBackupManifest;
  'Anthropic signature': StoredAnthropicSignature;
  'OpenAI signature': StoredOpenAiSignature;
  'AI SDK signature': StoredAiSdkSignature;
}
