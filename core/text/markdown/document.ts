/** One formatting attribute. Runs that reference the same object belong to the same formatted range. */
export type Mark =
  | { kind: 'bold' | 'italic' | 'strike' | 'quote' }
  /** With `isFormula`, the text is TeX between its delimiters. */
  | { kind: 'code'; isFormula?: boolean }
  | { kind: 'pre'; language?: string; isFormula?: boolean }
  | { kind: 'link'; url: string };

/** Text under one set of marks, outermost first. */
export interface Run {
  text: string;
  marks: readonly Mark[];
}

export interface Cell {
  runs: Run[];
  alignRight: boolean;
}

export type MarkupNode = string | { mark: Mark; children: MarkupNode[] };

/** The marks that two runs share, from the outside in. */
export function getSharedMarks(left: readonly Mark[], right: readonly Mark[]): readonly Mark[] {
  const firstDifferenceIndex = left.findIndex((mark, depth) => mark !== right[depth]);
  return firstDifferenceIndex < 0 ? left : left.slice(0, firstDifferenceIndex);
}

export function joinRunText(runs: readonly Run[]): string {
  return runs.map((run) => run.text).join('');
}

/** Groups runs under their marks. Any slice of a document gives a complete tree, so every part is valid alone. */
export function buildMarkupTree(runs: readonly Run[]): MarkupNode[] {
  const root: MarkupNode[] = [];
  for (const { text, marks } of runs) {
    let level = root;
    for (const mark of marks) {
      let node = level.at(-1);
      if (typeof node !== 'object' || node.mark !== mark) {
        node = { mark, children: [] };
        level.push(node);
      }
      level = node.children;
    }
    level.push(text);
  }
  return root;
}

/** Visible text with formatting ranges: the intermediate form that every renderer reads. */
export class Document {
  text = '';
  /** The range of `text` that shows each table, with its cells, for a platform that has native tables. */
  readonly tables: { start: number; end: number; rows: Cell[][] }[] = [];
  readonly #runs: { start: number; end: number; marks: readonly Mark[] }[] = [];

  get lastMarks(): readonly Mark[] {
    return this.#runs.at(-1)?.marks ?? [];
  }

  append(text: string, marks: readonly Mark[] = []): this {
    if (text === '') return this;
    const start = this.text.length;
    this.text += text;
    const last = this.#runs.at(-1);
    if (last?.marks.length === marks.length && getSharedMarks(marks, last.marks) === marks) last.end = this.text.length;
    else this.#runs.push({ start, end: this.text.length, marks });
    return this;
  }

  slice(start: number, end: number): Run[] {
    const runs: Run[] = [];
    for (let index = this.#findRunIndex(start); ; index++) {
      const run = this.#runs[index];
      if (!run || run.start >= end) return runs;
      runs.push({ text: this.text.slice(Math.max(start, run.start), Math.min(end, run.end)), marks: run.marks });
    }
  }

  #findRunIndex(offset: number): number {
    let low = 0;
    let high = this.#runs.length;
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.#runs[middle]?.end ?? 0) <= offset) low = middle + 1;
      else high = middle;
    }
    return low;
  }
}
