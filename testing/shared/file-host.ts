import type { IncomingMessage, ServerResponse } from 'node:http';

/** The files that a mock QQ or OneBot server serves. */
export class FileHost {
  /** The headers of each download. */
  readonly requests: IncomingMessage['headers'][] = [];
  readonly #files = new Map<string, Uint8Array>();

  /** Returns the file's path. */
  add(bytes: Uint8Array): string {
    const path = `/download?fileid=${this.#files.size}&rkey=CANARY-rkey`;
    this.#files.set(path, bytes);
    return path;
  }

  serve(request: IncomingMessage, response: ServerResponse): void {
    this.requests.push(request.headers);
    const bytes = this.#files.get(request.url ?? '');
    response.writeHead(bytes ? 200 : 404).end(bytes);
  }
}
