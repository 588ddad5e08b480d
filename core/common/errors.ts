/**
 * A failure that an operator can act on. The message states the cause and the next step, and never contains a secret or
 * chat text.
 */
export class FoyerError extends Error {
  readonly code: string;

  constructor(code: string, message: string, options?: ErrorOptions) {
    super(message, options);
    this.name = new.target.name;
    this.code = code;
  }
}

/**
 * Joins the messages of `error` and its causes. Other fields are omitted, since SDK errors carry whole requests in
 * them.
 */
export function describeError(error: unknown): string {
  const messages: string[] = [];
  for (let current = error; current instanceof Error && messages.length < 5; current = current.cause) {
    messages.push(current.message || current.name);
  }
  return messages.join(': ') || 'unknown error';
}
