import type { Token } from 'markdown-it';
import { type Cell, type Document, getSharedMarks, type Mark, type Run } from './document.ts';
import { buildInlineRuns, type CanLink, delimitFormula, withMark } from './inline.ts';
import { formatTableGrid, formatTableRecords, type GetWidth } from './table.ts';

const LANGUAGE_PATTERN = /^[\w+#.-]{1,20}$/;
const TASK_PATTERN = /^\[([ xX])\] /;

/** Writes markdown-it block tokens into a `Document` as lines. */
export class BlockWriter {
  readonly #document: Document;
  readonly #canLink: CanLink;
  readonly #getWidth: GetWidth;
  /** The next number of each open list; `undefined` for bullets. */
  #lists: (number | undefined)[] = [];
  #enclosing: (readonly Mark[])[] = [];
  #marks: readonly Mark[] = [];
  /** The indent and bullets of the list items whose first line has not been written yet. */
  #bullet = '';
  #gap = '';
  #rows: Cell[][] | undefined;

  constructor(document: Document, canLink: CanLink, getWidth: GetWidth) {
    this.#document = document;
    this.#canLink = canLink;
    this.#getWidth = getWidth;
  }

  /** Writes tokens that begin at the top level. They may stop inside a list. */
  write(tokens: readonly Token[]): void {
    this.#lists = [];
    for (const [index, token] of tokens.entries()) this.#writeToken(token, tokens[index - 1]);
  }

  writeLiteral(text: string): void {
    this.#writeBlock([{ text, marks: this.#marks }]);
  }

  /** Anything after the opening fence that is not a language name stays visible. */
  writeCode(code: string, info = ''): void {
    const language = info.trim();
    const isLanguage = LANGUAGE_PATTERN.test(language) && code.trim() !== '';
    const text = (isLanguage || language === '' ? code : `${language}\n${code}`).replace(/\n$/, '');
    this.#flushBullet();
    this.#writeBlock([{ text, marks: [isLanguage ? { kind: 'pre', language } : { kind: 'pre' }] }]);
  }

  #writeToken(token: Token, previous: Token | undefined): void {
    switch (token.type) {
      case 'inline':
        this.#writeInline(token, previous);
        break;
      case 'blockquote_open':
      case 'heading_open':
        if (token.type === 'blockquote_open') this.#flushBullet();
        this.#enclosing.push(this.#marks);
        this.#marks = withMark(this.#marks, { kind: token.type === 'heading_open' ? 'bold' : 'quote' });
        break;
      case 'blockquote_close':
      case 'heading_close':
        this.#marks = this.#enclosing.pop() ?? [];
        break;
      case 'bullet_list_open':
        this.#lists.push(undefined);
        break;
      case 'ordered_list_open':
        this.#lists.push(Number(token.attrGet('start') ?? 1));
        break;
      case 'bullet_list_close':
      case 'ordered_list_close':
        this.#lists.pop();
        if (this.#lists.length === 0) this.#gap = '\n\n';
        break;
      case 'list_item_open':
        this.#openItem(token.info);
        break;
      case 'list_item_close':
        this.#flushBullet();
        break;
      case 'fence':
      case 'code_block':
        this.writeCode(token.content, token.info);
        break;
      case 'math_block':
        this.#flushBullet();
        this.#writeBlock([
          { text: delimitFormula(token), marks: [{ kind: 'pre', language: 'latex', isFormula: true }] },
        ]);
        break;
      case 'hr':
        this.#writeLines([{ text: '──────────', marks: this.#marks }]);
        break;
      case 'table_open':
        this.#rows = [];
        break;
      case 'tr_open':
        this.#rows?.push([]);
        break;
      case 'table_close':
        this.#writeTable(this.#rows ?? []);
        this.#rows = undefined;
        break;
    }
  }

  /** Numbers stay as written, except that a list of repeated `1.` counts up. */
  #openItem(sourceNumber: string): void {
    const depth = this.#lists.length - 1;
    const next = this.#lists[depth];
    this.#bullet ||= '   '.repeat(depth);
    if (next === undefined) {
      this.#bullet += depth === 0 ? '• ' : '◦ ';
      return;
    }
    const number = sourceNumber === '1' ? Math.max(next, 1) : Number(sourceNumber);
    this.#bullet += `${number === Number(sourceNumber) ? sourceNumber : number}. `;
    this.#lists[depth] = number + 1;
  }

  #writeInline(token: Token, parent: Token | undefined): void {
    const runs = buildInlineRuns(token.children ?? [], this.#marks, this.#canLink);
    if (this.#rows) {
      this.#rows.at(-1)?.push({ runs, alignRight: parent?.attrGet('style') === 'text-align:right' });
      return;
    }
    if (this.#bullet && runs[0] && TASK_PATTERN.test(token.content)) {
      runs[0].text = runs[0].text.replace(TASK_PATTERN, (_box, tick) => (tick === ' ' ? '☐ ' : '☑ '));
      this.#bullet = this.#bullet.replace(/[•◦] $/, '');
      if (this.#bullet === '') {
        this.#writeBlock(runs);
        return;
      }
    }
    this.#writeLines(runs);
  }

  #writeTable(rows: Cell[][]): void {
    const document = this.#document;
    this.#flushBullet();
    const start = document.text.length + this.#gap.length;
    const grid = formatTableGrid(rows, this.#getWidth);
    if (grid !== undefined) this.writeCode(grid);
    else for (const runs of formatTableRecords(rows, (text) => ({ text, marks: this.#marks }))) this.#writeLines(runs);
    if (document.text.length > start) document.tables.push({ start, end: document.text.length, rows });
  }

  /** Quotes and code blocks must start a line, so a pending bullet is written on its own line. */
  #flushBullet(): void {
    if (this.#bullet) this.#writeLines([]);
  }

  #writeLines(runs: Run[]): void {
    const indent = '   '.repeat(this.#lists.length);
    const prefix = { text: this.#bullet || indent, marks: this.#marks.filter(({ kind }) => kind === 'quote') };
    this.#bullet = '';
    this.#writeBlock([
      prefix,
      ...runs.map(({ text, marks }) => ({ text: text.replaceAll('\n', `\n${indent}`), marks })),
    ]);
  }

  #writeBlock(runs: Run[]): void {
    const first = runs.find(({ text }) => text !== '');
    if (!first) return;
    this.#document.append(this.#gap, getSharedMarks(this.#document.lastMarks, first.marks));
    for (const { text, marks } of runs) this.#document.append(text, marks);
    this.#gap = this.#lists.length > 0 ? '\n' : '\n\n';
  }
}
