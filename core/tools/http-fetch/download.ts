import { fetch, type Response } from 'undici';
import { BodyTooLargeError, readBoundedBody } from '../../common/bounded-body.ts';
import { ToolError } from '../../contracts/tool.ts';
import { isTextType, mayBeReadable, normalizeMimeType } from '../../text/documents/formats.ts';
import { createGuardedDispatcher } from './guarded-dispatcher.ts';
import { type Network, PUBLIC_NETWORK } from './network.ts';

const MAX_REDIRECT_COUNT = 5;
const MAX_TEXT_MIB = 5;
const MAX_DOCUMENT_MIB = 20;
const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const REQUEST_HEADERS = { 'user-agent': 'Foyer', accept: 'text/html, text/*;q=0.9, */*;q=0.8' };

export interface Download {
  /** The final URL, after redirects. */
  url: string;
  contentType: string;
  bytes: Buffer;
}

function parseHttpUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  const subject = base ? 'The address that the site redirects to' : 'The address';
  if (!url || !['http:', 'https:'].includes(url.protocol)) {
    throw new ToolError(`${subject} must be a full URL that starts with http:// or https://.`);
  }
  if (url.username || url.password) throw new ToolError(`${subject} must not hold a user name or password.`);
  return url;
}

async function readResponse(response: Response): Promise<Download> {
  if (!response.ok) throw new ToolError(`The site answered with HTTP status ${response.status}.`);
  const contentType = response.headers.get('content-type') ?? '';
  if (!mayBeReadable({ mimeType: contentType })) {
    const type = normalizeMimeType(contentType).slice(0, 100);
    throw new ToolError(`The address leads to ${type}. Only web pages, text, PDF and Word files can be read.`);
  }
  const maxMib = isTextType(contentType) ? MAX_TEXT_MIB : MAX_DOCUMENT_MIB;
  try {
    // The body is already decompressed, so the limit also stops a decompression bomb.
    const bytes = response.body ? await readBoundedBody(response.body, maxMib * 2 ** 20) : Buffer.alloc(0);
    return { url: response.url, contentType, bytes };
  } catch (error) {
    throw error instanceof BodyTooLargeError
      ? new ToolError(`The content is larger than the limit of ${maxMib} MiB.`)
      : error;
  }
}

function toToolError(error: unknown): ToolError {
  const cause = error instanceof TypeError ? error.cause : error;
  if (cause instanceof ToolError) return cause;
  // Only the code is reported: the message can contain the operator's internal addresses.
  const code = (cause as NodeJS.ErrnoException | undefined)?.code;
  return new ToolError(`The site could not be reached, or its answer broke off${code ? ` (${code})` : ''}.`);
}

/** Rejects with a `ToolError` or with `signal.reason`. Calls share no state and no connection. */
export async function downloadUrl(
  requestedUrl: string,
  network: Partial<Network>,
  signal: AbortSignal,
): Promise<Download> {
  let url = parseHttpUrl(requestedUrl);
  const dispatcher = createGuardedDispatcher({ ...PUBLIC_NETWORK, ...network }, signal);
  try {
    for (let redirectCount = 0; redirectCount <= MAX_REDIRECT_COUNT; redirectCount++) {
      const response = await fetch(url, { dispatcher, signal, headers: REQUEST_HEADERS, redirect: 'manual' });
      const location = response.headers.get('location');
      if (location === null || !REDIRECT_STATUSES.includes(response.status)) return await readResponse(response);
      await response.body?.cancel();
      // Header values arrive as Latin-1, and sites write UTF-8 in this one.
      url = parseHttpUrl(Buffer.from(location, 'latin1').toString(), url);
    }
    throw new ToolError(`The site redirected more than ${MAX_REDIRECT_COUNT} times.`);
  } catch (error) {
    signal.throwIfAborted();
    throw toToolError(error);
  } finally {
    await dispatcher.destroy();
  }
}
