import { z } from 'zod';
import { escapeControls } from './dialect.ts';

type BlockNode = Record<string, unknown>;

const nodeSchema = z.record(z.string(), z.unknown());
/** Block Kit nests about eight levels deep. */
const MAX_DEPTH = 16;
/** The keys of blocks and elements that hold visible content, in display order. */
const CONTENT_KEYS = `title rich_text_title subtitle name label text value body details output description fields
  placeholder options elements child_blocks tasks accessory element hint actions sources
  chart segments series data`.split(/\s+/);

const toArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : [value]);

/** Appends `url` in the form that `decodeText` gives a link. */
export const appendUrl = (label: string, url: string): string =>
  label && url && label !== url ? `${label} (${url})` : label || url;

/** Converts a block to Slack's wire format, so that `decodeText` resolves its mentions. */
function formatNode(value: unknown, depth: number): string {
  if (typeof value === 'string' || typeof value === 'number') return escapeControls(String(value));
  if (value === undefined || value === null) return '';
  if (depth > MAX_DEPTH) return '[nested content, which cannot be read]';
  const format = (child: unknown): string => formatNode(child, depth + 1);
  if (Array.isArray(value)) return value.map(format).filter(Boolean).join('\n');
  const node = nodeSchema.safeParse(value).data;
  return node ? (formatRichText(node, format) ?? formatLayout(node, format)) : '';
}

/** Returns `undefined` if `node` is neither a text object nor a rich text element. */
function formatRichText(node: BlockNode, format: (child: unknown) => string): string | undefined {
  const formatInline = (): string => toArray(node.elements).map(format).join('');
  switch (node.type) {
    case 'mrkdwn':
      return typeof node.text === 'string' ? node.text : '';
    case 'text':
      return nodeSchema.safeParse(node.style).data?.strike ? `~${format(node.text)}~` : format(node.text);
    case 'raw_text':
    case 'raw_number':
      return format(node.text ?? node.value);
    case 'user':
      return `<@${format(node.user_id)}>`;
    case 'channel':
      return `<#${format(node.channel_id)}>`;
    case 'usergroup':
      return `<!subteam^${format(node.usergroup_id)}>`;
    case 'broadcast':
      return `<!${format(node.range)}>`;
    case 'emoji':
      return `:${format(node.name)}:`;
    case 'date':
      return format(node.fallback) || `Unix time ${format(node.timestamp)}`;
    case 'rich_text_section':
      return formatInline();
    case 'rich_text_quote':
      return formatInline().replace(/^/gm, '&gt; ');
    case 'rich_text_preformatted':
      return `\`\`\`\n${formatInline()}\n\`\`\``;
    case 'rich_text_list':
      return toArray(node.elements)
        .map((item, index) => `${node.style === 'ordered' ? `${index + 1}.` : '-'} ${format(item)}`)
        .join('\n');
    default:
      return undefined;
  }
}

function formatLayout(node: BlockNode, format: (child: unknown) => string): string {
  const formatCell = (cell: unknown): string => format(cell).replaceAll('|', '\\|').replaceAll('\n', ' ');
  const formatRow = (row: unknown): string => `| ${toArray(row).map(formatCell).join(' | ')} |`;
  switch (node.type) {
    case 'divider':
      return '';
    case 'table':
    case 'data_table':
      return [format(node.caption), ...toArray(node.rows).map(formatRow)].filter(Boolean).join('\n');
    case 'button':
      return `[button: ${appendUrl(format(node.text), format(node.url))}]`;
    case 'image':
      return `[an image, which cannot be read: ${format([node.title, node.alt_text])}]`;
    case 'video':
      return `[a video, which cannot be read: ${appendUrl(format([node.title, node.description]), format(node.title_url))}]`;
    default: {
      // The `value` beside a `text`, as in a menu option, is not displayed.
      const keys = CONTENT_KEYS.filter((key) => key !== 'value' || !node.text);
      const content = appendUrl(format(keys.map((key) => node[key])), format(node.url));
      const isEmptyText = 'text' in node || 'elements' in node;
      return content || (isEmptyText ? '' : `[an element of type ${format(node.type)}, which cannot be read]`);
    }
  }
}

/** A block's `type` and its visible content, in wire format. */
export interface FormattedBlock {
  type: unknown;
  text: string;
}

export function formatBlocks(blocks: readonly unknown[] | null | undefined): FormattedBlock[] {
  return (blocks ?? [])
    .map((block) => ({ type: nodeSchema.safeParse(block).data?.type, text: formatNode(block, 0) }))
    .filter(({ text }) => text);
}
