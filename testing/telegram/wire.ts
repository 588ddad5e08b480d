import type { InlineKeyboardMarkup, MessageEntity } from 'grammy/types';

/** The parameters of a Bot API call. Those that the server reads are typed. */
export interface Params {
  chat_id?: number | string;
  message_thread_id?: number;
  message_id?: number;
  user_id?: number;
  draft_id?: number;
  text?: string;
  entities?: MessageEntity[];
  rich_message?: { html?: string; skip_entity_detection?: boolean };
  reply_parameters?: { message_id: number; allow_sending_without_reply?: boolean };
  reply_markup?: InlineKeyboardMarkup;
  document?: Upload;
  file_id?: string;
  commands?: { command: string; description: string }[];
  language_code?: string;
  offset?: number;
  limit?: number;
  timeout?: number;
  url?: string;
  secret_token?: string;
  drop_pending_updates?: boolean;
  [other: string]: unknown;
}

export interface Upload {
  name: string;
  content: string;
}

/** An answer with `ok: false`. */
export class TelegramErrorResponse extends Error {
  readonly status: number;
  readonly parameters: { retry_after?: number; migrate_to_chat_id?: number } | undefined;

  constructor(status: number, description: string, parameters?: TelegramErrorResponse['parameters']) {
    super(description);
    this.status = status;
    this.parameters = parameters;
  }
}

export function createBadRequestError(reason: string): TelegramErrorResponse {
  return new TelegramErrorResponse(400, `Bad Request: ${reason}`);
}

export function createRateLimitError(seconds: number): TelegramErrorResponse {
  return new TelegramErrorResponse(429, `Too Many Requests: retry after ${seconds}`, { retry_after: seconds });
}

/** Reads a JSON or multipart body. */
export function parseParams(contentType: string | undefined, body: Buffer): Params {
  const boundary = contentType?.match(/boundary=(.+)$/)?.[1];
  if (boundary) return parseForm(body.toString(), boundary);
  return body.length > 0 ? JSON.parse(body.toString()) : {};
}

/** grammy leaves file names unquoted, which Telegram accepts and `Response.formData` does not. */
function parseForm(body: string, boundary: string): Params {
  const params: Params = {};
  const uploads = new Map<string, Upload>();
  for (const part of body.split(`--${boundary}`).slice(1, -1)) {
    const headEnd = part.indexOf('\r\n\r\n');
    const [, field = '', name] = /name="([^"]+)"(?:; ?filename="?([^"\r]+))?/.exec(part.slice(0, headEnd)) ?? [];
    const content = part.slice(headEnd + 4, -2);
    if (name) uploads.set(`attach://${field}`, { name, content });
    else params[field] = /^(-?\d+$|true$|false$|[{[])/.test(content) ? JSON.parse(content) : content;
  }
  return { ...params, document: uploads.get(String(params.document)) };
}
