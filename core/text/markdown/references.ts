import type { MarkdownIt, StateCore, Token } from 'markdown-it';

/** Resolves reference links to web addresses. Any other definition, and an unused one, stays as written. */
export function resolveReferenceLinks(parser: MarkdownIt): void {
  let isParsingBlocks = false;
  parser.core.ruler.before('block', 'start_blocks', () => {
    isParsingBlocks = true;
  });
  parser.core.ruler.after('block', 'end_blocks', () => {
    isParsingBlocks = false;
  });
  // `[Alice]: hello` is not a definition. The destination of an inline link is validated when the document is built.
  parser.validateLink = (url) => !isParsingBlocks || /^(?:https?:\/\/|mailto:)/i.test(url);
  parser.disable('strip_references');
  parser.core.ruler.push('unused_definitions', keepUnusedDefinitions);
}

function keepUnusedDefinitions(state: StateCore): void {
  if (!state.tokens.some(({ type }) => type === 'reference_definition')) return;
  const lines = state.src.split('\n');
  const usedLabels = new Set(state.tokens.flatMap(({ children }) => children ?? []).map(({ meta }) => meta?.label));
  state.tokens = state.tokens.flatMap((token): Token[] => {
    if (token.type !== 'reference_definition') return [token];
    // Only the first definition of a label is used.
    if (usedLabels.delete(token.meta?.label)) return [];
    const source = lines.slice(...(token.map ?? [])).join('\n');
    const text = Object.assign(new state.Token('text', '', 0), { content: source.slice(source.indexOf('[')) });
    const { level, map } = token;
    return [
      Object.assign(new state.Token('paragraph_open', 'p', 1), { level, map }),
      Object.assign(new state.Token('inline', '', 0), { level: level + 1, content: text.content, children: [text] }),
      Object.assign(new state.Token('paragraph_close', 'p', -1), { level }),
    ];
  });
}
