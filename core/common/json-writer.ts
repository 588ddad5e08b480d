/** Receives consecutive parts of a text. The next part is not produced until it resolves. */
export type ChunkSink = (chunk: string) => Promise<void>;

const MIN_CHUNK_LENGTH = 64 * 1024;
const CLOSING_BRACKETS = { '{': '}', '[': ']' } as const;

/** Produces the same text as `JSON.stringify(value, null, indentWidth)`, without holding the whole value or text. */
export class JsonWriter {
  readonly #sink: ChunkSink;
  readonly #indentWidth: number;
  readonly #openContainers: Array<{ closingBracket: string; isEmpty: boolean }> = [];
  #buffer = '';

  constructor(sink: ChunkSink, indentWidth = 0) {
    this.#sink = sink;
    this.#indentWidth = indentWidth;
  }

  /** Starts an object or an array. `key` is required inside an object. */
  openContainer(bracket: '{' | '[', key?: string): void {
    this.#appendMember(bracket, key);
    this.#openContainers.push({ closingBracket: CLOSING_BRACKETS[bracket], isEmpty: true });
  }

  closeContainer(): void {
    const container = this.#openContainers.pop();
    if (!container) throw new Error('No JSON container is open');
    this.#buffer += `${container.isEmpty ? '' : this.#getLineBreak()}${container.closingBracket}`;
  }

  /** Adds the defined properties of `fields` to the open object. */
  writeFields(fields: object): void {
    for (const [key, value] of Object.entries(fields))
      if (value !== undefined) this.#appendMember(this.#stringifyValue(value), key);
  }

  /** Adds `items` to the open array, and passes each full chunk to the sink. */
  async writeItems(items: readonly object[]): Promise<void> {
    for (const item of items) {
      this.#appendMember(this.#stringifyValue(item));
      if (this.#buffer.length >= MIN_CHUNK_LENGTH) await this.flushBuffer();
    }
  }

  /** Call it after the last `closeContainer`. Until then the sink has no complete JSON text. */
  flushBuffer(): Promise<void> {
    const chunk = this.#buffer;
    this.#buffer = '';
    return this.#sink(chunk);
  }

  #getLineBreak(): string {
    return this.#indentWidth > 0 ? `\n${' '.repeat(this.#indentWidth * this.#openContainers.length)}` : '';
  }

  #stringifyValue(value: unknown): string {
    return JSON.stringify(value, null, this.#indentWidth).replaceAll('\n', this.#getLineBreak());
  }

  #appendMember(text: string, key?: string): void {
    const container = this.#openContainers.at(-1);
    if (container) {
      this.#buffer += `${container.isEmpty ? '' : ','}${this.#getLineBreak()}`;
      container.isEmpty = false;
    }
    if (key !== undefined) this.#buffer += `${JSON.stringify(key)}:${this.#indentWidth > 0 ? ' ' : ''}`;
    this.#buffer += text;
  }
}
