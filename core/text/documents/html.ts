import { convert, type DomNode, type FormatCallback } from 'html-to-text';

const MAX_CELL_SPAN = 100;

const filterChildren = (node: DomNode, ...names: string[]): DomNode[] =>
  node.children.filter((child) => names.includes(child.name ?? ''));

const parseCellSpan = (value: unknown): number => Math.min(Math.max(Math.trunc(Number(value)) || 1, 1), MAX_CELL_SPAN);

/** One line for each row. A merged cell is repeated down its rows, so that every value stays in its column. */
const formatTable: FormatCallback = (element, walk, builder) => {
  const renderText = (node: DomNode): string => {
    let text = '';
    builder.openBlock();
    walk(node.children, builder);
    builder.closeBlock({
      blockTransform: (content) => {
        text = content.replace(/\s+/g, ' ').trim();
        return '';
      },
    });
    return text;
  };

  builder.openBlock({ leadingLineBreaks: 2 });
  const rows = element.children.flatMap((child) =>
    ['thead', 'tbody', 'tfoot'].includes(child.name ?? '') ? filterChildren(child, 'tr') : child.name ? [child] : [],
  );
  const grid = rows.map((): string[] => []);
  const lines = rows.map((row, rowIndex) => {
    if (row.name !== 'tr') return renderText(row);
    const line = grid[rowIndex] ?? [];
    let columnIndex = 0;
    for (const cell of filterChildren(row, 'td', 'th')) {
      while (line[columnIndex] !== undefined) columnIndex++;
      const text = renderText(cell);
      for (const covered of grid.slice(rowIndex, rowIndex + parseCellSpan(cell.attribs?.rowspan))) {
        for (let offset = 0; offset < parseCellSpan(cell.attribs?.colspan); offset++)
          covered[columnIndex + offset] = offset ? '' : text;
      }
    }
    return line.some(Boolean) ? `| ${line.join(' | ')} |` : '';
  });
  builder.closeBlock({ trailingLineBreaks: 2, blockTransform: () => lines.filter(Boolean).join('\n') });
};

const formatHeading: FormatCallback = (element, walk, builder) => {
  builder.openBlock({ leadingLineBreaks: 2 });
  builder.addInline(`${'#'.repeat(Number(element.name?.slice(1)))} `);
  walk(element.children, builder);
  builder.closeBlock({ trailingLineBreaks: 2 });
};

/**
 * Extracts the visible text, with links resolved against `url`. Hostile input makes it slow, so call it only in the
 * parser process.
 */
export function extractHtmlText(html: string, url?: string): string {
  const toAbsoluteUrl = (href: string): string => URL.parse(href, url)?.href ?? href;
  return convert(html, {
    wordwrap: false,
    limits: { maxInputLength: Number.POSITIVE_INFINITY },
    formatters: { rows: formatTable, markedHeading: formatHeading },
    selectors: [
      { selector: 'a', options: { hideLinkHrefIfSameAsText: true, pathRewrite: toAbsoluteUrl } },
      { selector: 'table', format: 'rows' },
      ...['title', 'dt', 'dd', 'figcaption'].map((selector) => ({ selector, format: 'block' })),
      ...[1, 2, 3, 4, 5, 6].map((level) => ({ selector: `h${level}`, format: 'markedHeading' })),
      ...['img', 'svg', 'nav', 'template', 'script', 'style'].map((selector) => ({ selector, format: 'skip' })),
    ],
  });
}
