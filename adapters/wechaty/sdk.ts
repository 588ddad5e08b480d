/** The parts of Wechaty 1.20 that Foyer uses. They are declared here so that Foyer compiles without it. */

export const MESSAGE_TYPE = {
  file: 1,
  audio: 2,
  contact: 3,
  chatHistory: 4,
  sticker: 5,
  image: 6,
  text: 7,
  location: 8,
  miniProgram: 9,
  groupNote: 10,
  transfer: 11,
  redEnvelope: 12,
  link: 14,
  video: 15,
  post: 16,
} as const;
export const OFFICIAL_CONTACT_TYPE = 2;
/** Wechaty's scan statuses `Waiting` and `Timeout`, both of which come with a QR code. */
export const AWAITING_SCAN_STATUSES: readonly number[] = [2, 5];

export interface Contact {
  id: string;
  name(): string;
  type(): number;
}

export interface Room {
  id: string;
  alias(member: Contact): Promise<string | undefined>;
}

export interface Message {
  id: string;
  wechaty: { puppet: Puppet };
  payload?: { filename?: string; mentionIdList?: string[] };
  type(): number;
  text(): string;
  date(): Date;
  self(): boolean;
  talker(): Contact;
  room(): Room | undefined;
  mentionList(): Promise<Contact[]>;
  toFileBox(): Promise<FileBox>;
  toContact(): Promise<Contact>;
  toUrlLink(): Promise<{ payload: { title: string; description?: string; url: string } }>;
  toMiniProgram(): Promise<{ payload: { title?: string; description?: string } }>;
}

export interface FileBox {
  name: string;
  toStream(): Promise<AsyncIterable<Uint8Array> & { destroy(): void }>;
}

export interface Puppet {
  on(event: 'message', listener: (event: { messageId: string }) => void): unknown;
  on(event: 'scan', listener: (event: { qrcode?: string; status: number }) => void): unknown;
  on(event: 'logout', listener: () => void): unknown;
  messageSendText(conversationId: string, text: string, mentionIdList?: string[]): Promise<unknown>;
  messageLocation(
    messageId: string,
  ): Promise<{ name?: string; address?: string; latitude?: number; longitude?: number }>;
  messageFile(messageId: string): Promise<FileBox>;
}

export interface Bot {
  Message: { find(query: { id: string }): Promise<Message | undefined> };
  currentUser: Contact;
  on(event: 'login', listener: (self: Contact) => void): unknown;
  on(event: 'error', listener: (error: Error) => void): unknown;
  start(): Promise<void>;
  stop(): Promise<void>;
}

export interface Sdk {
  /** Without `name`, the login is not persisted. */
  build(options: { puppet: Puppet; name: string | undefined }): Bot;
  Puppet: new (options: object) => Puppet;
  /** Renders `content` as a QR code for a terminal. */
  renderQrCode(content: string): Promise<string>;
}
