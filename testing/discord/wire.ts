/** The body of a REST call. The fields that the server reads are typed. */
export interface Body {
  content?: string;
  nonce?: string;
  enforce_nonce?: boolean;
  flags?: number;
  allowed_mentions?: { parse?: string[]; users?: string[]; roles?: string[] };
  message_reference?: { message_id: string };
  components?: { components: { label: string; custom_id: string }[] }[];
  recipient_id?: string;
  name?: string;
  type?: number;
  data?: Body;
  [other: string]: unknown;
}

export interface Upload {
  name: string;
  content: string;
}

export interface Call {
  /** Such as `POST /channels/:id/messages`. */
  route: string;
  /** The values of the `:id` and `:token` path parameters. */
  ids: string[];
  query: URLSearchParams;
  body: Body;
  file?: Upload;
}

export interface SlashCommand {
  name: string;
  description: string;
  description_localizations?: Record<string, string>;
  options?: SlashCommand[];
}

/** An error answer, with Discord's JSON error code. */
export class DiscordErrorResponse extends Error {
  readonly status: number;
  readonly code: number;
  /** Set only for status 429. */
  readonly wait: { seconds: number; global?: boolean } | undefined;

  constructor(status: number, code: number, message: string, wait?: DiscordErrorResponse['wait']) {
    super(message);
    this.status = status;
    this.code = code;
    this.wait = wait;
  }
}

export const EPHEMERAL = 64;
export const MESSAGE_CONTENT_INTENT = 1 << 15;
export const CHANNEL_TYPES = { text: 0, direct: 1, thread: 11 } as const;

/** Reads a JSON or multipart body. */
export async function parseBody(contentType = '', bytes: Buffer): Promise<Pick<Call, 'body' | 'file'>> {
  if (!contentType.startsWith('multipart/')) return { body: bytes.length > 0 ? JSON.parse(bytes.toString()) : {} };
  const form = await new Response(new Uint8Array(bytes), { headers: { 'content-type': contentType } }).formData();
  const file = form.get('files[0]') as File;
  return { body: JSON.parse(String(form.get('payload_json'))), file: { name: file.name, content: await file.text() } };
}
