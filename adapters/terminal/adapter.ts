import { userInfo } from 'node:os';
import { createRandomId } from '../../core/common/ids.ts';
import { stripControlCharacters } from '../../core/common/strings.ts';
import type { Adapter, AdapterHost, Previewer } from '../../core/contracts/adapter.ts';
import type { Content, Part, Target } from '../../core/contracts/outbound.ts';

/**
 * The adapter for the local terminal user. The username comes from the OS, since an environment variable can be
 * spoofed.
 */
export class TerminalAdapter implements Adapter {
  readonly concurrent = true;
  readonly username = userInfo().username;
  readonly #write: (text: string) => void;
  #host: AdapterHost | undefined;
  /** The part of the current reply that is already printed. */
  #printedText = '';

  readonly preview: Previewer = {
    intervalMs: () => 30,
    update: async (_target, markdown) => {
      this.#printReply(markdown);
      return undefined;
    },
  };

  constructor(output: { write(text: string): unknown }) {
    this.#write = (text) => void output.write(stripControlCharacters(text));
  }

  async start(host: AdapterHost): Promise<void> {
    this.#host = host;
    host.alive();
  }

  async stop(): Promise<void> {
    this.#host = undefined;
  }

  /** Leaves Markdown unrendered: it is readable, and can be piped to another program. */
  async render({ text }: Content): Promise<Part[]> {
    return [{ text }];
  }

  async send(_target: Target, { text }: Part): Promise<void> {
    this.#printReply(text);
    this.#write('\n');
    this.#printedText = '';
  }

  /** Resolves once the message is stored. */
  async submitMessage(text: string): Promise<void> {
    if (!this.#host) throw new Error('The terminal is not started');
    const { locale, timeZone } = new Intl.DateTimeFormat().resolvedOptions();
    const { username } = this;
    await this.#host.receive([
      {
        type: 'message',
        key: createRandomId(20),
        sender: { kind: 'person', id: `cli:${username}`, name: username, language: locale, timezone: timeZone },
        chat: { id: username, direct: true, places: [] },
        text,
        sentAt: Date.now(),
        addressed: true,
      },
    ]);
  }

  #printReply(text: string): void {
    this.#write(text.startsWith(this.#printedText) ? text.slice(this.#printedText.length) : `\n${text}`);
    this.#printedText = text;
  }
}
